"""The actions of dev_sync: bringing commits into a branch, and continuing or aborting."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace

from tierkeep.git import commit_checks, commits, memory_stash, remotes, script_triggers, step_paths
from tierkeep.git.client import Env
from tierkeep.git.context import GitContext, GitResult, capped_list
from tierkeep.git.safety_net import Paused
from tierkeep.git.step_paths import Reach
from tierkeep.guard.rollback.trusted_writes import record_git_state
from tierkeep.workspace import files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import error_output, list_names

# The commit whose changes an operation brings in.
_OTHER_SIDE = {
    "merge": "MERGE_HEAD",
    "rebase": "REBASE_HEAD",
    "cherry-pick": "CHERRY_PICK_HEAD",
    "revert": "REVERT_HEAD^",
}
# What git adds to a message for an editor. Other lines that start with # are the author's.
_EDITOR_COMMENTS = re.compile(rb"\n\S+ (Conflicts:\n\S+\t|-+ >8 -+\n).*", re.DOTALL)
_FALSE_VALUES = ("", "false", "no", "off", "0")


def _report(context: GitContext, before: str | None) -> GitResult:
    operation, head = context.in_progress(), context.head()
    if operation is None:
        names = context.diff_names(before, head) if before and head else []
        return {**context.position(), "moved": head != before, **capped_list("files", names, 50)}
    conflicts = list(context.conflicts())
    advice = context.continue_or_abort()
    if conflicts:
        sides = "your branch, and theirs is what comes in"
        if operation == "rebase":
            sides = "what you rebase onto, and theirs is your commit"
        call = context.resolve_call(conflicts)
        advice = f"Edit each conflict, or add `keep` (ours is {sides}), and call {call}. {advice}"
    return {"stopped": operation, **capped_list("conflicts", conflicts), "next": advice}


def _commit_pick(context: GitContext, *options: str) -> None:
    """`rebase --continue` would do this too, but drop the message's lines that start with #."""
    has_file = context.has_git_file
    is_pick = has_file("rebase-merge") and not has_file("rebase-merge/amend")
    if is_pick and context.find_commit("REBASE_HEAD") and context.diff_names("--cached"):
        same = ("--reuse-message=REBASE_HEAD", "--cleanup=whitespace", "--allow-empty-message")
        if (outcome := context.try_run("commit", *same, *options)).returncode:
            raise Refusal(f"git commit failed:\n{error_output(outcome)}")


def _untrack_per_clone(context: GitContext, existing: Collection[str | None]) -> None:
    """Take per-clone memory out of the commit that git has just made from an older branch."""
    if not (names := context.tracked_per_clone()):
        return
    if context.head() not in existing:
        with context.temp_index("HEAD") as env:
            context.untrack(names, env)
            same = ("--no-edit", "--no-verify", "--cleanup=verbatim", "--allow-empty")
            amended = context.try_run("commit", "--amend", *same, env=env).returncode == 0
        if amended:
            context.untrack(names)
            return
    context.notes.append(
        f"These commits track {list_names(names)}, which each clone keeps to itself. The next "
        "dev_commit takes it out of git again."
    )


def _run_step(context: GitContext, reach: Reach, *arguments: str) -> None:
    """Run git with memory stashed. Continue a rebase past conflicts that are only in memory.

    The last argument is the commit that comes in, unless an operation is continued.
    """
    existing: list[str | None] = [commit for _, commit in step_paths.commits_in_progress(context)]
    existing = existing or [context.head(), context.find_commit(arguments[-1])]
    with context.net.changing(reach, carry_memory=True) as writer:
        outcome = context.try_run(*arguments)
        while (
            outcome.returncode
            and memory_stash.resolve_conflicts(context, writer)
            and not context.conflicts()
        ):
            if context.in_progress() != "rebase":
                return
            _commit_pick(context, "--no-verify")  # as git runs no pre-commit hook for a clean pick
            outcome = context.try_run("rebase", "--continue")
        if outcome.returncode and not context.conflicts() and not _is_empty_pick(context):
            raise context.failure(f"git {arguments[0]} failed", outcome)
        if not context.in_progress():
            _untrack_per_clone(context, existing)


def _is_empty_pick(context: GitContext) -> bool:
    return context.in_progress() in ("cherry-pick", "revert") and not context.diff_names("--cached")


def message_of_operation(context: GitContext) -> bytes:
    return _EDITOR_COMMENTS.sub(b"", files.read(f"{context.git_dir}/MERGE_MSG") or b"Merge")


