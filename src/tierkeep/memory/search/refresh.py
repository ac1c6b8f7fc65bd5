"""Finding the folders and files that have changed since they were indexed."""

from __future__ import annotations

import os
import time

from tierkeep.memory import file_names, tiers
from tierkeep.memory.search import sources
from tierkeep.workspace.baseline import AcceptedFiles

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from sqlite3 import Connection

    from tierkeep.memory.store import AgentMemory

# Tools and git replace a record file, which shows in its folder. Only an edit in place does not,
# so past this many files each search looks at a share of them.
RECORD_FILES_CHECKED = 500
# To index a file takes about as long as so many more bytes of it would.
_BYTES_A_FILE = 1000
_GONE, _UNSETTLED = 0, 1  # the index `unsettled` names the second
_ALWAYS_CHECKED = (sources.FOLDER, *[tier for tier in sources.TIERS if tier not in sources.RECORDS])
_KNOWN = "SELECT path, signature FROM paths WHERE"


def _signature(path: str, folder: int | None = None) -> int:
    try:
        s = os.stat(path, dir_fd=folder)
    except OSError:
        return _GONE
    return hash((s.st_ctime_ns, s.st_mtime_ns, s.st_ino, s.st_size))


def _settled_signature(path: str) -> int:
    """A second change within one tick of the disk's clock would leave the signature as it is."""
    signature = _signature(path)
    try:
        changed = os.stat(path).st_mtime_ns
    except OSError:
        return signature
    tick = 2 if changed % 10**9 == 0 else 0.02
    return _UNSETTLED if abs(time.time() - changed / 1e9) < tick else signature


def _changed(root: str, known: Iterable[tuple[str, int]]) -> list[str]:
    """Most of a search's time goes here. From an open folder, each path is a shorter walk."""
    if os.stat not in os.supports_dir_fd or not os.path.isdir(root):
        return [path for path, was in known if _signature(f"{root}/{path}") != was]
    folder = os.open(root, os.O_RDONLY)
    try:
        return [path for path, was in known if _signature(path or ".", folder) != was]
    finally:
        os.close(folder)


class Refresh:
    """With `most_bytes`, each check stops after so much, and leaves the rest for a later one."""

    def __init__(self, db: Connection, memory: AgentMemory, most_bytes: int | None = None) -> None:
        self.db = db
        self.memory = memory
        self.root = memory.repo.path(memory.policy.memory_root)
        self.most_bytes = most_bytes
        self.is_behind = False
        self._seen: set[str] = set()
        self._accepted: AcceptedFiles | None = None
        self._bytes = 0

    def everything(self) -> None:
        known = self.db.execute(f"{_KNOWN} place IN {_ALWAYS_CHECKED}").fetchall()
        known += self.db.execute(f"{_KNOWN} signature = {_UNSETTLED}")
        (last,) = self.db.execute("SELECT max(number) FROM paths").fetchone()
        start = int.from_bytes(os.urandom(4), "big") % (last or 1)
        # The plus has SQLite go by number, and so stop at the limit.
        some = f"{_KNOWN} +place IN {sources.RECORDS} AND number"
        known += self.db.execute(
            f"{some} > ? UNION ALL {some} <= ? LIMIT ?", (start, start, RECORD_FILES_CHECKED)
        )
        self.check(known or [("", _UNSETTLED)])

    def scope(self, name: str) -> None:
        folder = f"{file_names.SCOPES}/{name}"
        known = self.db.execute(
            f"{_KNOWN} path IN ('', ?, ?) OR parent = ?",
            (file_names.SCOPES, folder, folder),
        ).fetchall()
        self.check(known or [("", _UNSETTLED)])

    def check(self, known: Iterable[tuple[str, int]]) -> bool:
        """Index again those of some paths that have changed, and say whether any had."""
        changed = self.changed(known)
        self._seen.clear()
        self._accepted = None
        self._bytes = 0
        with self.db:
            for path in changed:
                self._visit(path)
        return bool(changed)

    def changed(self, known: Iterable[tuple[str, int]]) -> list[str]:
        return _changed(self.root, known)

    def _is_spent(self) -> bool:
        return self.most_bytes is not None and self._bytes >= self.most_bytes

    def _visit(self, path: str) -> None:
        if path in self._seen:
            return
        if self._is_spent():
            self.is_behind = True
            return
        from tierkeep.memory.search import indexer

        self._seen.add(path)
        whole = f"{self.root}/{path}"
        if path and not os.path.lexists(whole):
            indexer.forget(self.db, path)
            return
        place = sources.place_of(path) or sources.FOLDER
        # Taken before the reading, so that a change during it is seen the next time.
        signature = _settled_signature(whole)
        if place == sources.FOLDER:
            problem = self._look_in(path)
            indexer.note(
                self.db, path, place, _UNSETTLED if self._is_spent() else signature, problem
            )
        else:
            held = self._if_held(path) if place == tiers.CORE.name else None
            # Accepting a change leaves the file as it is, so a held file is read at every search.
            signature = _UNSETTLED if held else signature
            size = indexer.read(self.db, self.memory, path, place, signature, held)
            self._bytes += _BYTES_A_FILE + size

    def _if_held(self, path: str) -> AcceptedFiles | None:
        policy = self.memory.policy
        name = f"{policy.memory_root}/{path}"
        self._accepted = self._accepted or AcceptedFiles(self.memory.repo)
        return self._accepted if self._accepted.is_held(name) and policy.rule_for(name) else None

    def _look_in(self, folder: str) -> str | None:
        """Returns why the folder cannot be listed, if so."""
        from tierkeep.memory.search import indexer

        names, problem = indexer.listing(self.memory, folder)
        present = {path for n in names if sources.place_of(path := f"{folder}/{n}".lstrip("/"))}
        known = dict(self.db.execute(f"{_KNOWN} parent = ?", [folder]))
        for path in known.keys() - present:
            indexer.forget(self.db, path)
        for path in sorted(present):
            if known.get(path) != _signature(f"{self.root}/{path}"):
                self._visit(path)
        return problem
