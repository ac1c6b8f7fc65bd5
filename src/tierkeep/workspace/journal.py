"""The write lock and the journal: governed writes are atomic, recorded and completed after a crash.

A write first stages every new file under the git directory, so a full disk changes nothing. It then
logs its intent, and renames the staged files into place. Whoever takes the lock next and finds
staged files completes the write if its intent was logged, and drops them if not.

Each work tree has a journal. A clone's local memory has one more, with a lock of its own, since
every work tree writes to it. Readers see the two as one.
"""

from __future__ import annotations

import errno
import os
import time

from tierkeep.workspace import baseline, clock, files, formats, jsontext
from tierkeep.workspace.digests import digest, new_id
from tierkeep.workspace.errors import Refusal, describe_os_error
from tierkeep.workspace.locks import Lock, write_lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tierkeep.workspace.repo import Repo

# The log is rotated at this size. One older log is kept, with the blobs that the two name.
ROTATE_AT = 1 << 20
_LOGS = ("log.1.jsonl", "log.jsonl")


class FileWrite:
    """New bytes for a path relative to the root. `before` is what was read under the lock.

    If `local` is set, the file is not in the work tree. It has that name under `Repo.local_path`.
    """

    def __init__(self, path: str, before: bytes | None, after: bytes, local: str = "") -> None:
        self.path = path
        self.before = before
        self.after = after
        self.local = local


class FileRemoval(FileWrite):
    """A change that leaves no file."""

    def __init__(self, path: str, before: bytes | None, local: str = "") -> None:
        super().__init__(path, before, b"", local)


def location(repo: Repo, path: str, local: str | None) -> str:
    """Where the file of a write is on disk."""
    return repo.local_path(local) if local else repo.path(path)


def _folders(repo: Repo) -> tuple[str, str]:
    """The work tree's journal, and that of local memory."""
    return repo.state_path("journal"), repo.local_path("journal")


def _append(folder: str, line: dict[str, object], *, durable: bool) -> None:
    flags = os.O_RDWR | os.O_CREAT | os.O_APPEND
    descriptor = files.open_making_folders(os.path.join(folder, _LOGS[-1]), flags)
    with open(descriptor, "r+b") as log:
        torn = False
        if log.seek(0, os.SEEK_END):
            log.seek(-1, os.SEEK_END)
            torn = log.read(1) != b"\n"
        log.write((b"\n" if torn else b"") + jsontext.dumps(line).encode() + b"\n")
        log.flush()
        if durable:
            os.fsync(descriptor)


