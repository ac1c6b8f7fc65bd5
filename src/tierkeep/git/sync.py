"""Bringing other commits into a branch, and finishing or giving up after a conflict."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace

from tierkeep.features.gates import commit_gate
from tierkeep.git import commit_checks, commits, memory_stash, remotes, script_triggers, step_reach
from tierkeep.git.context import GitContext, Result, listed
from tierkeep.git.step_reach import Reach
from tierkeep.guard.rollback.trusted_writes import TrustedChanges, record_git_state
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
_FOR_THE_EDITOR = re.compile(rb"\n\S+ (Conflicts:\n\S+\t|-+ >8 -+\n).*", re.DOTALL)
_NO = ("", "false", "no", "off", "0")


def _report(tree: GitContext, before: str | None) -> Result:
    operation, head = tree.under_way(), tree.head()
    if operation is None:
        names = tree.differing(before, head) if before and head else []
        return {**tree.position(), "moved": head != before, **listed("files", names, 50)}
    conflicts = list(tree.conflicts())
    sides = "what you rebase onto, and theirs is your commit"
    if operation != "rebase":
        sides = "your branch, and theirs is what comes in"
    resolve = tree.resolve_step(conflicts)
    after = f"Edit each conflict, or add `keep` (ours is {sides}), and call {resolve}. "
    return {
        "stopped": operation,
        **listed("conflicts", conflicts),
        "next": after + tree.ways_on() if conflicts else tree.ways_on(),
    }


def _commit_pick(tree: GitContext, *options: str) -> None:
    """`rebase --continue` would do this too, but drop the message's lines that start with #."""
    plain_pick = tree.find("REBASE_HEAD") and not tree.has_state("rebase-merge/amend")
    if plain_pick and tree.has_state("rebase-merge") and tree.differing("--cached"):
        same = ("--reuse-message=REBASE_HEAD", "--cleanup=whitespace", "--allow-empty-message")
        if (outcome := tree.attempt("commit", *same, *options)).returncode:
            raise Refusal(f"git commit failed:\n{error_output(outcome)}")


def _untrack_per_clone(tree: GitContext, existing: Collection[str | None]) -> None:
    """Take per-clone memory out of the commit that git has just made from an older branch."""
    if not (names := tree.tracked_per_clone()):
        return
    if tree.head() not in existing:
        with tree.index_of("HEAD") as env:
            tree.untrack(names, env)
            same = ("--no-edit", "--no-verify", "--cleanup=verbatim", "--allow-empty")
            amended = tree.attempt("commit", "--amend", *same, env=env).returncode == 0
        if amended:
            tree.untrack(names)
            return
    tree.notes.append(
        f"These commits track {list_names(names)}, which each clone keeps to itself. The next "
        "dev_commit takes it out of git again."
    )


def _step(tree: GitContext, scope: Reach, *arguments: str) -> None:
    """Run git with memory out of its way, and take a rebase past each conflict in memory alone.

    The last argument is the commit that comes in, unless an operation is continued.
    """
    existing: list[str | None] = [commit for _, commit in step_reach.commits_in_progress(tree)]
    existing = existing or [tree.head(), tree.find(arguments[-1])]
    with tree.net.changing(scope, carry_memory=True) as writer:
        outcome = tree.attempt(*arguments)
        while (
            outcome.returncode
            and memory_stash.resolve_conflicts(tree, writer)
            and not tree.conflicts()
        ):
            if tree.under_way() != "rebase":
                return
            _commit_pick(tree, "--no-verify")  # as git runs no pre-commit hook for a clean pick
            outcome = tree.attempt("rebase", "--continue")
        if outcome.returncode and not tree.conflicts() and not _is_empty_pick(tree):
            advice = tree.advice_on_changes(outcome)
            raise Refusal(f"git {arguments[0]} failed:\n{error_output(outcome)}{advice}")
        if not tree.under_way():
            _untrack_per_clone(tree, existing)


def _is_empty_pick(tree: GitContext) -> bool:
    return tree.under_way() in ("cherry-pick", "revert") and not tree.differing("--cached")


def _message(tree: GitContext) -> bytes:
    return _FOR_THE_EDITOR.sub(b"", files.read(f"{tree.git_dir}/MERGE_MSG") or b"Merge")


