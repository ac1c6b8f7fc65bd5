"""The safety net's stored format, and the limits on how much it keeps and for how long.

A record is a folder under the git directory that all worktrees share:

    record.json   the fields of `DiscardRecord`, and the format's version as `v`
    files/        plain copies of working files, under their own paths
    staged/       staged versions of protected files, which must not go into a commit
    operation/    git's files for a merge, rebase or the like that was in progress
    state/        Tierkeep's local state for a worktree that was removed

It is written in `recording/` before a step. Afterwards it is cut down to what the step discarded
and moved to `discarded/`, or deleted if that is nothing. Refs under `refs/tierkeep/kept/` stop
git from pruning its commits.
"""

from __future__ import annotations

import os
import re
import shutil
import stat
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Literal

from tierkeep.git.client import GitClient
from tierkeep.workspace import files, formats, jsontext
from tierkeep.workspace.repo import Repo

DAYS = 30
STEP_BYTES = 512 << 20
TOTAL_BYTES = 2 << 30
RECORDING, DISCARDED = "recording", "discarded"

_REFS = "refs/tierkeep/kept"
_ID = re.compile(r"\d+-\w+")
_BLOCK_BYTES = 4096


@dataclass
class DiscardedItem:
    """One thing that a step discarded, and the commit from which it can be recovered."""

    kind: Literal["files", "staged", "commits", "stash"]
    commit: str
    what: str


@dataclass
class DiscardRecord:
    # The time in milliseconds and a random word, so that ids sort by age.
    id: str
    action: str
    # The worktree's git directory, relative to the common one.
    worktree: str
    head: str | None = None
    # Pairs of a ref and the commit that it named. Each entry of the stash is a `refs/stash`.
    refs: list[list[str]] = field(default_factory=list)
    # The index's entries that differed from HEAD, as "MODE BLOB". A staged removal has mode 0.
    staged: dict[str, str] = field(default_factory=dict)
    # Files that differed from the index, except ignored ones. Only these may go into a commit.
    changed: list[str] = field(default_factory=list)
    # Those of `changed` that were missing from the work tree.
    deleted: list[str] = field(default_factory=list)
    # Files that the step was asked to replace.
    named: list[str] = field(default_factory=list)
    # Untracked and ignored files that a checkout displaced. Each returns once its path is free.
    displaced: list[str] = field(default_factory=list)
    # Files whose content the step stores elsewhere: in a stash, or by merging memory.
    exempt: list[str] = field(default_factory=list)
    # The stash that the step made. Only git's reflog would hold it once there is a newer one.
    stash: str | None = None
    # Files that a person agreed to lose without a copy.
    given_up: list[str] = field(default_factory=list)
    # The git directory of a worktree that the step removes, relative to the common one.
    removes: str | None = None
    kept: list[DiscardedItem] = field(default_factory=list)
    size: int = 0
    # Where the record is now. This is not stored, so that a repository can be moved.
    folder: str = ""

    def path(self, part: str, name: str = "") -> str:
        return os.path.join(self.folder, part, *filter(None, name.split("/")))

    def copies(self) -> list[str]:
        return list(files_under(self.path("files")))

    def matches(self, git: GitClient, name: str) -> bool:
        """Whether a file in the work tree is the same as its copy here."""
        return git.is_file(name) and _same_content(self.path("files", name), git.repo.path(name))

    def save(self) -> None:
        os.makedirs(self.folder, mode=0o700, exist_ok=True)  # it holds secrets
        stored = asdict(self)
        del stored["folder"]
        formats.DISCARD_RECORD.write(self.path("record.json"), stored, durable=False)


def files_under(folder: str) -> Iterator[str]:
    """The files and links in a folder, at any depth. No link is followed."""
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except (FileNotFoundError, NotADirectoryError):
        return
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from (f"{entry.name}/{name}" for name in files_under(entry.path))
        elif entry.is_symlink() or entry.is_file():
            yield entry.name