def _commit_operation(context: GitContext) -> None:
    """Commit a merge, pick or revert. This rewrites no file, so git's hooks run unlocked."""
    if _is_empty_pick(context):
        context.run(context.in_progress() or "", "--quit")
        context.notes.append("That changes nothing here, so no commit was made.")
        return
    commits.commit_as_agent(context, message_of_operation(context))


def _start_operation(context: GitContext, reach: Reach, *arguments: str) -> GitResult:
    before = context.head()
    _run_step(context, reach, *arguments)
    if context.in_progress() not in (None, "rebase") and not context.conflicts():
        _commit_operation(context)
    return _report(context, before)


def _check_clean(context: GitContext, *, staged_only: bool) -> None:
    changes = [c for c in context.status() if c.staged or (c.unstaged and not staged_only)]
    if names := [change.name for change in changes if not context.is_memory(change.name)]:
        if staged_only:
            advice = context.format_action("dev_files", "unstage", paths=["."])
        elif any(map(context.is_protected, names)):
            advice = "dev_sync with merge, which works round them"
        else:
            advice = context.format_action("dev_stash", "save")
        raise Refusal(
            f"Nothing was done: there are {'staged' if staged_only else 'uncommitted'} changes to "
            f"{list_names(names)}. Commit them if they are your work, or else call {advice}"
        )


def _merge(context: GitContext, ref: str, *options: str) -> GitResult:
    _check_clean(context, staged_only=True)
    fixed = ("--no-edit", "--no-stat", "--commit", "--no-squash", "--no-autostash")
    reach = step_paths.for_merge(context, context.require_commit(ref))
    return _start_operation(context, reach, "merge", *fixed, "--no-overwrite-ignore", *options, ref)


def _rebase(context: GitContext, ref: str, *options: str) -> GitResult:
    _check_clean(context, staged_only=False)
    reach = step_paths.for_rebase(context, context.require_commit(ref))
    fixed = ("--merge", "--no-autostash", "--no-autosquash")
    return _start_operation(context, reach, "rebase", *fixed, *options, ref)


def pull(context: GitContext, ref: str | None, by_rebase: bool | None) -> GitResult:
    context.check_idle()
    name = remotes.fetch_for_pull(context, ref)
    if by_rebase is None:
        setting = context.config(f"branch.{context.branch()}.rebase")
        by_rebase = (setting or context.config("pull.rebase")).lower() not in _FALSE_VALUES
    if by_rebase and context.head() and context.output("rev-list", "-1", f"{name}..HEAD", "--"):
        return _rebase(context, name, "--fork-point")
    return _merge(context, name, "--ff-only" if context.config("pull.ff") == "only" else "--ff")


def merge(context: GitContext, ref: str) -> GitResult:
    context.check_idle()
    if remotes.fetch_commit(context, ref) != context.find_commit("@{upstream}"):
        context.check_may_commit()
    return _merge(context, ref)


def rebase(context: GitContext, ref: str) -> GitResult:
    context.check_idle()
    return _rebase(context, remotes.fetch_commit(context, ref))


def _pick_arguments(context: GitContext, ref: str) -> list[str]:
    """Return the arguments to pick or revert a commit. A merge is diffed with its first parent."""
    context.check_idle()
    context.check_may_commit()
    _check_clean(context, staged_only=True)
    commit = remotes.fetch_commit(context, ref)
    return ["--mainline=1", commit] if context.find_commit(f"{commit}^2") else [commit]


def cherry_pick(context: GitContext, ref: str) -> GitResult:
    arguments = _pick_arguments(context, ref)
    reach = step_paths.for_cherry_pick(context, arguments[-1])
    return _start_operation(context, reach, "cherry-pick", *arguments)


def revert(context: GitContext, ref: str) -> GitResult:
    """Revert a commit, except its memory: what was learned stays true when the code is undone."""
    arguments, before = _pick_arguments(context, ref), context.head()
    touched = [name for name in context.changed_in(arguments[-1]) if not context.is_memory(name)]
    if protected := [name for name in touched if context.is_protected(name)]:
        others = [name for name in touched if name not in protected]
        raise Refusal(
            f"Nothing was done: that commit changed {list_names(protected)}, which you may not "
            "change. Ask the person to revert it, or bring back its other files with "
            + context.restore_call(others[:20], f"{arguments[-1]}^")
        )
    with context.net.changing(step_paths.for_revert(context, arguments[-1]), carry_memory=True):
        outcome = context.try_run("revert", "--no-commit", *arguments)
        if outcome.returncode and not context.in_progress():
            raise context.failure("git revert failed", outcome)
        if memory := [name for name in context.diff_names("--cached") if context.is_memory(name)]:
            context.reset_files(list(dict.fromkeys(memory)), before)
    if context.conflicts():
        return _report(context, before)
    after_commit = run_gates(context)
    return {**_commit_and_continue(context), **after_commit()}


