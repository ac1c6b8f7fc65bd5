"""Fills local memory from the tiers that git tracked until `tierkeep init --local-memory`.

Each clone does this once. It also takes in what only that clone has: saves on its unmerged
branches, in its other worktrees and in its newest stash.
"""

from __future__ import annotations

import os
from collections.abc import Iterator

from tierkeep.memory.local import views
from tierkeep.memory.merge import file_merge
from tierkeep.memory.store import AgentMemory
from tierkeep.workspace import files, git_objects
from tierkeep.workspace.journal import FileWrite, Writer
from tierkeep.workspace.repo import Repo, work_trees

MAX_BRANCHES = 50


def last_tracking_commit(repo: Repo, root: str) -> tuple[str, str]:
    """Return the last commit that tracked the tiers, and the migration after it if there is one."""
    tiers = f":(glob){root}/*/long-term.md"
    if git_objects.text(repo, "diff", "--cached", "--name-only", "--diff-filter=D", "--", tiers):
        return "HEAD", ""
    options = ("-1", "--first-parent", "-m", "-s", "--no-renames", "--diff-filter=D", "--format=%H")
    migration = git_objects.text(repo, "log", *options, "HEAD", "--", tiers)
    return (f"{migration}^", migration) if migration else ("", "")


def _read(repo: Repo, commit: str, paths: list[str]) -> dict[str, bytes | None]:
    found = git_objects.read(repo, [f"{commit}:{path}" for path in paths] if commit else [])
    return dict(zip(paths, found, strict=False))


def _uncommitted(repo: Repo, paths: list[str]) -> Iterator[tuple[str, bytes, bytes]]:
    """Yield each tracked file that was changed and not committed, before and after."""
    sources = [(_read(repo, "refs/stash^", paths), _read(repo, "refs/stash", paths))]
    for root in work_trees(repo).values():
        if os.path.exists(os.path.join(root, ".git")):
            other = Repo(root)
            on_disk = {path: files.read(other.path(path)) for path in paths}
            sources.append((_read(other, "HEAD", paths), on_disk))
    for before, after in sources:
        for path in paths:
            if (old := before[path]) and (new := after[path]) and old != new:
                yield path, old, new


def _on_branches(repo: Repo, commit: str, paths: list[str]) -> Iterator[tuple[str, bytes, bytes]]:
    """Yield each file that an unmerged local branch has changed, before and after."""
    options = (f"--count={MAX_BRANCHES}", "--sort=-committerdate", "--format=%(objectname)")
    tips = git_objects.text(repo, "for-each-ref", *options, f"--no-merged={commit}", "refs/heads")
    for tip in tips.split():
        before = _read(repo, git_objects.text(repo, "merge-base", commit, tip), paths)
        for path, new in _read(repo, tip, paths).items():
            if new and new != before.get(path):
                yield path, before.get(path) or b"", new


def add_saved(
    memory: AgentMemory, writer: Writer, path: str, old: bytes, new: bytes, now: float
) -> None:
    """Add to local memory the entries that were saved to a tracked tier between two versions."""
    before = memory.read_file(path)
    if (after := views.with_additions(memory, path, before or b"", old, new)) != (before or b""):
        writer.commit("carry", memory.locate([FileWrite(path, before, after)]), now)


def _own_copy(memory: AgentMemory, path: str) -> bytes | None:
    """A file that `per_clone` kept out of git, or its backup if git has deleted it."""
    backup = memory.repo.state_path("per-clone", *memory.policy.below_root(path))
    file = memory.repo.path(path)
    return (files.read(file) if os.path.isfile(file) else None) or files.read(backup)


def planned(memories: list[AgentMemory], commit: str) -> list[FileWrite]:
    """Return the writes that give local memory the files that it lacks."""
    owners = {path: memory for memory in memories[::-1] for path in views.paths(memory)}
    paths = [path for path, memory in owners.items() if not memory.exists(path)]
    repo = memories[0].repo
    committed = _read(repo, commit, paths)
    found = {path: committed.get(path) or _own_copy(owners[path], path) for path in paths}
    for path, old, new in _uncommitted(repo, paths):
        found[path] = file_merge.merge(path, old, new, found[path])
    for path, old, new in _on_branches(repo, commit, paths) if commit else ():
        found[path] = views.with_additions(owners[path], path, found[path] or b"", old, new)
    writes = [FileWrite(path, None, data) for path, data in found.items() if data]
    return memories[0].locate(writes)


def fill(memories: list[AgentMemory], writer: Writer, commit: str, now: float) -> None:
    if writes := planned(memories, commit):
        writer.commit("carry", writes, now)
    for write in writes:  # What the views hold now is in local memory, and so is no edit.
        view = views.View(memories[0], write.path)
        if commit == "HEAD":
            view.set_base(view.data)
