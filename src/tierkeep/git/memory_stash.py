"""Stashes uncommitted memory while git rewrites the work tree, and merges it back afterwards.

The stash is one file under the git directory, which is written first and deleted last. Merging
twice changes nothing, so after a kill at any point the next call need only merge it again.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from tierkeep.git.client import literal
from tierkeep.memory import per_clone
from tierkeep.workspace import files, formats
from tierkeep.workspace.digests import digest
from tierkeep.workspace.journal import FileWrite, Writer
from tierkeep.workspace.text.sanitizer import one_line

if TYPE_CHECKING:
    from tierkeep.git.context import GitContext

_CARRIED = "carried.json"
# This remembers uncommitted removals, which a branch that never had the entry cannot show.
_REMOVALS = "carried-removals.json"
_MAX_COMMITS = 200


def _load(context: GitContext, name: str) -> dict[str, list[Any]]:
    """For each file, _CARRIED has its base and local content, and _REMOVALS its removed entries."""
    return formats.CARRIED_MEMORY.read(context.repo.state_path(name)).get("files", {})


def _store(context: GitContext, name: str, by_file: dict[str, list[Any]]) -> None:
    if by_file:
        formats.CARRIED_MEMORY.write(context.repo.state_path(name), {"files": by_file})
    else:
        files.remove(context.repo.state_path(name))


def _is_plain_file(context: GitContext, name: str) -> bool:
    """Whether a path is a regular file or is free, and no link leads to it."""
    path = context.repo.path(name)
    return os.path.realpath(path) == path and (os.path.isfile(path) or not os.path.exists(path))


def _is_mergeable(context: GitContext, name: str) -> bool:
    if context.policy.is_note(name):
        return False  # Where two people have changed one note, somebody must choose.
    return context.is_memory(name) and _is_plain_file(context, name)


def _write(context: GitContext, writer: Writer, kind: str, merged: dict[str, bytes | None]) -> None:
    changes = []
    for name, data in merged.items():
        before = files.read(context.repo.path(name))
        if data is None:
            files.remove(context.repo.path(name))
        elif data != before:
            changes.append(FileWrite(name, before, data))
    if changes:
        writer.commit(kind, changes, context.now, agent=context.agent)


def _take_in_old_tiers(context: GitContext, writer: Writer) -> bool:
    """Move to local memory what a branch saved to a tier that the other side no longer tracks."""
    conflicts = context.conflicts() if context.policy.local_memory else {}
    names = [
        n
        for n, blobs in conflicts.items()
        if context.policy.is_view(n) and len(blobs) == 2 and 1 in blobs
    ]
    for name in names:
        from tierkeep.memory.local import from_history

        base, saved = (
            context.read_blob(name, blob) or b"" for _, blob in sorted(conflicts[name].items())
        )
        writer.include_local_memory()
        from_history.add_saved(context.memory(), writer, name, base, saved, context.now)
        context.remove(name)
    context.untrack(names)
    return bool(names)


def resolve_conflicts(context: GitContext, writer: Writer) -> bool:
    """Resolve git's conflicts in memory. Returns whether there were any."""
    merged: dict[str, bytes | None] = {}
    old_tiers = _take_in_old_tiers(context, writer)
    for name, blobs in context.conflicts().items():
        if not _is_mergeable(context, name):
            continue
        from tierkeep.memory.merge import file_merge

        base, ours, theirs = (context.read_blob(name, blobs.get(stage)) for stage in (1, 2, 3))
        found = files.read(context.repo.path(name))
        if found and found not in (ours, theirs) and b"<<<<<<< " not in found:
            merged[name] = found  # a person has resolved it
            continue
        data = file_merge.merge(name, base, theirs, ours)
        if found and data and not file_merge.tier_of(name):  # a log takes lines even in conflict
            data = file_merge.merge(name, None, found, data)
        merged[name] = data
    _write(context, writer, "merge", merged)
    context.stage(merged)
    if merged or context.in_progress():
        context.untrack(context.tracked_per_clone())  # a branch that still tracks it brought it in
    return bool(merged) or old_tiers


def _deleted_lines(context: GitContext, name: str) -> list[str]:
    """The lines that this branch's commits have taken out of a file."""
    options = ("--patch", "--unified=0", "--format=", "--no-ext-diff", f"-{_MAX_COMMITS}")
    patches = context.query("log", *options, "HEAD", "--", *literal([name]))
    return [line[1:] for line in patches.split("\n") if line.startswith("-")]