def size_of(path: str) -> int:
    """Count a file as at least one disk block, so that a limit in bytes bounds their number too."""
    return max(os.lstat(path).st_size, _BLOCK_BYTES)


def _same_content(one: str, other: str) -> bool:
    try:
        first, second = os.lstat(one), os.lstat(other)
        if os.path.samestat(first, second):
            return True
        if (first.st_mode, first.st_size) != (second.st_mode, second.st_size):
            return False
        if stat.S_ISLNK(first.st_mode):
            return os.readlink(one) == os.readlink(other)
        with open(one, "rb") as left, open(other, "rb") as right:
            while chunk := left.read(1 << 20):
                if chunk != right.read(1 << 20):
                    return False
    except OSError:
        return False
    return True


def _load(folder: str) -> DiscardRecord | None:
    """Return None for a record that is damaged, or in a newer format."""
    path = os.path.join(folder, "record.json")
    if (stored := formats.DISCARD_RECORD.upgrade_or_none(jsontext.read_object(path))) is None:
        return None
    del stored[formats.DISCARD_RECORD.key]
    try:
        stored["kept"] = [DiscardedItem(**item) for item in stored["kept"]]
        return DiscardRecord(**stored, folder=folder)
    except (KeyError, TypeError):
        return None


def _ids(repo: Repo, area: str) -> list[str]:
    return list(filter(_ID.fullmatch, files.list_dir(repo.shared_state_path(area))))


def any_unfinished(repo: Repo) -> bool:
    return bool(_ids(repo, RECORDING))


def newest_first(repo: Repo, area: str = DISCARDED) -> Iterator[DiscardRecord]:
    for name in reversed(_ids(repo, area)):
        if record := _load(repo.shared_state_path(area, name)):
            yield record


def for_snapshot(repo: Repo, commit: str) -> DiscardRecord | None:
    """Return the record that holds the plain copies of a snapshot's files."""
    for record in newest_first(repo):
        if any(item.kind == "files" and item.commit == commit for item in record.kept):
            return record
    return None


def finalize(git: GitClient, record: DiscardRecord) -> None:
    """Move a record to `discarded/`, pin its commits, and delete others if space is short."""
    commits = filter(None, [*(kept.commit for kept in record.kept), record.stash])
    lines = [f"update {_REFS}/{record.id}/{n} {commit}\n" for n, commit in enumerate(commits)]
    git.run("update-ref", "--stdin", stdin="".join(lines).encode())
    record.size = sum(size_of(record.path("", name)) for name in files_under(record.folder))
    record.save()
    os.makedirs(git.repo.shared_state_path(DISCARDED), exist_ok=True)
    files.rename(record.folder, git.repo.shared_state_path(DISCARDED, record.id))
    record.folder = git.repo.shared_state_path(DISCARDED, record.id)

    # The largest go first, or one build folder would push out a month of small, precious files.
    older = [other for other in newest_first(git.repo) if other.id != record.id]
    older.sort(key=lambda other: other.size)
    total = record.size + sum(other.size for other in older)
    while older and total > TOTAL_BYTES:
        total -= older[-1].size
        _delete(git, older.pop().folder)


def _delete(git: GitClient, folder: str) -> None:
    refs = f"{_REFS}/{os.path.basename(folder)}"
    lines = git.run("for-each-ref", "--format=delete %(refname)", refs)
    if not git.try_run("update-ref", "--stdin", stdin=lines).returncode:
        shutil.rmtree(folder, ignore_errors=True)


def expire(git: GitClient, now: float) -> None:
    for area in (DISCARDED, RECORDING):
        for name in _ids(git.repo, area):
            if int(name.partition("-")[0]) / 1000 >= now - DAYS * 86400:
                break
            folder = git.repo.shared_state_path(area, name)
            stored = jsontext.read_object(os.path.join(folder, "record.json"))
            # A record without a version is damaged, and expires too.
            if not formats.DISCARD_RECORD.is_newer(stored.get(formats.DISCARD_RECORD.key, 1)):
                _delete(git, folder)
