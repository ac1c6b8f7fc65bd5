"""Taking uncommitted memory out of git's way for a step, and merging it back afterwards.

What is taken out is first written to one file under the git directory, and that file goes last.
Merging twice changes nothing, so after a kill at any point the next call need only deliver it.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from tierkeep.git.client import literal
from tierkeep.guard.rollback.trusted_writes import TrustedChanges
from tierkeep.memory import per_clone
from tierkeep.memory.merge import file_merge
from tierkeep.workspace import files, formats
from tierkeep.workspace.digests import digest
from tierkeep.workspace.journal import FileWrite, Writer
from tierkeep.workspace.text.sanitizer import one_line

if TYPE_CHECKING:
    from tierkeep.git.context import GitContext

_CARRIED = "carried.json"
# A branch that never had an entry cannot show that it was removed. This does, for the way back.
_GONE = "carried-removals.json"
_COMMITS = 200


def _load(tree: GitContext, name: str) -> dict[str, Any]:
    return formats.CARRIED_MEMORY.read(tree.repo.state_path(name)).get("files", {})


def _store(tree: GitContext, name: str, by_file: dict[str, Any]) -> None:
    if by_file:
        formats.CARRIED_MEMORY.write(tree.repo.state_path(name), {"files": by_file})
    else:
        files.remove(tree.repo.state_path(name))


def _is_plain(tree: GitContext, name: str) -> bool:
    """Whether it is a file, or could be one, with no link on the way to it."""
    path = tree.repo.path(name)
    return os.path.realpath(path) == path and (os.path.isfile(path) or not os.path.exists(path))


def _write(tree: GitContext, writer: Writer, kind: str, contents: dict[str, bytes | None]) -> None:
    changes = []
    for name, data in contents.items():
        before = files.read(tree.repo.path(name))
        if data is None:
            files.remove(tree.repo.path(name))
        elif data != before:
            changes.append(FileWrite(name, before, data))
    if changes:
        writer.commit(kind, changes, tree.now, agent=tree.agent)


def resolve_conflicts(tree: GitContext, writer: Writer) -> bool:
    """Resolve git's conflicts in memory. Returns whether there were any."""
    merged: dict[str, bytes | None] = {}
    for name, blobs in tree.conflicts().items():
        if not (tree.is_memory(name) and _is_plain(tree, name)):
            continue
        base, ours, theirs = (tree.content(name, blobs.get(stage)) for stage in (1, 2, 3))
        found = files.read(tree.repo.path(name))
        if found and found not in (ours, theirs) and b"<<<<<<< " not in found:
            merged[name] = found  # a person has resolved it
            continue
        data = file_merge.merge(name, base, theirs, ours)
        if found and data and not file_merge.tier_of(name):  # a log takes lines even in conflict
            data = file_merge.merge(name, None, found, data)
        merged[name] = data
    _write(tree, writer, "merge", merged)
    tree.stage(merged)
    if merged or tree.under_way():
        tree.untrack(tree.tracked_per_clone())  # a branch that still tracks it brought it in
    return bool(merged)


def _past_lines(tree: GitContext, name: str) -> list[str]:
    """The lines that this branch's commits have taken out of a file."""
    options = ("--patch", "--unified=0", "--format=", "--no-ext-diff", f"--max-count={_COMMITS}")
    patches = tree.ask("log", *options, "HEAD", "--", *literal([name]))
    return [line[1:] for line in patches.split("\n") if line.startswith("-")]


def _lift(tree: GitContext, keeper: GitContext) -> None:
    """Take a tree's uncommitted memory out, to be delivered to `keeper`."""
    root = tree.memory_root
    # In the course of a merge, what is staged belongs to the merge.
    midway = tree.under_way() is not None
    source = ":0" if midway else "HEAD"
    changes = tree.changes(root)
    changed = [change.name for change in changes if change.unstaged or not midway]
    staged = {change.name for change in changes if change.staged or change.code == " A"}
    known = _load(tree, _GONE)
    if midway:  # the removal of an entry that a rebase has yet to replay shows as no change
        changed += [name for name, marks in known.items() if marks]
    # Git writes over ignored files without a word, so these go along too.
    others = tree.names("ls-files", "--others", "-z", "--", *literal([root]))
    names = [n for n in dict.fromkeys(changed + others) if tree.is_memory(n) and _is_plain(tree, n)]
    gone, carried, tracked = {}, {}, []
    for name in names:
        base = tree.content(name, f"{source}:{name}") if name in changed else None
        mine = files.read(tree.repo.path(name))
        marks = file_merge.removed_entries(name, base, mine, partial(_past_lines, tree, name))
        gone[name] = sorted(marks.union(known.get(name, ())))
        carried[name] = [None if data is None else data.decode("latin-1") for data in (base, mine)]
        if base is not None:
            tracked.append(name)
    _store(keeper, _GONE, gone if keeper is tree else {**_load(keeper, _GONE), **gone})
    _store(keeper, _CARRIED, carried)
    tree.net.exempt(names)
    if not midway:
        tree.unstage(name for name in names if name in staged)
    tree.check_out(tracked)
    for name in carried.keys() - tracked:
        files.remove(tree.repo.path(name))


def _deliver(tree: GitContext, writer: Writer) -> None:
    carried, gone = _load(tree, _CARRIED), _load(tree, _GONE)
    merged: dict[str, bytes | None] = {}
    if not carried:
        return
    resolve_conflicts(tree, writer)
    private = per_clone.ignored_files(tree.repo, tree.memory_root)
    for name, versions in carried.items():
        base, mine = (None if text is None else text.encode("latin-1") for text in versions)
        if _is_plain(tree, name):
            found = files.read(tree.repo.path(name))
            if name in private and base is None and mine and found and found != mine:
                merged[name] = per_clone.combine(tree.repo, name, mine, found)
            else:
                merged[name] = file_merge.merge(name, base, mine, found, gone.get(name, ()))
        elif mine is not None:
            kept = tree.repo.state_path("undelivered", digest(mine))
            files.write(kept, mine)
            tree.notes.append(
                f"{one_line(name)} is a link or a folder here, so its uncommitted memory is kept "
                f"in {kept}. Tell the person."
            )
    _write(tree, writer, "carry", merged)
    _store(tree, _CARRIED, {})


def recover_interrupted(tree: GitContext) -> None:
    """Deliver what a call that was killed had taken out."""
    if os.path.exists(tree.repo.state_path(_CARRIED)):
        with TrustedChanges(tree.repo, tree.now) as writer:
            _deliver(tree, writer)


@contextmanager
def stashed_memory(tree: GitContext, writer: Writer, *, enabled: bool = True) -> Iterator[None]:
    """Inside, git finds no uncommitted memory, and may rewrite the work tree."""
    if not enabled:
        yield
        return
    try:
        _lift(tree, tree)
        yield
    finally:
        _deliver(tree, writer)


@contextmanager
def moving(source: GitContext, target: GitContext) -> Iterator[None]:
    """Merge one worktree's uncommitted memory into another's, unless what runs inside fails."""
    with TrustedChanges(target.repo, target.now) as writer:
        removals = _load(target, _GONE)
        try:
            with TrustedChanges(source.repo, source.now):
                _lift(source, target)
            yield
        except Exception:
            _store(source, _CARRIED, _load(target, _CARRIED))
            _store(target, _CARRIED, {})
            _store(target, _GONE, removals)
            recover_interrupted(source)
            raise
        _deliver(target, writer)
