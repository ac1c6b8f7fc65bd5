"""Staging, unstaging and restoring files."""

from __future__ import annotations

import os
from collections.abc import Sequence

from tierkeep.gitflow import discards
from tierkeep.gitflow.repository import literal, under
from tierkeep.gitflow.tree import Result, Tree, listed, named
from tierkeep.guard.governed import changing_the_tree
from tierkeep.workspace.errors import Refusal


def _refuse_conflicted(tree: Tree, names: Sequence[str]) -> None:
    conflicts = tree.conflicts()
    if found := [name for name in names if name in conflicts]:
        raise Refusal(
            f"Nothing was done: there are conflicts in {named(found)}. Edit them, or add `keep`, "
            f"and call {tree.step('dev_files', 'resolve', paths=found[:20])}"
        )


def _for_index(tree: Tree, paths: Sequence[str], names: list[str], verb: str) -> list[str]:
    names = tree.choose(paths, names)
    _refuse_conflicted(tree, names)
    # In a merge, unstaging drops the other side's change, and an abort drops what is staged.
    return tree.unprotected(paths, names, f"{verb} in a merge") if tree.under_way() else names


def stage(tree: Tree, paths: Sequence[str]) -> Result:
    names = _for_index(tree, paths, [c.name for c in tree.changes() if c.code[1] != " "], "staged")
    tree.stage(names)
    return listed("staged", names)


def unstage(tree: Tree, paths: Sequence[str]) -> Result:
    names = _for_index(tree, paths, tree.differing("--cached"), "unstaged")
    tree.unstage(names)
    return listed("unstaged", names)


def _untracked_by_name(tree: Tree, paths: Sequence[str], untracked: list[str]) -> list[str]:
    """Those that are named themselves, or by a folder of which git tracks nothing."""
    found = []
    for path in map(tree.inside, paths):
        place = tree.repo.path(path)
        if path == "." or tree.names("ls-files", "-z", "--", *literal([path])):
            continue
        found += [path] if os.path.isfile(place) else under(path, untracked)
    return found


def _to_restore(tree: Tree, paths: Sequence[str], source: str | None) -> list[str]:
    if source and discards.is_snapshot(tree, source):
        kept = tree.files_of(source)
        return [name for path in map(tree.inside, paths) for name in under(path, kept)]
    changes = tree.changes()
    names = [change.name for change in changes if not change.untracked]
    untracked = [change.name for change in changes if change.untracked]
    if source:
        names = tree.differing(source)
        there = set(tree.names("ls-tree", "-r", "--name-only", "-z", source))
        for path in map(tree.inside, paths):
            if not under(path, there) and not os.path.lexists(tree.repo.path(path)):
                tree.choose([path], names)
        return [name for path in map(tree.inside, paths) for name in under(path, names)]
    loose = _untracked_by_name(tree, paths, untracked)
    names = tree.choose(paths, names + loose)
    left = [name for path in map(tree.inside, paths) for name in under(path, untracked)]
    if left := [name for name in left if name not in names and not tree.is_protected(name)]:
        tree.notes.append(f"Untracked, and discarded only if named: {named(left)}.")
    return names


def restore(tree: Tree, paths: Sequence[str], ref: str | None) -> Result:
    """Make files what they are in HEAD, or in `ref`. What they were is kept."""
    source = tree.commit_of(ref) if ref else None
    with changing_the_tree(tree.repo, tree.now):
        names = list(dict.fromkeys(_to_restore(tree, paths, source)))
        names = tree.unprotected(paths, names, "restored")
        if tree.under_way():
            _refuse_conflicted(tree, names)
        if not names:
            return {"restored": []}
        discards.check_replaceable(tree, names)
        kept = discards.keep_files(tree, names, "restore")
        discards.replace(tree, names, source or tree.head())
    undo = tree.step("dev_files", "restore", paths=list(paths), **{"from": kept})
    return {**listed("restored", names), "discarded": kept, "undo": undo}