def _conclude(tree: GitContext) -> None:
    """Commit a merge, pick or revert. This rewrites no file, so git's hooks run unlocked."""
    if _is_empty_pick(tree):
        tree.run(tree.under_way() or "", "--quit")
        tree.notes.append("That changes nothing here, so no commit was made.")
        return
    commits.record(tree, _message(tree))


def _begin(tree: GitContext, scope: Reach, *arguments: str) -> Result:
    before = tree.head()
    _step(tree, scope, *arguments)
    if tree.under_way() not in (None, "rebase") and not tree.conflicts():
        _conclude(tree)
    return _report(tree, before)


def _check_clean(tree: GitContext, *, staged_only: bool) -> None:
    changes = [c for c in tree.changes() if c.staged or (c.unstaged and not staged_only)]
    if names := [change.name for change in changes if not tree.is_memory(change.name)]:
        if staged_only:
            way = tree.format_action("dev_files", "unstage", paths=["."])
        elif any(map(tree.is_protected, names)):
            way = "dev_sync with merge, which works round them"
        else:
            way = tree.format_action("dev_stash", "save")
        raise Refusal(
            f"Nothing was done: there are {'staged' if staged_only else 'uncommitted'} changes to "
            f"{list_names(names)}. Commit them if they are your work, or else call {way}"
        )


def _merge(tree: GitContext, ref: str, *options: str) -> Result:
    _check_clean(tree, staged_only=True)
    quiet = ("--no-edit", "--no-stat", "--commit", "--no-squash")
    scope = step_reach.for_merge(tree, tree.commit_of(ref))
    return _begin(
        tree, scope, "merge", *quiet, "--no-autostash", "--no-overwrite-ignore", *options, ref
    )


def _rebase(tree: GitContext, ref: str, *options: str) -> Result:
    _check_clean(tree, staged_only=False)
    scope = step_reach.for_rebase(tree, tree.commit_of(ref))
    return _begin(
        tree, scope, "rebase", "--merge", "--no-autostash", "--no-autosquash", *options, ref
    )


def pull(tree: GitContext, ref: str | None, by_rebase: bool | None) -> Result:
    tree.check_at_rest()
    name = remotes.to_pull(tree, ref)
    if by_rebase is None:
        setting = tree.config(f"branch.{tree.branch()}.rebase") or tree.config("pull.rebase")
        by_rebase = setting.lower() not in _NO
    if by_rebase and tree.head() and tree.line("rev-list", "-1", f"{name}..HEAD", "--"):
        return _rebase(tree, name, "--fork-point")
    return _merge(tree, name, "--ff-only" if tree.config("pull.ff") == "only" else "--ff")


def merge(tree: GitContext, ref: str) -> Result:
    tree.check_at_rest()
    if remotes.newest(tree, ref) != tree.find("@{upstream}"):
        tree.check_may_commit()
    return _merge(tree, ref)


def rebase(tree: GitContext, ref: str) -> Result:
    tree.check_at_rest()
    return _rebase(tree, remotes.newest(tree, ref))


def _one_commit(tree: GitContext, ref: str) -> list[str]:
    """The arguments that pick or revert it. A merge counts as its change to the first parent."""
    tree.check_at_rest()
    tree.check_may_commit()
    _check_clean(tree, staged_only=True)
    commit = remotes.newest(tree, ref)
    return ["--mainline=1", commit] if tree.find(f"{commit}^2") else [commit]


def cherry_pick(tree: GitContext, ref: str) -> Result:
    arguments = _one_commit(tree, ref)
    return _begin(tree, step_reach.for_cherry_pick(tree, arguments[-1]), "cherry-pick", *arguments)


