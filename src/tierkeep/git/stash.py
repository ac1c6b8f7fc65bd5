"""Git's stash, for the files that an agent may edit."""

from __future__ import annotations

from collections.abc import Sequence

from tierkeep.git import snapshots, step_reach
from tierkeep.git.context import GitContext, Result, listed
from tierkeep.git.step_reach import Reach
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import error_output, list_names, one_line


def entries(tree: GitContext) -> list[tuple[str, str]]:
    """Each stash's commit and message, newest first."""
    return tree.reflog("refs/stash")


def save(tree: GitContext, paths: Sequence[str] | None, message: str | None) -> Result:
    """The commits are built here, since `git stash push PATHS` records the whole index."""
    tree.check_at_rest()
    head, paths = tree.head(), paths or ["."]
    if head is None:
        raise Refusal("Nothing can be stashed before the first commit.")
    title = f"On {tree.branch() or '(no branch)'}: {one_line(message or f'work of {tree.agent}')}"
    changes = tree.changes()
    names = tree.unprotected(paths, tree.choose(paths, (c.name for c in changes)), "stashed")
    if not names:
        raise Refusal(" ".join(["There was nothing to stash.", *tree.notes]))
    tree.check_nothing_protected_is_in_the_way(names)
    tracked = {change.name for change in changes if not change.untracked}.intersection(names)
    # The stash will not hold all of these, so the safety net must keep them.
    not_whole = tree.ignored(names) | tree.filtered(names)
    with tree.net.changing(Reach(replace=names)):
        loose = None
        if untracked := [name for name in names if name not in tracked]:
            with tree.index_of(None) as env:
                tree.stage(untracked, env)
                loose = snapshots.commit_index(tree, env, "untracked files")
        with tree.index_of(head) as env:
            tree.set_entries({n: entry for n, entry in tree.staged().items() if n in tracked}, env)
            staged = snapshots.commit_index(tree, env, "index", head)
            tree.stage(tracked, env)
            commit = snapshots.commit_index(tree, env, title, head, staged, loose)
        tree.replace(names, head)
        # This comes last, so that a failure leaves no entry in the stash that all worktrees share.
        tree.run("stash", "store", f"--message={title}", commit)
        tree.net.exempt(set(names) - not_whole, stash=commit)
    return {"stash": commit[:12], **listed("files", names)}


def _find(tree: GitContext, ref: str | None) -> tuple[str, list[str]]:
    """A stash's commit and its files, of which none is protected."""
    if ref is None and not entries(tree):
        raise Refusal("There is no stash.")
    commit = tree.commit_of(ref or "refs/stash")
    if not tree.find(f"{commit}^2") or tree.find(f"{commit}^2^") != tree.find(f"{commit}^"):
        raise Refusal(f"'{one_line(ref or commit)}' is not a stash. dev_status lists them.")
    names = tree.files_of(commit) + tree.files_of(f"{commit}^2")
    if tree.find(f"{commit}^3"):
        names += tree.files_in(f"{commit}^3")
    names = list(dict.fromkeys(names))
    if protected := [name for name in names if tree.is_protected(name)]:
        raise Refusal(
            f"Nothing was done: this stash holds {list_names(protected)}, which you may not "
            "change. Ask the person to deal with it, or take other files from it with "
            + tree.restore_step(["."], commit[:12])
        )
    return commit, names


def _drop(tree: GitContext, commit: str) -> bool:
    for number, (found, _) in enumerate(entries(tree)):
        if found == commit:
            tree.net.record(Reach())
            tree.run("stash", "drop", "--quiet", f"stash@{{{number}}}")
            return True
    return False


def apply(tree: GitContext, ref: str | None, *, then_drop: bool = False) -> Result:
    tree.check_at_rest()
    commit, names = _find(tree, ref)
    with tree.net.changing(step_reach.for_stash(tree, commit, names)):
        outcome = tree.attempt("stash", "apply", "--quiet", commit)
        conflicts = list(tree.conflicts())
        if outcome.returncode and not conflicts:
            advice = tree.advice_on_changes(outcome)
            raise Refusal(
                f"git stash failed, and the stash is kept:\n{error_output(outcome)}{advice}"
            )
    if conflicts:
        resolve = tree.resolve_step(conflicts)
        after = f"Edit them and call {resolve}. The stash is kept until you drop it."
        if "untracked" in outcome.text:
            tree.notes.append(
                f"Its untracked files were not all restored. Git said:\n{error_output(outcome)}"
            )
        return {"stash": commit[:12], **listed("conflicts", conflicts), "next": after}
    dropped = then_drop and _drop(tree, commit)
    return {"stash": commit[:12], **listed("files", names), "dropped": dropped}


def pop(tree: GitContext, ref: str | None) -> Result:
    return apply(tree, ref, then_drop=True)


def drop(tree: GitContext, ref: str | None) -> Result:
    commit, _ = _find(tree, ref)
    if not _drop(tree, commit):
        raise Refusal(f"{commit[:12]} is not among the stashes. dev_status lists them.")
    return {"stash": commit[:12]}
