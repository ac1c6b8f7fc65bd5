"""Keeps the search index up to date, by indexing the files and folders that have changed."""

from __future__ import annotations

import os
import time

from tierkeep.memory import file_names, tiers
from tierkeep.memory.search import other_sources, paths
from tierkeep.memory.store import LOCAL_FOLDER
from tierkeep.workspace import files
from tierkeep.workspace.baseline import AcceptedFiles
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from sqlite3 import Connection

    from tierkeep.memory.store import AgentMemory


# Tools and git replace a record file, which changes its folder's signature. Only an edit in place
# does not, so each search also checks a random sample of this many record files.
RECORD_FILES_CHECKED = 500
# The fixed cost of indexing a file is about that of this many bytes.
_BYTES_PER_FILE = 1000
_GONE, _UNSETTLED = 0, 1  # The SQL index `unsettled` relies on this value.
_ALWAYS_CHECKED = (
    paths.FOLDER,
    *[tier for tier in paths.TIERS if tier not in (*paths.RECORDS, *paths.NOT_FILES)],
)
_SELECT_PATHS = "SELECT path, signature FROM paths WHERE"


def _list_folder(memory: AgentMemory, folder: str) -> tuple[list[str], str | None]:
    """Return the names in a folder, and a message if some or all cannot be read."""
    path = f"{memory.policy.memory_root}/{folder}".rstrip("/")
    try:
        names = memory.list_folder(path)
        if memory.policy.local_memory:
            names += files.list_dir(memory.repo.local_path(f"{LOCAL_FOLDER}/{folder}"))
    except OSError as error:
        return [], f"{path} cannot be read: {error.strerror}."
    except Refusal as refusal:
        return [], str(refusal)
    # SQLite cannot hold a name that is not Unicode.
    kept = [name for name in names if name.encode("utf-8", "replace").decode() == name]
    return kept, None if kept == names else f"{path} holds a name that is not valid Unicode."


def _index_file(
    db: Connection,
    memory: AgentMemory,
    path: str,
    tier: str,
    signature: int,
    held: AcceptedFiles | None,
) -> int:
    """Index a file, or with `held` its last accepted copy. Return the number of bytes read."""
    from tierkeep.memory.search import items, rows  # Most searches parse no file.

    repo_path, data, found, problem = f"{memory.policy.memory_root}/{path}", b"", [], None
    try:
        data = (
            held.copy_of(repo_path) if held else memory.read_file(repo_path, items.MAX_BYTES)
        ) or b""
        found = items.parse_file(path, tier, data)
    except Refusal as refusal:
        problem = str(refusal)
    except ValueError as error:
        problem = f"{repo_path} cannot be read: {error}."
    rows.replace_items(db, rows.upsert_path(db, path, tier, signature, problem), found)
    return len(data)


def _signature(path: str, folder: int | None = None) -> int:
    try:
        s = os.stat(path, dir_fd=folder)
    except OSError:
        return _GONE
    return hash((s.st_ctime_ns, s.st_mtime_ns, s.st_ino, s.st_size))


def _is_unsettled(path: str) -> bool:
    """Distrust a file changed within this clock tick: another change would not be noticed."""
    try:
        changed = os.stat(path).st_mtime_ns
    except OSError:
        return False
    return abs(time.time() - changed / 1e9) < (2 if changed % 10**9 == 0 else 0.02)


def _signatures(root: str, names: list[str]) -> list[int]:
    """Most of a search's time is spent here. Paths resolve faster from an open folder."""
    if os.stat not in os.supports_dir_fd or not os.path.isdir(root):
        return [_signature(f"{root}/{name}") for name in names]
    folder = os.open(root, os.O_RDONLY)
    try:
        return [_signature(name or ".", folder) for name in names]
    finally:
        os.close(folder)