def revert(tree: GitContext, ref: str) -> Result:
    """Commits take memory along, and what was learned stays true when the code is undone."""
    arguments, before = _one_commit(tree, ref), tree.head()
    touched = [name for name in tree.files_of(arguments[-1]) if not tree.is_memory(name)]
    if protected := [name for name in touched if tree.is_protected(name)]:
        others = [name for name in touched if name not in protected]
        raise Refusal(
            f"Nothing was done: that commit changed {list_names(protected)}, which you may not "
            "change. Ask the person to revert it, or bring back its other files with "
            + tree.restore_step(others[:20], f"{arguments[-1]}^")
        )
    with tree.net.changing(step_reach.for_revert(tree, arguments[-1]), carry_memory=True):
        outcome = tree.attempt("revert", "--no-commit", *arguments)
        if outcome.returncode and not tree.under_way():
            raise Refusal(
                f"git revert failed:\n{error_output(outcome)}{tree.advice_on_changes(outcome)}"
            )
        if memory := [name for name in tree.differing("--cached") if tree.is_memory(name)]:
            tree.replace(list(dict.fromkeys(memory)), before)
    if tree.conflicts():
        return _report(tree, before)
    passed = commit_gate.before_continuing(tree)
    return {**_go_on(tree), **passed()}


def continue_operation(tree: GitContext) -> Result:
    operation = _operation(tree)
    with TrustedChanges(tree.repo, tree.now) as writer:
        memory_stash.resolve_conflicts(tree, writer)
    if conflicts := list(tree.conflicts()):
        raise Refusal(
            f"There are still conflicts in {list_names(conflicts)}. Edit them, or add `keep`, and "
            "call " + tree.resolve_step(conflicts)
        )
    unstaged = [c.name for c in tree.changes() if c.unstaged and not tree.is_memory(c.name)]
    if unstaged and operation == "rebase":
        raise Refusal(
            f"A rebase cannot go on with unstaged changes to {list_names(unstaged)}. Stage or "
            "restore them with dev_files, or ask the person to if they are protected."
        )
    passed = commit_gate.before_continuing(tree)
    try:
        return {**_go_on(tree), **passed()}
    except Refusal as refusal:
        advice = f"Fix that, and stage what you change. {tree.ways_on()}"
        raise Refusal(f"{refusal}\n{advice}", **refusal.details) from None


def _operation(tree: GitContext) -> str:
    if operation := tree.under_way():
        return operation
    raise Refusal(
        "No merge, rebase, cherry-pick or revert is under way. dev_status shows the state."
    )


def _go_on(tree: GitContext) -> Result:
    """Check and commit what is staged, then replay any commits that are left."""
    operation, before = _operation(tree), tree.head()
    replays = operation in ("rebase", "am") or tree.has_state("sequencer")
    scope = step_reach.for_operation(tree) if replays else Reach(refs=["HEAD"])
    tree.net.record(Reach(refs=scope.refs))
    commits.run_checks(tree)
    commit_checks.refuse_in_resolution(
        tree, tree.find(_OTHER_SIDE.get(operation, "HEAD")) or "HEAD"
    )
    script_triggers.before_commit(tree, _message(tree).decode(errors="replace").strip(), None)
    if (tree.under_way(), tree.head()) != (operation, before):
        raise Refusal("Nothing was committed: HEAD moved meanwhile.")
    if replays:
        _commit_pick(tree)
        tree.net.claim()
        record_git_state(tree.repo, tree.now)
        _step(tree, scope, operation, "--continue")
    else:
        _conclude(tree)
    if tree.head() != before:
        script_triggers.after_commit(tree)
    return _report(tree, before)


def abort(tree: GitContext) -> Result:
    operation, scope = _operation(tree), step_reach.for_operation(tree)
    changes = [c for c in tree.changes() if not (c.untracked or tree.is_memory(c.name))]
    # An abort of a rebase resets every file. That includes a person's edits of protected ones, and
    # the local settings that people hide from git with --assume-unchanged.
    edited = [c.name for c in changes if c.code == " M" and tree.is_protected(c.name)]
    edited += tree.index().assumed_unchanged.difference(scope.checkout)
    scope = replace(scope, checkout={*scope.checkout, *edited, *(c.name for c in changes)})
    with tree.net.changing(scope, carry_memory=True):
        # Git will not abort a merge over a merged file that was edited afterwards.
        reworked = [change.name for change in changes if change.staged and change.unstaged]
        tree.stage(name for name in reworked if not tree.is_protected(name))
        tree.run(operation, "--abort")
        tree.net.restore_files(edited)
    return {"aborted": operation, **tree.position()}