def _stash(context: GitContext, target: GitContext) -> None:
    """Move a worktree's uncommitted memory into the stash of `target`."""
    from tierkeep.memory.merge import file_merge

    root = context.memory_root
    # During a merge, what is staged belongs to the merge, so the index is the base.
    mid_merge = context.in_progress() is not None
    source = ":0" if mid_merge else "HEAD"
    changes = context.status(root)
    changed = [change.name for change in changes if change.unstaged or not mid_merge]
    staged = {change.name for change in changes if change.staged or change.code == " A"}
    known = _load(context, _REMOVALS)
    if mid_merge:  # the removal of an entry that a rebase has yet to replay shows as no change
        changed += [name for name, entries in known.items() if entries]
    # Git silently overwrites ignored files, so those are stashed too.
    others = context.list_z("ls-files", "--others", "-z", "--", *literal([root]))
    others = [name for name in others if not context.policy.is_view(name)]
    names = [name for name in dict.fromkeys(changed + others) if _is_mergeable(context, name)]
    removals, carried, tracked = {}, {}, []
    for name in names:
        base = context.read_blob(name, f"{source}:{name}") if name in changed else None
        local = files.read(context.repo.path(name))
        deleted_lines = partial(_deleted_lines, context, name)
        entries = file_merge.removed_entries(name, base, local, deleted_lines)
        removals[name] = sorted(entries.union(known.get(name, ())))
        carried[name] = [None if data is None else data.decode("latin-1") for data in (base, local)]
        if base is not None:
            tracked.append(name)
    if target is not context:
        removals = {**_load(target, _REMOVALS), **removals}
    _store(target, _REMOVALS, removals)
    _store(target, _CARRIED, carried)
    context.net.exempt(names)
    if not mid_merge:
        context.unstage(name for name in names if name in staged)
    context.check_out(tracked)
    for name in carried.keys() - tracked:
        files.remove(context.repo.path(name))


def _unstash(context: GitContext, writer: Writer) -> None:
    carried, removals = _load(context, _CARRIED), _load(context, _REMOVALS)
    merged: dict[str, bytes | None] = {}
    if not carried:
        return
    from tierkeep.memory.merge import file_merge

    resolve_conflicts(context, writer)
    private = per_clone.ignored_files(context.repo, context.memory_root)
    for name, versions in carried.items():
        base, local = (None if text is None else text.encode("latin-1") for text in versions)
        if _is_plain_file(context, name):
            found = files.read(context.repo.path(name))
            if name in private and base is None and local and found and found != local:
                merged[name] = per_clone.combine(context.repo, name, local, found)
            else:
                merged[name] = file_merge.merge(name, base, local, found, removals.get(name, ()))
        elif local is not None:
            kept = context.repo.state_path("undelivered", digest(local))
            files.write(kept, local)
            context.notes.append(
                f"{one_line(name)} is a link or a folder here, so its uncommitted memory is kept "
                f"in {kept}. Tell the person."
            )
    _write(context, writer, "carry", merged)
    _store(context, _CARRIED, {})


def recover_interrupted(context: GitContext) -> None:
    """Merge back the memory that a killed call left in the stash."""
    if os.path.exists(context.repo.state_path(_CARRIED)):
        with context.write_lock() as writer:
            _unstash(context, writer)


@contextmanager
def stashed_memory(context: GitContext, writer: Writer, *, enabled: bool = True) -> Iterator[None]:
    """Keep uncommitted memory in the stash while the block runs."""
    if not enabled:
        yield
        return
    try:
        _stash(context, context)
        yield
    finally:
        _unstash(context, writer)


@contextmanager
def moving_memory(source: GitContext, target: GitContext) -> Iterator[None]:
    """Merge one worktree's uncommitted memory into another's, unless the block fails."""
    with target.write_lock() as writer:
        removals = _load(target, _REMOVALS)
        try:
            with source.write_lock():
                _stash(source, target)
            yield
        except Exception:
            _store(source, _CARRIED, _load(target, _CARRIED))
            _store(target, _CARRIED, {})
            _store(target, _REMOVALS, removals)
            recover_interrupted(source)
            raise
        _unstash(target, writer)
