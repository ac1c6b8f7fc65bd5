"""The handlers of dev_status, and of the git tools that take an `action`."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Literal, NamedTuple, TypedDict

from tierkeep.git import (
    branches,
    commit_checks,
    commits,
    file_operations,
    pull_requests,
    push,
    stash,
    status,
    sync,
    worktrees,
)
from tierkeep.git.context import GitContext, GitResult
from tierkeep.guard.paths import PathGuard
from tierkeep.tools import git_calls
from tierkeep.tools.dispatch import ToolContext
from tierkeep.tools.git_handlers import (
    WorktreeArguments,
    check_author,
    consent_for,
    count_as_save,
    run_in_worktree,
)
from tierkeep.workspace.errors import Refusal

_FromArgument = TypedDict("_FromArgument", {"from": str}, total=False)


class _ActionArguments(WorktreeArguments):
    action: str


class GitAction(NamedTuple):
    """`run` takes the context, then each of `arguments` or None. A `?` marks an optional one.

    An action that `discards` on purpose also reports the first thing that was kept as `discarded`.
    """

    run: Callable[..., GitResult]
    arguments: str = ""
    discards: bool = False


def _remove_worktree(context: GitContext, path: str | None, name: str | None) -> GitResult:
    if not (given := path or name):
        raise Refusal("Give the worktree's `path`, or its branch as `name`.")
    return worktrees.remove(context, given)


_BRANCH = {
    "start": GitAction(branches.start, "name from?"),
    "switch": GitAction(branches.switch, "name"),
    "delete": GitAction(branches.delete, "name", discards=True),
    "worktree": GitAction(worktrees.add, "name from? path?"),
    "remove-worktree": GitAction(_remove_worktree, "path? name?"),
}
_FILES = {
    "stage": GitAction(file_operations.stage, "paths"),
    "unstage": GitAction(file_operations.unstage, "paths"),
    "restore": GitAction(file_operations.restore, "paths from?", discards=True),
    "resolve": GitAction(file_operations.resolve, "paths keep?", discards=True),
}
_SYNC = {
    "pull": GitAction(sync.pull, "ref? rebase?"),
    "merge": GitAction(sync.merge, "ref"),
    "rebase": GitAction(sync.rebase, "ref"),
    "cherry-pick": GitAction(sync.cherry_pick, "ref"),
    "revert": GitAction(sync.revert, "ref"),
    "continue": GitAction(sync.continue_operation),
    "abort": GitAction(sync.abort, discards=True),
    "uncommit": GitAction(commits.uncommit),
}
_STASH = {
    "save": GitAction(stash.save, "paths? message?"),
    "pop": GitAction(stash.pop, "ref?"),
    "apply": GitAction(stash.apply, "ref?"),
    "drop": GitAction(stash.drop, "ref?", discards=True),
}
_PUBLISH = {
    "push": GitAction(push.push, "remote? name? force?"),
    "tag": GitAction(push.tag, "name ref? message? remote?"),
    "pull-request": GitAction(pull_requests.create, "title body? base? remote? draft?"),
    "merge-pull-request": GitAction(pull_requests.merge, "number? method?"),
}


def _run_action(
    context: ToolContext, arguments: _ActionArguments, actions: dict[str, GitAction]
) -> GitResult:
    """An argument that the action would ignore is refused, since the caller expects its effect."""
    name = arguments["action"]
    words = actions[name].arguments.split()
    keys = [word.removesuffix("?") for word in words]
    missing = [word for word in words if word in keys and word not in arguments]
    # Models fill an argument that they do not use with `false` or `[]`, which asks for nothing.
    given = [key for key, value in arguments.items() if value is not False and value != []]
    extra = [key for key in given if key not in (*keys, "action", "worktree")]
    if wrong := missing or extra:
        raise Refusal(
            f"Nothing was done: {name} {'needs' if missing else 'has no use for'} `{wrong[0]}`. "
            f"It takes: {', '.join([*words, 'worktree?'])}."
        )

    def step(git: GitContext) -> GitResult:
        if actions is not _FILES and actions is not _STASH:  # these two put no ref into history
            for key in {"ref", "from"}.intersection(arguments):
                commit_checks.refuse_snapshot(git, str(arguments.get(key)))
        return actions[name].run(git, *map(arguments.get, keys))

    result = run_in_worktree(context, arguments, step, name, has_more_tools=actions is not _PUBLISH)
    if actions[name].discards and isinstance(kept := result.get("kept"), list):
        return {**result, "discarded": kept[0]["id"], "undo": kept[0]["undo"]}
    return result


def dev_status(context: ToolContext, arguments: WorktreeArguments) -> GitResult:
    return run_in_worktree(context, arguments, status.status, has_more_tools=True)


class BranchArguments(_ActionArguments, _FromArgument, total=False):
    name: str
    path: str


def dev_branch(context: ToolContext, arguments: BranchArguments) -> GitResult:
    return _run_action(context, arguments, _BRANCH)


class _RequiredFilesArguments(_ActionArguments):
    paths: list[str]


class FilesArguments(_RequiredFilesArguments, _FromArgument, total=False):
    keep: Literal["ours", "theirs", "both"]


def dev_files(context: ToolContext, arguments: FilesArguments) -> GitResult:
    return _run_action(context, arguments, _FILES)


class SyncArguments(_ActionArguments, total=False):
    ref: str
    rebase: bool


def dev_sync(context: ToolContext, arguments: SyncArguments) -> GitResult:
    if arguments["action"] == "continue":
        check_author(context)
    result = _run_action(context, arguments, _SYNC)
    committed = arguments["action"] in ("continue", "revert") and result.get("commit")
    return count_as_save(context, result) if committed else result


class StashArguments(_ActionArguments, total=False):
    paths: list[str]
    message: str
    ref: str


def dev_stash(context: ToolContext, arguments: StashArguments) -> GitResult:
    return _run_action(context, arguments, _STASH)


class PublishArguments(_ActionArguments, total=False):
    remote: str
    force: bool
    name: str
    ref: str
    message: str
    title: str
    body: str
    base: str
    draft: bool
    number: int
    method: Literal["merge", "squash", "rebase"]


def dev_publish(context: ToolContext, arguments: PublishArguments) -> GitResult:
    guard = PathGuard(context.repo, context.policy, context.caller.agent, os.environ)
    found = git_calls.find_objections(guard, "dev_publish", arguments, context.repo.root)
    consent_for(context, "dev_publish", arguments).require(found)
    return _run_action(context, arguments, _PUBLISH)