def other_side(context: GitContext) -> str | None:
    """The commit whose changes the operation in progress brings in."""
    name = _OTHER_SIDE.get(context.in_progress() or "")
    return context.find_commit(name) if name else None


def run_gates(context: GitContext, env: Env = None) -> commit_checks.AfterCommit:
    """Gate only what the agent itself has added to the operation in progress."""
    if not commit_checks.has_gates(context) or not context.in_progress() or context.conflicts():
        return dict
    others = []
    # A revert is gated whole: it is a new change, and may bring back what a person took out.
    if not context.find_commit("REVERT_HEAD"):
        auto_merged = context.query("rev-parse", "--quiet", "--verify", "AUTO_MERGE^{tree}")
        sides = map(context.find_commit, ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REBASE_HEAD"))
        others = [tree for tree in (auto_merged, next(filter(None, sides), None)) if tree]
    try:
        return commit_checks.run_gates(context, env, context.head(), others)
    except Refusal as refusal:
        advice = context.continue_or_abort()
        if unstaged := set(context.diff_names()).intersection(context.staged_names(env, others)):
            advice = f"First stage {list_names(sorted(unstaged))}. {advice}"
        # A reviewer must be able to read the files, so a revert is not rolled back over this.
        message = f"{refusal}\n{advice}"
        raise Paused(message, **refusal.details, stopped=context.in_progress()) from None


def continue_operation(context: GitContext) -> GitResult:
    operation = _require_operation(context)
    with context.write_lock() as writer:
        memory_stash.resolve_conflicts(context, writer)
    if conflicts := list(context.conflicts()):
        raise Refusal(
            f"There are still conflicts in {list_names(conflicts)}. Edit them, or add `keep`, and "
            "call " + context.resolve_call(conflicts)
        )
    unstaged = [c.name for c in context.status() if c.unstaged and not context.is_memory(c.name)]
    if unstaged and operation == "rebase":
        raise Refusal(
            f"A rebase cannot go on with unstaged changes to {list_names(unstaged)}. Stage or "
            "restore them with dev_files, or ask the person to if they are protected."
        )
    after_commit = run_gates(context)
    try:
        return {**_commit_and_continue(context), **after_commit()}
    except Refusal as refusal:
        advice = f"Fix that, and stage what you change. {context.continue_or_abort()}"
        raise Refusal(f"{refusal}\n{advice}", **refusal.details) from None


def _require_operation(context: GitContext) -> str:
    if operation := context.in_progress():
        return operation
    raise Refusal(
        "No merge, rebase, cherry-pick or revert is under way. dev_status shows the state."
    )


def _commit_and_continue(context: GitContext) -> GitResult:
    """Check and commit what is staged, then replay any commits that are left."""
    operation, before = _require_operation(context), context.head()
    replays = operation in ("rebase", "am") or context.has_git_file("sequencer")
    reach = step_paths.for_operation(context) if replays else Reach(refs=["HEAD"])
    context.net.record(Reach(refs=reach.refs))
    commit_checks.run_commands(context)
    commit_checks.refuse_in_resolution(context, other_side(context) or "HEAD")
    script_triggers.before_commit(
        context, message_of_operation(context).decode(errors="replace").strip(), None
    )
    if (context.in_progress(), context.head()) != (operation, before):
        raise Refusal("Nothing was committed: HEAD moved meanwhile.")
    if replays:
        _commit_pick(context)
        context.net.checkpoint()
        record_git_state(context.repo, context.now)
        _run_step(context, reach, operation, "--continue")
    else:
        _commit_operation(context)
    if context.head() != before:
        script_triggers.after_commit(context)
    return _report(context, before)


def abort(context: GitContext) -> GitResult:
    operation, reach = _require_operation(context), step_paths.for_operation(context)
    changes = [c for c in context.status() if not (c.untracked or context.is_memory(c.name))]
    # An abort of a rebase resets every file. That includes a person's edits of protected ones, and
    # the local settings that people hide from git with --assume-unchanged.
    edited = [c.name for c in changes if c.code == " M" and context.is_protected(c.name)]
    edited += context.index().assumed_unchanged.difference(reach.checkout)
    reach = replace(reach, checkout={*reach.checkout, *edited, *(c.name for c in changes)})
    with context.net.changing(reach, carry_memory=True):
        # Git will not abort a merge over a merged file that was edited afterwards.
        reworked = [change.name for change in changes if change.staged and change.unstaged]
        context.stage(name for name in reworked if not context.is_protected(name))
        context.run(operation, "--abort")
        context.net.restore_files(edited)
    return {"aborted": operation, **context.position()}
