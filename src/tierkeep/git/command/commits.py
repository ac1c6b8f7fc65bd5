"""Runs `git commit`, or the commit with which an operation continues, after the checks."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from tierkeep.git import commit_checks, script_triggers, sync
from tierkeep.git.client import Env, literal
from tierkeep.git.command import verification
from tierkeep.git.command.parser import GitCommand
from tierkeep.git.context import GitContext, GitResult
from tierkeep.git.step_paths import Reach
from tierkeep.memory.notes import outbox
from tierkeep.workspace import files, open_calls
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.processes import Completed
from tierkeep.workspace.text import credentials

_GIVES_MESSAGE = "-m --message -F --file -C --reuse-message -c --reedit-message -e --edit --no-edit"


class _GitFailed(Exception):
    """This puts the team notes back in their queue. To the caller it is only an exit status."""


@contextmanager
def _index_to_commit(context: GitContext, command: GitCommand) -> Iterator[Env]:
    """Yield an index with what the command will commit, or None for git's own."""
    options = command.options
    paths = [
        *[f"--pathspec-from-file={v}" for v in options.values("--pathspec-from-file")],
        "--",
        *options.operands,
    ]
    is_partial = len(paths) > 1 or options.has("-o --only")
    if options.has("-p --patch --interactive"):
        raise Refusal("Nothing was committed: stage with `add --patch` first, and then commit.")
    if not (is_partial or options.has("-a --all")):
        yield None
        return
    with context.temp_folder() as folder:
        env = {"GIT_INDEX_FILE": os.path.join(folder, "index")}
        if context.has_git_file("index"):
            shutil.copy2(f"{context.git_dir}/index", env["GIT_INDEX_FILE"])
        if len(paths) > 1 or not is_partial:
            where = ("-C", command.folder, *command.before) if is_partial else ()
            context.try_run(*where, "add", "--update", *paths, stdin=command.stdin, env=env)
        if is_partial and not options.has("-i --include"):
            named = (
                context.list_z(
                    "-C",
                    command.folder,
                    "diff",
                    "--cached",
                    "--name-only",
                    "--no-renames",
                    "-z",
                    "--",
                    *options.operands,
                    env=env,
                )
                if options.operands
                else []
            )
            if not options.has("--pathspec-from-file"):
                context.unstage(
                    set(context.diff_names("--cached", env=env)).difference(named), env=env
                )
        yield env


def _message(context: GitContext, command: GitCommand) -> str:
    """The message as far as it is known beforehand, for a team's workflows."""
    if file := command.options.value("-F --file"):
        data = command.stdin if file == "-" else files.read(os.path.join(command.folder, file))
        return (data or b"").decode(errors="replace")
    given = "\n\n".join(command.options.values("-m --message"))
    return given or (
        context.query("log", "-1", "--format=%B") if command.options.has("--amend") else ""
    )


def _check(
    context: GitContext, env: Env, message: str, *, amend: bool
) -> commit_checks.AfterCommit:
    if found := credentials.find(message):
        raise Refusal(f"Nothing was committed: the message holds {found[0]}. Leave it out.")
    other = sync.other_side(context)
    if names := verification.unaccepted(context, env, [other] if other else []):
        raise Refusal(
            f"Nothing was committed: {names} is protected, and is staged in a version that no "
            "person has accepted. Stage it as it is on disk, or unstage it."
        )
    if context.in_progress():
        commit_checks.refuse_in_resolution(context, other or "HEAD", env)
    else:
        commit_checks.refuse_secrets(context, env)
    if other:
        after_commit = sync.run_gates(context, env)
    else:
        # An amended commit is judged as a whole, or it could grow by one small step after another.
        parent = (
            context.find_commit("HEAD^" if amend else "HEAD")
            if commit_checks.has_gates(context)
            else None
        )
        after_commit = commit_checks.run_gates(context, env, parent)
    script_triggers.before_commit(context, message, env)
    return after_commit


def _with_notes(
    context: GitContext, command: GitCommand, paths: list[str], env: Mapping[str, str] | None
) -> GitCommand:
    context.stage(paths)
    if env:
        context.stage(paths, env)
    if not (paths and command.options.operands):
        return command
    return replace(command, args=[*command.args, *literal(paths)])


def commit(
    context: GitContext, command: GitCommand, execute: Callable[[GitCommand], Completed]
) -> tuple[Completed, GitResult]:
    """Return git's outcome, and more fields for the result. Git's hooks run unlocked."""
    options = command.options
    amend = options.has("--amend")
    context.check_may_commit()
    context.net.record(Reach(refs=["HEAD"]))
    if amend and not options.has(_GIVES_MESSAGE + " --fixup --squash") and not command.editors:
        command = replace(
            command, args=["--no-edit", *command.args]
        )  # An editor drops lines with #.
    commit_checks.run_commands(context)
    with _index_to_commit(context, command) as env:
        has_content = amend or bool(context.diff_names("--cached", env=env))
        takes_all = options.operands or not options.has("-o --only --pathspec-from-file")
        takes_notes = bool(
            has_content
            and not context.is_nested
            and takes_all
            and context.branch()
            and not context.in_progress()
        )
        paths: list[str] = []
        try:
            with outbox.written_for_commit(
                context.memory(), context.now, enabled=takes_notes
            ) as notes:
                paths = [note.item.note.path for note in notes]
                command = _with_notes(context, command, paths, env)
                after_commit = _check(context, env, _message(context, command), amend=amend)
                with open_calls.commit_lock(context.repo, wait=10):
                    outcome = execute(command)
                if outcome.returncode:
                    raise _GitFailed
        except (_GitFailed, Refusal) as error:
            context.unstage(paths)
            if isinstance(error, Refusal):
                raise
            return outcome, {}
    script_triggers.after_commit(context)
    return outcome, {
        **after_commit(),
        **({"team_notes": [n.as_json() for n in notes]} if notes else {}),
    }


def commit_resolution(
    context: GitContext, command: GitCommand, execute: Callable[[GitCommand], Completed]
) -> tuple[Completed | None, GitResult]:
    """Make the commit that `--continue` would, if one is due, but keep its message as it is."""
    operation = context.in_progress()
    if operation != command.verb or context.conflicts():
        return None, {}
    if operation != "merge" and not context.diff_names("--cached"):
        return None, {}
    context.net.record(Reach(refs=["HEAD"]))
    commit_checks.run_commands(context)
    message = sync.message_of_operation(context)
    after_commit = _check(context, None, message.decode(errors="replace").strip(), amend=False)
    words = ["--cleanup=whitespace", "--file=-"]
    if (
        operation == "rebase"
        and context.has_git_file("rebase-merge")
        and not context.has_git_file("rebase-merge/amend")
    ):
        if (
            context.has_git_file("MERGE_HEAD")
            or not all(map(context.is_memory, context.diff_names()))
            or not context.find_commit("REBASE_HEAD")
        ):
            return None, after_commit()
        words = ["--cleanup=whitespace", "--reuse-message=REBASE_HEAD", "--allow-empty-message"]
    elif operation in ("rebase", "am"):
        return None, after_commit()
    with open_calls.commit_lock(context.repo, wait=10):
        outcome = execute(replace(command, verb="commit", args=words, stdin=message))
    if outcome.returncode:
        return outcome, {}
    script_triggers.after_commit(context)
    return outcome, after_commit()
