"""The handlers of dev_commit and dev_git, and what all git tools do around a step."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import TypedDict

from tierkeep.git import (
    commits,
    discard_records,
    last_step,
    memory_stash,
    worktrees,
)
from tierkeep.git.command import objections, runner
from tierkeep.git.context import GitContext, GitResult
from tierkeep.guard.paths import PathGuard
from tierkeep.hosts.constants import SESSION_VARIABLES
from tierkeep.tools import deferred_saves, git_calls
from tierkeep.tools.dispatch import ToolContext
from tierkeep.workspace import processes, session_state
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import Writer
from tierkeep.workspace.locks import Lock
from tierkeep.workspace.repo import git_dir_of
from tierkeep.workspace.text.sanitizer import one_line


class WorktreeArguments(TypedDict, total=False):
    worktree: str


def run_in_worktree(
    context: ToolContext,
    arguments: WorktreeArguments,
    step: Callable[[GitContext], GitResult],
    action: str | None = None,
    *,
    root: str | None = None,
    has_more_tools: bool = False,
) -> GitResult:
    """Run a step under the safety net, recorded as `action`. A step with no action only reads.

    `root` names any work tree, such as a submodule, in place of the argument `worktree`.
    """
    repo = context.repo
    home = git = GitContext(repo, repo, context.policy, context.caller.agent, context.now)
    home.has_more_tools = has_more_tools
    if root and root != repo.root:
        git = home.for_worktree(root)
    elif "worktree" in arguments:
        git = worktrees.find(home, arguments["worktree"])
    # All worktrees share their branches and stashes, so they share this lock too.
    lock = repo.shared_state_path("git.lock")
    interrupted = []
    if discard_records.any_unfinished(repo):
        with suppress(Refusal), Lock(lock, wait=0):  # if it is held, that step is still running
            interrupted = git.net.finish_interrupted()
    with Lock(lock, wait=processes.UNATTENDED_SECONDS) if action else nullcontext():
        memory_stash.recover_interrupted(home)
        memory_stash.recover_interrupted(git)
        hooks = git.repo.path(".github/hooks/tierkeep.json")
        had_hooks = os.path.exists(hooks)
        with git.net.step(action) if action else nullcontext():
            result = step(git)
        if had_hooks and not os.path.exists(hooks):
            git.notes.append(
                "This branch has no Tierkeep pack. This session stays guarded, but one that starts "
                "here has no guard and no memory. Tell the person, and switch back afterwards."
            )
    extra = {"kept": git.net.kept, "kept_earlier": interrupted, "notes": git.notes}
    return {**result, **{key: value for key, value in extra.items() if value}}


def is_verified_caller(context: ToolContext) -> bool:
    """Anybody can pass `--agent`, but only the hook's stamp agrees with the session's state."""
    caller = context.caller
    if not (caller.stamped and caller.session and caller.run):
        return False
    # A custom sub-agent's session has its own state, and a built-in one's uses its parent's.
    state = session_state.snapshot(context.repo, caller.session)
    return (state.agent, state.run_id) == (caller.agent, caller.run)


def check_author(context: ToolContext) -> None:
    """A script that could commit as another agent would make its own agent the reviewer."""
    by_agent = any(name in os.environ for name in SESSION_VARIABLES)
    if by_agent and "review_record" in context.policy.tools and not is_verified_caller(context):
        raise Refusal(
            "Nothing was committed: the policy demands reviews, so the host must say who commits. "
            "Call the tool yourself, not through a script."
        )


def count_as_save(context: ToolContext, result: GitResult) -> GitResult:
    session_state.record_save(context.repo, context.caller.agent, context.caller.session)
    return result


def _save_summary(context: ToolContext, message: str) -> bool:
    """Save a commit's subject as the summary of the unsaved work. Returns whether it did."""
    if not context.caller.session or deferred_saves.must_wait(context.memory):
        return False
    state = session_state.snapshot(context.repo, context.caller.session)
    if state.saved_this_turn or not state.has_unsaved_work:
        return False
    from tierkeep.tools.memory_handlers import write

    try:
        write(context, {"summary": one_line(message.strip().partition("\n")[0])})
    except Refusal:
        return False  # memory never blocks git
    return True