def _line(kind: str, now: float, facts: dict[str, object]) -> dict[str, object]:
    # `at` has only seconds, so `order` is what interleaves the lines of the two journals.
    line = {"id": new_id(), "at": clock.stamp(now), "kind": kind, **facts}
    return formats.JOURNAL_LINE.with_version({**line, "order": time.time_ns() // 1000})


def log_event(repo: Repo, kind: str, now: float, **facts: object) -> None:
    """Record something that changed no file. This does not wait for a writer."""
    folder = _folders(repo)[0]
    _append(folder, _line(kind, now, facts), durable=False)
    if os.path.getsize(os.path.join(folder, _LOGS[-1])) > 2 * ROTATE_AT:
        try:
            with Writer(repo, wait=0):
                _rotate_if_full(folder)
        except Refusal:
            pass  # The writer that holds the lock will rotate it.


def _rotate_if_full(folder: str) -> None:
    older, log = (os.path.join(folder, name) for name in _LOGS)
    if not os.path.exists(log) or os.path.getsize(log) <= ROTATE_AT:
        return
    files.rename(log, older)
    wanted = set((files.read(older) or b"").split(b'"'))
    for name in files.list_dir(os.path.join(folder, "blobs")):
        if name.encode() not in wanted:
            files.remove(os.path.join(folder, "blobs", name))


def _raw_lines(folder: str) -> list[bytes]:
    logs = [files.read(os.path.join(folder, name)) or b"" for name in _LOGS]
    return [raw for log in logs for raw in log.splitlines()]


def raw_lines(repo: Repo) -> list[bytes]:
    return [raw for folder in _folders(repo) for raw in _raw_lines(folder)]


def parse(raw: bytes) -> dict[str, Any]:
    """Empty for a line that a crash tore."""
    try:
        line = jsontext.loads(raw.decode())
    except ValueError:
        return {}
    return line if isinstance(line, dict) else {}


def _is_foreign(repo: Repo, line: dict[str, Any], file: dict[str, Any]) -> bool:
    """Whether a file of a write to local memory lies in another work tree."""
    return "local" not in file and line.get("worktree", repo.worktree) != repo.worktree


def lines(repo: Repo) -> list[dict[str, Any]]:
    """The journal, oldest first, without torn lines and the writes to other work trees."""
    from heapq import merge

    own, local = (filter(None, map(parse, _raw_lines(folder))) for folder in _folders(repo))
    return [
        line
        for line in merge(own, local, key=lambda line: line.get("order", 0))
        if not any(_is_foreign(repo, line, file) for file in line.get("files", ()))
    ]


def _store_blob(folder: str, data: bytes) -> str:
    import zlib

    name = digest(data)
    path = os.path.join(folder, "blobs", name)
    if not os.path.exists(path):
        files.write(path, zlib.compress(data), durable=False)
    return name


def store_blob(repo: Repo, data: bytes) -> str:
    return _store_blob(_folders(repo)[0], data)


def read_blob(repo: Repo, name: str) -> bytes | None:
    import zlib

    own, local = (os.path.join(folder, "blobs", name) for folder in _folders(repo))
    packed = files.read(own) or files.read(local)
    try:
        return None if packed is None else zlib.decompress(packed)
    except zlib.error:
        return None


def _describe(folder: str, change: FileWrite) -> dict[str, object]:
    """Store a change's versions as blobs, and return its entry in the journal's line."""
    before, after = change.before, change.after
    entry: dict[str, object] = {"path": change.path}
    if change.local:
        entry["local"] = change.local
    is_log = change.path.endswith(".log") or after.startswith(b"<!-- tk-record")
    if is_log and before and after.startswith(before):  # Only what was added is kept.
        added = _store_blob(folder, after[len(before) :])
        return {**entry, "before": digest(before), "appended": added}
    entry["before"] = None if before is None else _store_blob(folder, before)
    entry["after"] = None if isinstance(change, FileRemoval) else _store_blob(folder, after)
    return entry


def _drop_staged(folder: str) -> None:
    """The first file goes last, since its absence says that the write has begun."""
    for name in reversed(files.list_dir(os.path.join(folder, "staged"))):
        files.remove(os.path.join(folder, "staged", name))


def recover(repo: Repo) -> None:
    """Complete a write that a crash cut short, so that a reader sees all of it or none."""
    own, local = (files.list_dir(os.path.join(folder, "staged")) for folder in _folders(repo))
    if own or local:
        try:
            with Writer(repo, wait=2, local=bool(local)):
                pass
        except (Refusal, OSError):
            pass  # Every file is whole meanwhile, and the next write reports the cause.


class Writer:
    """`with Writer(repo) as writer`: holds the work tree's write lock.

    With `local` it then takes the lock of the clone's local memory too, and may write to that.
    """

    def __init__(self, repo: Repo, wait: float = 60, *, local: bool = False) -> None:
        self.repo = repo
        self._wait = wait
        self._wants_local = local
        self._folders: list[str] = []
        self._held: list[Lock] = []

    def __enter__(self) -> Writer:
        try:
            self._take(write_lock(self.repo, self._wait))
            if self._wants_local:
                self.include_local_memory()
        except BaseException:
            self._release()
            raise
        return self

    def include_local_memory(self) -> None:
        if len(self._held) == 1:
            self._take(Lock(self.repo.local_path("write.lock"), self._wait))

    def _take(self, lock: Lock) -> None:
        lock.__enter__()
        self._held.append(lock)
        self._folders = list(_folders(self.repo)[: len(self._held)])
        self._finish_last_write(self._folders[-1])

    def __exit__(self, *error: object) -> None:
        self._release()

    def _release(self) -> None:
        while self._held:
            self._held.pop().__exit__()

    def commit(self, kind: str, changes: list[FileWrite], now: float, **facts: object) -> None:
        """Make all of the changes or none."""
        # The work tree's files go first. Until they are placed, another work tree that finds this
        # write unfinished can drop it, and afterwards it can complete it.
        changes = sorted(changes, key=lambda c: (bool(c.local), isinstance(c, FileRemoval)))
        if any(change.local for change in changes):
            folder, facts = self._folders[1], {**facts, "worktree": self.repo.worktree}
        else:
            folder, facts = self._folders[0], {**facts, "head": self.repo.head()}
        line = _line(kind, now, facts)
        staged = [os.path.join(folder, "staged", f"{line['id']}.{n}") for n in range(len(changes))]
        try:
            for change, path in zip(changes, staged, strict=True):
                self._stage(path, change)
            line["files"] = entries = [_describe(folder, change) for change in changes]
            for change in changes:
                if files.read(location(self.repo, change.path, change.local)) != change.before:
                    raise Refusal(f"{change.path} was edited during this write. Try again.")
            _append(folder, line, durable=True)
        except BaseException as error:
            _drop_staged(folder)
            if isinstance(error, OSError):
                raise Refusal(f"Nothing was written. {describe_os_error(error)}") from error
            raise
        try:
            for entry, path in zip(entries, staged, strict=True):
                self._place(path, entry)
        except OSError as error:
            raise Refusal(
                f"The write was cut short. {describe_os_error(error)}. It is kept in the journal, "
                "and the next call completes it once that is fixed, so do not repeat it."
            ) from error
        _rotate_if_full(folder)

    def record(self, kind: str, changes: list[FileWrite], now: float, **facts: object) -> None:
        """Journal changes that were made in another way, under this lock."""
        folder = self._folders[0]
        entries = [_describe(folder, change) for change in changes]
        _append(folder, _line(kind, now, {**facts, "files": entries}), durable=True)

    def _stage(self, staged: str, change: FileWrite) -> None:
        target = os.path.realpath(location(self.repo, change.path, change.local))
        folder = os.path.dirname(target)
        os.makedirs(folder, exist_ok=True)
        if not os.access(folder, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), folder)
        files.write_new(staged, change.after, like=target)

    def _location(self, entry: dict[str, Any]) -> str:
        return location(self.repo, entry["path"], entry.get("local"))

    def _place(self, staged: str, entry: dict[str, Any]) -> None:
        target, removes = os.path.realpath(self._location(entry)), entry.get("after", "") is None
        if "local" not in entry:
            data = None if removes else files.read(staged)
            baseline.record_trusted_write(self.repo, entry["path"], data)
        if removes:
            files.remove(target)
            os.unlink(staged)
            return
        os.makedirs(os.path.dirname(target), exist_ok=True)
        try:
            files.rename(staged, target)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            files.write(target, files.read(staged) or b"")  # The git directory is on another disk.
            os.unlink(staged)

    def _finish_last_write(self, folder: str) -> None:
        ids = {name.partition(".")[0] for name in files.list_dir(os.path.join(folder, "staged"))}
        if not ids:
            return
        for intent in map(parse, _raw_lines(folder)):
            if intent.get("id") not in ids:
                continue
            intent = formats.JOURNAL_LINE.upgrade(intent, "An unfinished write in the journal")
            try:
                self._complete(folder, intent)
            except OSError as error:
                raise Refusal(
                    "Nothing was written: an earlier write cannot be completed. "
                    f"{describe_os_error(error)}"
                ) from error
        _drop_staged(folder)

    def _complete(self, folder: str, intent: dict[str, Any]) -> None:
        """A file that somebody edited since stays theirs. Ours remains among the blobs."""
        stem = os.path.join(folder, "staged", intent["id"])
        planned = {f"{stem}.{number}": entry for number, entry in enumerate(intent["files"])}
        due = [
            staged
            for staged, entry in planned.items()
            if not _is_foreign(self.repo, intent, entry) and self._is_as_before(entry)
        ]
        first = files.read(f"{stem}.0")
        begun = first is None or first == (self._read(intent["files"][0]) or b"")
        if begun or len(due) == len(planned):  # Otherwise the write can still be none at all.
            for staged in filter(os.path.exists, due):
                self._place(staged, planned[staged])

    def _read(self, entry: dict[str, Any]) -> bytes | None:
        path = self._location(entry)
        return files.read(path) if os.path.isfile(path) else None

    def _is_as_before(self, entry: dict[str, Any]) -> bool:
        if entry["before"] is None:
            return not os.path.exists(self._location(entry))
        current = self._read(entry)
        return current is not None and digest(current) == entry["before"]
