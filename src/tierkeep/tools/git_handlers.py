"""The dev_* tools: from arguments to one step of `gitflow`."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import Any, NamedTuple

from tierkeep.features.gates import commit_gate
from tierkeep.git import (
    branches,
    commits,
    file_operations,
    memory_stash,
    pull_requests,
    push,
    worktrees,
)
from tierkeep.git import discards as records
from tierkeep.git import stash as stashing
from tierkeep.git import status as standing
from tierkeep.git import sync as syncing
from tierkeep.git.context import GitContext, Result
from tierkeep.hosts.copilot.constants import SESSION_VARIABLE
from tierkeep.tools import deferred_saves
from tierkeep.tools.dispatch import ToolContext
from tierkeep.tools.memory_handlers import write
from tierkeep.workspace import processes, session_state
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.locks import Lock
from tierkeep.workspace.text.sanitizer import one_line

Arguments = dict[str, Any]


class GitAction(NamedTuple):
    """`run` takes the tree, then each of `arguments` or None. A `?` marks an optional one.

    An action that `discards` on purpose gives the first thing that was kept as `discarded` too.
    """

    run: Callable[..., Result]
    arguments: str = ""
    discards: bool = False


def _remove_worktree(tree: GitContext, path: str | None, name: str | None) -> Result:
    if not (given := path or name):
        raise Refusal("Give the worktree's `path`, or its branch as `name`.")
    return worktrees.remove(tree, given)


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
    "pull": GitAction(syncing.pull, "ref? rebase?"),
    "merge": GitAction(syncing.merge, "ref"),
    "rebase": GitAction(syncing.rebase, "ref"),
    "cherry-pick": GitAction(syncing.cherry_pick, "ref"),
    "revert": GitAction(syncing.revert, "ref"),
    "continue": GitAction(syncing.continue_operation),
    "abort": GitAction(syncing.abort, discards=True),
    "uncommit": GitAction(commits.uncommit),
}
_STASH = {
    "save": GitAction(stashing.save, "paths? message?"),
    "pop": GitAction(stashing.pop, "ref?"),
    "apply": GitAction(stashing.apply, "ref?"),
    "drop": GitAction(stashing.drop, "ref?", discards=True),
}
_PUBLISH = {
    "push": GitAction(push.push, "remote? name? force?"),
    "tag": GitAction(push.tag, "name ref? message? remote?"),
    "pull-request": GitAction(pull_requests.create, "title body? base? remote? draft?"),
    "merge-pull-request": GitAction(pull_requests.merge, "number? method?"),
}


def in_tree(
    call: ToolContext,
    arguments: Arguments,
    step: Callable[[GitContext], Result],
    action: str | None = None,
) -> Result:
    """Run a step on the safety net, under the name `action`. A step with none only reads."""
    home = tree = GitContext(call.repo, call.repo, call.policy, call.caller.agent, call.now)
    if "worktree" in arguments:
        tree = worktrees.find(home, arguments["worktree"])
    # All worktrees share their branches and stashes, so they share this lock too.
    lock = call.repo.shared_state_path("git.lock")
    interrupted = []
    if records.any_unfinished(call.repo):
        with suppress(Refusal), Lock(lock, wait=0):  # if it is held, that step is still running
            interrupted = tree.net.finish_interrupted()
    with Lock(lock, wait=processes.UNATTENDED_SECONDS) if action else nullcontext():
        memory_stash.recover_interrupted(home)
        memory_stash.recover_interrupted(tree)
        hooks = tree.repo.path(".github/hooks/tierkeep.json")
        had_hooks = os.path.exists(hooks)
        with tree.net.step(action) if action else nullcontext():
            result = step(tree)
        if had_hooks and not os.path.exists(hooks):
            tree.notes.append(
                "This branch has no Tierkeep pack. This session stays guarded, but one that starts "
                "here has no guard and no memory. Tell the person, and switch back afterwards."
            )
    extra = {"kept": tree.net.kept, "kept_earlier": interrupted, "notes": tree.notes}
    return {**result, **{key: value for key, value in extra.items() if value}}


def _act(call: ToolContext, arguments: Arguments, actions: dict[str, GitAction]) -> Result:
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

    def step(tree: GitContext) -> Result:
        if actions is not _FILES and actions is not _STASH:  # which make no history of a ref
            for key in {"ref", "from"}.intersection(arguments):
                commit_gate.refuse_snapshot(tree, arguments[key])
        return actions[name].run(tree, *map(arguments.get, keys))

    result = in_tree(call, arguments, step, name)
    if actions[name].discards and isinstance(kept := result.get("kept"), list):
        return {**result, "discarded": kept[0]["id"], "undo": kept[0]["undo"]}
    return result


def is_from_the_host(call: ToolContext) -> bool:
    """Anybody can write `--agent`. Only the hook's stamp agrees with the session's mark."""
    who = call.caller
    if not (who.stamped and who.session and who.run):
        return False
    # A sub-agent's session is known by its own mark, and a built-in one's by its parent's.
    state = session_state.snapshot(call.repo, who.session)
    return (state.agent, state.run_id) == (who.agent, who.run)


def _check_author(call: ToolContext) -> None:
    """A script that could commit as another agent would make its own agent the reviewer."""
    in_copilot = SESSION_VARIABLE in os.environ
    if in_copilot and "review_record" in call.policy.tools and not is_from_the_host(call):
        raise Refusal(
            "Nothing was committed: the policy demands reviews, so Copilot must say who commits. "
            "Call the tool yourself, not through a script."
        )


def _on_record(call: ToolContext, result: Result) -> Result:
    session_state.record_save(call.repo, call.caller.agent, call.caller.session)
    return result


def _remember(call: ToolContext, message: str) -> None:
    """Nobody asks for a save after a commit, so unsaved work goes on record now, in time for it."""
    if not call.caller.session or deferred_saves.must_wait(call.memory):
        return
    with session_state.SessionState(call.repo, call.caller.session) as mark:
        if mark.saved_this_turn or not (
            mark.changed_files or mark.command_windows or mark.external_tools
        ):
            return
        summary = one_line(message.strip().partition("\n")[0])
        try:
            write(call, {"summary": summary})
        except Refusal:
            return  # memory never blocks git
        mark.clear_unsaved_work()


def status(call: ToolContext, arguments: Arguments) -> Result:
    return in_tree(call, arguments, standing.status)


def branch(call: ToolContext, arguments: Arguments) -> Result:
    return _act(call, arguments, _BRANCH)


def files(call: ToolContext, arguments: Arguments) -> Result:
    return _act(call, arguments, _FILES)


def commit(call: ToolContext, arguments: Arguments) -> Result:
    _check_author(call)

    def step(tree: GitContext) -> Result:
        memory, amend = arguments.get("include_memory", True), arguments.get("amend", False)
        message, paths = arguments["message"], arguments["paths"]
        if memory:
            _remember(call, message)
        return commits.commit(tree, message, paths, memory=memory, amend=amend)

    return _on_record(call, in_tree(call, arguments, step, "commit"))


def sync(call: ToolContext, arguments: Arguments) -> Result:
    if arguments["action"] == "continue":
        _check_author(call)
    result = _act(call, arguments, _SYNC)
    committed = arguments["action"] in ("continue", "revert") and result.get("commit")
    return _on_record(call, result) if committed else result


def stash(call: ToolContext, arguments: Arguments) -> Result:
    return _act(call, arguments, _STASH)


def publish(call: ToolContext, arguments: Arguments) -> Result:
    return _act(call, arguments, _PUBLISH)
