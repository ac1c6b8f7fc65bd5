"""Backups of the memory files that git ignores, so that checkouts and merges cannot lose them.

Git overwrites an ignored file when it checks out, merges or replays a commit that still tracks it,
and deletes it on the way back. So a backup follows its file only through saves and edits. A version
that came from git is merged with the backup, and never replaces it.
"""

from __future__ import annotations

import os

from tierkeep.memory import events, tiers
from tierkeep.memory.store import AgentMemory
from tierkeep.workspace import files, git_objects
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import FileWrite, Writer
from tierkeep.workspace.repo import Repo

FILES = (tiers.WORKING.file, events.FILE)
# Beside each backup, a file with this suffix has git's index entry from when file and backup last
# agreed. It is missing while git does not track the path, which is the usual case.
_ORIGIN_SUFFIX = ".origin"
# That file has this after a checkout of a branch that does not keep this memory per clone.
_ANOTHER_BRANCH = b"another branch"
_IN_PROGRESS = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


def ignored_files(repo: Repo, memory_root: str) -> list[str]:
    """Return the memory files that this work tree keeps per clone.

    This reads the ignore file and not the policy, since a merge may just have changed both.
    """
    lines = os.fsdecode(files.read(repo.path(f"{memory_root}/.gitignore")) or b"").splitlines()
    return [
        memory_root + line
        for line in lines
        if line.startswith("/") and line.count("/") == 2 and line.rpartition("/")[2] in FILES
        if not line.startswith("/*/")
    ]


def _git(repo: Repo, *arguments: str) -> bytes:
    return git_objects.output(repo, *arguments) or b""


def _last_tracked(repo: Repo, name: str) -> bytes | None:
    """The file as it was when git stopped tracking it."""
    options = ("-1", "--full-history", "--no-renames", "--diff-filter=D", "--format=%H")
    commit = _git(repo, "log", *options, "HEAD", "--", f":(literal){name}").decode().strip()
    return _git(repo, "cat-file", "blob", f"{commit}^:{name}") if commit else None


def combine(repo: Repo, name: str, own: bytes, from_git: bytes) -> bytes:
    """Return this clone's version plus what another branch added.

    Entries that this clone has removed stay out, even if an old branch still has them.
    """
    from tierkeep.memory import conflicts
    from tierkeep.memory.merge import tier_merge
    from tierkeep.workspace import text_files

    try:
        old = _last_tracked(repo, name)
    except Refusal:
        old = None  # Git timed out on a long history, so no entry is left out.
    try:
        if name.endswith(tiers.WORKING.file):
            removed = tier_merge.removed_fingerprints(tiers.WORKING, old, own, list)
            text = tier_merge.merge(tiers.WORKING, (None, own, from_git), removed, marking=False)
        else:
            ours, theirs, was = (
                conflicts.strip_markers(d).splitlines() for d in (own, from_git, old)
            )
            known = {*ours, *was}
            lines = ours + [line for line in theirs if line not in known]
            newline = text_files.newline_of(conflicts.strip_markers(own))
            text = "".join(line + newline for line in lines)
        return text_files.repair_stray_bytes(text).encode()
    except ValueError:
        return own  # One version is not text. Git still has the one that is dropped.


def _write_origin(backup_path: str, origin: bytes) -> None:
    if not origin:
        files.remove(backup_path + _ORIGIN_SUFFIX)
    elif files.read(backup_path + _ORIGIN_SUFFIX) != origin:
        files.write(backup_path + _ORIGIN_SUFFIX, origin, durable=False)


def _sync_file(memory: AgentMemory, writer: Writer, file: str, now: float) -> None:
    repo, backup_path = memory.repo, memory.repo.state_path("per-clone", memory.agent, file)
    path = memory.path(file)
    name = repo.relative(repo.path(path)) or path  # Git knows the file by its real path.
    current, backup = memory.read_file(path), files.read(backup_path)
    if current is None and backup is None:
        return
    origin = _git(repo, "ls-files", "--stage", "--", f":(literal){name}")
    wanted = backup if current is None else current
    if current is not None and backup is not None and current != backup:
        is_from_git = git_objects.has_content_of(repo, name)
        in_progress = any(os.path.exists(f"{repo.git_dir}/{marker}") for marker in _IN_PROGRESS)
        if is_from_git and in_progress and b" 0\t" in origin:
            return  # Git can neither continue nor abort if a file that it merged is changed.
        if is_from_git or origin != (files.read(backup_path + _ORIGIN_SUFFIX) or b""):
            wanted = combine(repo, name, backup, current)
    assert wanted is not None
    if wanted != current:
        writer.commit("carry", [FileWrite(path, current, wanted)], now, agent=memory.agent)
    if wanted != backup:
        files.write(backup_path, wanted, durable=False)
    _write_origin(backup_path, origin)


def sync_backups(memory: AgentMemory, now: float) -> None:
    """Update the backups, and restore whatever git has removed from the files."""
    repo = memory.repo
    # The policy survives a switch to a branch without the pack, where no memory belongs.
    has_memory = os.path.exists(repo.path(memory.path(tiers.CORE.file)))
    try:
        if has_memory and memory.agent in memory.policy.per_clone:
            with Writer(repo, wait=2) as writer:
                for file in FILES:
                    _sync_file(memory, writer, file, now)
        else:
            backup_paths = (repo.state_path("per-clone", memory.agent, file) for file in FILES)
            for backup_path in filter(os.path.exists, backup_paths):
                _write_origin(backup_path, _ANOTHER_BRANCH)
    except (OSError, Refusal):
        pass  # The next call tries again.
