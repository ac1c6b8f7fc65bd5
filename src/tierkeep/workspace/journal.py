"""The write lock and the journal: governed writes are atomic, recorded and completed after a crash.

A write first stages every new file under the git directory, so a full disk changes nothing. It then
logs its intent, and renames the staged files into place. Whoever takes the lock next and finds
staged files completes the write if its intent was logged, and drops them if not.
"""

from __future__ import annotations

import errno
import os

from tierkeep.workspace import baseline, clock, files, formats, jsontext
from tierkeep.workspace.digests import digest, new_id
from tierkeep.workspace.errors import Refusal, describe_os_error
from tierkeep.workspace.locks import write_lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tierkeep.workspace.repo import Repo

# The log is rotated at this size. One older log is kept, with the blobs that the two name.
ROTATE_AT = 1 << 20
_LOGS = ("log.1.jsonl", "log.jsonl")


class FileWrite:
    """New bytes for a path relative to the root. `before` is what was read under the lock."""

    __slots__ = ("after", "before", "path")

    def __init__(self, path: str, before: bytes | None, after: bytes) -> None:
        self.path = path
        self.before = before
        self.after = after


class FileRemoval(FileWrite):
    """A change that leaves no file."""

    __slots__ = ()

    def __init__(self, path: str, before: bytes | None) -> None:
        super().__init__(path, before, b"")


def _log_path(repo: Repo) -> str:
    return repo.state_path("journal", _LOGS[-1])


def _append(repo: Repo, line: dict[str, object], *, durable: bool) -> None:
    descriptor = files.open_making_folders(_log_path(repo), os.O_RDWR | os.O_CREAT | os.O_APPEND)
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
    line = {"id": new_id(), "at": clock.stamp(now), "kind": kind, **facts}
    return formats.JOURNAL_LINE.with_version(line)


def log_event(repo: Repo, kind: str, now: float, **facts: object) -> None:
    """Record something that changed no file. This does not wait for a writer."""
    _append(repo, _line(kind, now, facts), durable=False)
    if os.path.getsize(_log_path(repo)) > 2 * ROTATE_AT:
        try:
            with Writer(repo, wait=0) as writer:
                writer.rotate_if_full()
        except Refusal:
            pass  # the writer that holds the lock will


def raw_lines(repo: Repo) -> list[bytes]:
    logs = [files.read(repo.state_path("journal", name)) or b"" for name in _LOGS]
    return [raw for log in logs for raw in log.splitlines()]


def parse(raw: bytes) -> dict[str, Any]:
    """Empty for a line that a crash tore."""
    try:
        line = jsontext.loads(raw.decode())
    except ValueError:
        return {}
    return line if isinstance(line, dict) else {}


def lines(repo: Repo) -> list[dict[str, Any]]:
    """The journal, oldest first, without any line that a crash tore."""
    return list(filter(None, map(parse, raw_lines(repo))))


def store_blob(repo: Repo, data: bytes) -> str:
    import zlib

    name = digest(data)
    path = repo.state_path("journal", "blobs", name)
    if not os.path.exists(path):
        files.write(path, zlib.compress(data), durable=False)
    return name


def read_blob(repo: Repo, name: str) -> bytes | None:
    import zlib

    packed = files.read(repo.state_path("journal", "blobs", name))
    try:
        return None if packed is None else zlib.decompress(packed)
    except zlib.error:
        return None


def recover(repo: Repo) -> None:
    """Complete a write that a crash cut short, so that a reader sees all of it or none."""
    if files.list_dir(repo.state_path("journal", "staged")):
        try:
            with Writer(repo, wait=2):
                pass
        except (Refusal, OSError):
            pass  # every file is whole meanwhile, and the next write reports the cause