@contextmanager
def _with_summary(context: ToolContext, message: str) -> Iterator[None]:
    """Memory gets a commit's subject only if the commit is made.

    Tracked memory goes into that very commit, so there it is written first, and undone on failure.
    """
    if context.memory.is_local:
        yield
        _save_summary(context, message)
        return
    from tierkeep.memory import history, undo

    summary = history.writes(context.repo)[0] if _save_summary(context, message) else None
    try:
        yield
    except BaseException:
        if summary:
            with (
                suppress(Refusal),
                Writer(context.repo, local=context.policy.local_memory) as writer,
            ):
                undo.undo(writer, context.policy, summary, context.now, by_person=False)
        raise


class _RequiredCommitArguments(WorktreeArguments):
    message: str
    paths: list[str]


class CommitArguments(_RequiredCommitArguments, total=False):
    include_memory: bool
    amend: bool


def dev_commit(context: ToolContext, arguments: CommitArguments) -> GitResult:
    check_author(context)

    def step(git: GitContext) -> GitResult:
        memory, amend = arguments.get("include_memory", True), arguments.get("amend", False)
        message, paths = arguments["message"], arguments["paths"]
        with _with_summary(context, message) if memory else nullcontext():
            return commits.commit(git, message, paths, memory=memory, amend=amend)

    return count_as_save(context, run_in_worktree(context, arguments, step, "commit"))


def consent_for(context: ToolContext, tool: str, arguments: object) -> git_calls.Consent:
    agent = context.caller.agent
    return git_calls.Consent(context.repo, context.policy, agent, tool, arguments, context.now)


class GitArguments(WorktreeArguments, total=False):
    args: list[str]
    stdin: str
    cwd: str
    undo: bool


def _undo(context: ToolContext) -> GitResult:
    from tierkeep.git.undo import undo

    last = last_step.load(context.repo)
    if last is None:
        raise Refusal("Nothing was undone: no git tool has changed anything in this worktree yet.")
    if last.irreversible:
        raise Refusal(
            f"Nothing was undone: the last step was {last.irreversible}. That cannot be undone."
        )
    root = os.path.realpath(context.repo.path(last.root))
    if git_dir_of(root) is None:
        raise Refusal(f"Nothing was undone: the last step was in {one_line(root)}, which is gone.")

    def step(git: GitContext) -> GitResult:
        if last_step.load(context.repo) != last:
            raise Refusal("Nothing was undone: another git step has run meanwhile.")
        undo(git, last)
        changes = runner.report_changes(git, git.net.finished_step())
        return {"exit_code": 0, "output": "", "undone": one_line(last.action), **changes}

    return run_in_worktree(context, {}, step, "undo", root=root)


def dev_git(context: ToolContext, arguments: GitArguments) -> GitResult:
    if arguments.get("undo"):
        if arguments.get("args"):
            raise Refusal("Nothing was done: give either `args` or `undo`.")
        return _undo(context)
    command = git_calls.command_of(context.repo, arguments, os.getcwd())
    consent, root = consent_for(context, "dev_git", arguments), command.git.repo.root
    guard = PathGuard(context.repo, context.policy, context.caller.agent, os.environ)
    consent.require(objections.find(command, guard))
    # A fetch counts as a read in a shell, but it moves refs, and so can be undone.
    if command.only_reads and command.verb != "fetch" and not objections.runs_commands(command):
        return run_in_worktree(context, {}, lambda _: runner.report_output(runner.execute(command)))
    commits_work = command.verb in ("commit", "revert", "am") or "--continue" in command.args
    if commits_work:
        check_author(context)
    result = run_in_worktree(
        context, {}, lambda git: runner.run(git, command, consent.require), str(command), root=root
    )
    if not commits_work or result["exit_code"]:
        return result
    if command.verb == "commit" and context.memory.is_local:
        _save_summary(context, command.git.query("log", "-1", "--format=%s"))
    return count_as_save(context, result)