class Indexer:
    """With `max_bytes`, each update stops after about that many, and sets `is_behind`."""

    def __init__(self, db: Connection, memory: AgentMemory, max_bytes: int | None = None) -> None:
        self.db = db
        self.memory = memory
        # A path below the memory root may lie in the work tree, in local memory, or in both.
        self._roots = [memory.repo.path(memory.policy.memory_root)]
        if memory.policy.local_memory:
            self._roots.append(memory.repo.local_path(LOCAL_FOLDER))
        self.max_bytes = max_bytes
        self.is_behind = False
        self._seen: set[str] = set()
        self._accepted: AcceptedFiles | None = None
        self._bytes = 0

    def update_all(self) -> None:
        known = self.db.execute(f"{_SELECT_PATHS} place IN {_ALWAYS_CHECKED}").fetchall()
        known += self.db.execute(f"{_SELECT_PATHS} signature = {_UNSETTLED}")
        (last,) = self.db.execute("SELECT max(number) FROM paths").fetchone()
        start = int.from_bytes(os.urandom(4), "big") % (last or 1)
        # The unary plus makes SQLite scan by number, so that it stops at the limit.
        some = f"{_SELECT_PATHS} +place IN {paths.RECORDS} AND number"
        known += self.db.execute(
            f"{some} > ? UNION ALL {some} <= ? LIMIT ?", (start, start, RECORD_FILES_CHECKED)
        )
        self.update({"": _UNSETTLED, **dict(known)}.items())
        other_sources.store_notes(self.db, other_sources.changed_notes(self.db, self.memory))
        other_sources.update_sessions(self.db, self.memory)
        other_sources.update_commits(self.db, self.memory)

    def update_scope(self, name: str) -> None:
        folder = f"{file_names.SCOPES}/{name}"
        query = f"{_SELECT_PATHS} path IN ('', ?, ?) OR parent = ?"
        known = self.db.execute(query, (file_names.SCOPES, folder, folder)).fetchall()
        self.update({"": _UNSETTLED, **dict(known)}.items())

    def update_entries(self) -> None:
        """Index only what an agent's entries may be in: its tiers, archive and notes, and the
        shared files. If more than `max_bytes` of that has changed, do nothing and set `is_behind`.
        """
        agent = self.memory.agent
        archive = f"{agent}/{file_names.ARCHIVE}"
        names = [file_names.PROJECT, file_names.USER, archive]
        names += [f"{agent}/{tier.file}" for tier in tiers.TIERS.values()]
        query = f"{_SELECT_PATHS} path IN ({', '.join('?' * len(names))}) OR parent = ?"
        stored = dict(self.db.execute(query, [*names, archive]))
        listed = [f"{archive}/{name}" for name in _list_folder(self.memory, archive)[0]]
        known = dict.fromkeys([*names, *filter(paths.classify, listed)], _GONE) | stored
        changed, notes = (
            self.changed(known.items()),
            other_sources.changed_notes(self.db, self.memory),
        )
        sizes = [files.signature(f"{root}/{path}")[3:] for root in self._roots for path in changed]
        backlog = sum(map(sum, sizes)) + sum([len(note.text) for note in notes.values() if note])
        backlog += _BYTES_PER_FILE * (len(changed) + len(notes))
        if self.max_bytes is not None and backlog >= self.max_bytes:
            self.is_behind = True
        else:
            self.update([(path, known[path]) for path in changed])
            other_sources.store_notes(self.db, notes)

    def update(self, known: Iterable[tuple[str, int]]) -> bool:
        """Index those of the given paths that have changed, and return whether any had."""
        changed = self.changed(known)
        self._seen.clear()
        self._accepted = None
        self._bytes = 0
        with self.db:
            for path in changed:
                self._visit(path)
        return bool(changed)

    def changed(self, known: Iterable[tuple[str, int]]) -> list[str]:
        stored = {path: signature for path, signature in known if paths.is_file_or_folder(path)}
        current = self._signatures(list(stored))
        return [
            path
            for path, signature in zip(stored, current, strict=True)
            if signature != stored[path]
        ]

    def _signatures(self, names: list[str]) -> list[int]:
        first, *others = (_signatures(root, names) for root in self._roots)
        return [a ^ b for a, b in zip(first, others[0], strict=True)] if others else first

    def _is_over_budget(self) -> bool:
        return self.max_bytes is not None and self._bytes >= self.max_bytes

    def _visit(self, path: str) -> None:
        if path in self._seen:
            return
        if self._is_over_budget():
            self.is_behind = True
            return

        from tierkeep.memory.search import rows

        self._seen.add(path)
        full_paths = [f"{root}/{path}" for root in self._roots]
        if path and not any(map(os.path.lexists, full_paths)):
            rows.remove_path(self.db, path)
            return
        place = paths.classify(path) or paths.FOLDER
        # It is taken before reading, so that a change during the read is seen next time.
        signature = self._signatures([path])[0]
        if any(map(_is_unsettled, full_paths)):
            signature = _UNSETTLED
        if place == paths.FOLDER:
            problem = self._visit_folder(path)
            signature = _UNSETTLED if self._is_over_budget() else signature
            rows.upsert_path(self.db, path, place, signature, problem)
        else:
            held = self._accepted_if_held(path) if place == tiers.CORE.name else None
            # Accepting a change leaves the file as it is, so a held file is read at every search.
            signature = _UNSETTLED if held else signature
            size = _index_file(self.db, self.memory, path, place, signature, held)
            self._bytes += _BYTES_PER_FILE + size

    def _accepted_if_held(self, path: str) -> AcceptedFiles | None:
        policy = self.memory.policy
        name = f"{policy.memory_root}/{path}"
        self._accepted = self._accepted or AcceptedFiles(self.memory.repo)
        return self._accepted if self._accepted.is_held(name) and policy.rule_for(name) else None

    def _visit_folder(self, folder: str) -> str | None:
        """Index a folder's changed children. Return why it cannot be listed, if it cannot."""
        from tierkeep.memory.search import rows

        names, problem = _list_folder(self.memory, folder)
        present = set(filter(paths.classify, [f"{folder}/{name}".lstrip("/") for name in names]))
        known = dict(self.db.execute(f"{_SELECT_PATHS} parent = ?", [folder]))
        for path in known.keys() - present:
            rows.remove_path(self.db, path)
        for path in self.changed([(path, known.get(path, _UNSETTLED)) for path in sorted(present)]):
            self._visit(path)
        return problem