class Writer:
    """`with Writer(repo) as writer`: holds the work tree's write lock."""

    __slots__ = ("_lock", "_staged", "repo")

    def __init__(self, repo: Repo, wait: float = 60) -> None:
        self.repo = repo
        self._lock = write_lock(repo, wait)
        self._staged = repo.state_path("journal", "staged")

    def __enter__(self) -> Writer:
        self._lock.__enter__()
        try:
            self._finish_last_write()
        except BaseException:
            self._lock.__exit__()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self._lock.__exit__()

    def commit(self, kind: str, changes: list[FileWrite], now: float, **facts: object) -> None:
        """Make all of the changes or none."""
        line = _line(kind, now, {**facts, "head": self.repo.head()})
        changes = sorted(changes, key=lambda change: isinstance(change, FileRemoval))
        try:
            line["files"] = [
                self._stage(f"{line['id']}.{number}", change)
                for number, change in enumerate(changes)
            ]
            for change in changes:
                if files.read(self.repo.path(change.path)) != change.before:
                    raise Refusal(f"{change.path} was edited during this write. Try again.")
            _append(self.repo, line, durable=True)
        except BaseException as error:
            self._drop_staged()
            if isinstance(error, OSError):
                raise Refusal(f"Nothing was written. {describe_os_error(error)}") from error
            raise
        try:
            for number, change in enumerate(changes):
                self._place(f"{line['id']}.{number}", change.path, isinstance(change, FileRemoval))
        except OSError as error:
            raise Refusal(
                f"The write was cut short. {describe_os_error(error)}. It is kept in the journal, "
                "and the next call completes it once that is fixed, so do not repeat it."
            ) from error
        self.rotate_if_full()

    def record(self, kind: str, changes: list[FileWrite], now: float, **facts: object) -> None:
        """Journal changes that were made in another way, under this lock."""
        kept = [self._store_change(change) for change in changes]
        _append(self.repo, _line(kind, now, {**facts, "files": kept}), durable=True)

    def rotate_if_full(self) -> None:
        log = _log_path(self.repo)
        if not os.path.exists(log) or os.path.getsize(log) <= ROTATE_AT:
            return
        older = self.repo.state_path("journal", _LOGS[0])
        files.rename(log, older)
        wanted = set((files.read(older) or b"").split(b'"'))
        for name in files.list_dir(self.repo.state_path("journal", "blobs")):
            if name.encode() not in wanted:
                files.remove(self.repo.state_path("journal", "blobs", name))

    def _stage(self, name: str, change: FileWrite) -> dict[str, object]:
        target = os.path.realpath(self.repo.path(change.path))
        folder = os.path.dirname(target)
        os.makedirs(folder, exist_ok=True)
        if not os.access(folder, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), folder)
        files.write_new(os.path.join(self._staged, name), change.after, like=target)
        return self._store_change(change)

    def _store_change(self, change: FileWrite) -> dict[str, object]:
        before = change.before
        is_log = change.path.endswith(".log") or change.after.startswith(b"<!-- tk-record")
        if is_log and before and change.after.startswith(before):  # keep only what was added
            added = store_blob(self.repo, change.after[len(before) :])
            return {"path": change.path, "before": digest(before), "appended": added}
        return {
            "path": change.path,
            "before": None if before is None else store_blob(self.repo, before),
            "after": None
            if isinstance(change, FileRemoval)
            else store_blob(self.repo, change.after),
        }

    def _place(self, name: str, path: str, removes: bool) -> None:
        staged = os.path.join(self._staged, name)
        target = os.path.realpath(self.repo.path(path))
        if removes:
            baseline.record_trusted_write(self.repo, path, None)
            files.remove(target)
            os.unlink(staged)
            return
        os.makedirs(os.path.dirname(target), exist_ok=True)
        baseline.record_trusted_write(self.repo, path, files.read(staged))
        try:
            files.rename(staged, target)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            files.write(target, files.read(staged) or b"")  # the git directory is on another disk
            os.unlink(staged)

    def _finish_last_write(self) -> None:
        staged = files.list_dir(self._staged)
        if not staged:
            return
        ids = {name.partition(".")[0] for name in staged}
        for intent in lines(self.repo):
            if intent.get("id") not in ids:
                continue
            intent = formats.JOURNAL_LINE.upgrade(intent, "An unfinished write in the journal")
            try:
                self._complete(intent, staged)
            except OSError as error:
                raise Refusal(
                    "Nothing was written: an earlier write cannot be completed. "
                    f"{describe_os_error(error)}"
                ) from error
        self._drop_staged()

    def _complete(self, intent: dict[str, Any], staged: list[str]) -> None:
        """A file that somebody edited since stays theirs. Ours remains among the blobs."""
        planned = {f"{intent['id']}.{n}": file for n, file in enumerate(intent["files"])}
        due = [name for name, file in planned.items() if self._is_as_before(file)]
        first = f"{intent['id']}.0"
        ours = files.read(os.path.join(self._staged, first))
        begun = ours is None or ours == (self._read(planned[first]) or b"")
        if begun or len(due) == len(planned):  # else the write can still be none, and not a part
            for name in due:
                if name in staged:
                    self._place(name, planned[name]["path"], planned[name].get("after", "") is None)

    def _read(self, planned: dict[str, Any]) -> bytes | None:
        path = self.repo.path(planned["path"])
        return files.read(path) if os.path.isfile(path) else None

    def _is_as_before(self, planned: dict[str, Any]) -> bool:
        if planned["before"] is None:
            return not os.path.exists(self.repo.path(planned["path"]))
        current = self._read(planned)
        return current is not None and digest(current) == planned["before"]

    def _drop_staged(self) -> None:
        """The first file goes last, since its absence says that the write has begun."""
        for name in reversed(files.list_dir(self._staged)):
            files.remove(os.path.join(self._staged, name))
