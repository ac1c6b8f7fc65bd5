"""Finding the folders and files that have changed since they were indexed."""

from __future__ import annotations

import os
import time

from tierkeep.memory import file_names, tiers
from tierkeep.memory.search import paths, tokenizer
from tierkeep.memory.search.index import FILTERS, POSITION_BITS, facet
from tierkeep.workspace import jsontext
from tierkeep.workspace.baseline import AcceptedFiles
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from sqlite3 import Connection

    from tierkeep.memory.search.items import Item
    from tierkeep.memory.store import AgentMemory
    from tierkeep.workspace.baseline import AcceptedFiles

# Tools and git replace a record file, which shows in its folder. Only an edit in place does not,
# so past this many files each search looks at a share of them.
RECORD_FILES_CHECKED = 500
# To index a file takes about as long as so many more bytes of it would.
_BYTES_A_FILE = 1000
_GONE, _UNSETTLED = 0, 1  # the index `unsettled` names the second
_ALWAYS_CHECKED = (paths.FOLDER, *[tier for tier in paths.TIERS if tier not in paths.RECORDS])
_KNOWN = "SELECT path, signature FROM paths WHERE"
_ABOUT = ("id", "entry", "role", "stage", "subtask", "section", "tags", "workflow", "cites")


def _list_folder(memory: AgentMemory, folder: str) -> tuple[list[str], str | None]:
    """A folder's names, and why there are none if it cannot be read."""
    path = f"{memory.policy.memory_root}/{folder}".rstrip("/")
    try:
        names = os.listdir(memory.resolve(path))
    except (FileNotFoundError, NotADirectoryError):
        return [], None
    except OSError as error:
        return [], f"{path} cannot be read: {error.strerror}."
    except Refusal as refusal:
        return [], str(refusal)
    # SQLite cannot hold a name that is not Unicode.
    kept = [name for name in names if name.encode("utf-8", "replace").decode() == name]
    return kept, None if kept == names else f"{path} holds a name that is not valid Unicode."


def _upsert_path(db: Connection, path: str, place: str, signature: int, problem: str | None) -> int:
    """Returns the path's number."""
    db.execute(
        "INSERT INTO paths (path, parent, place, signature, problem) VALUES (?, ?, ?, ?, ?) "
        "ON CONFLICT (path) DO UPDATE SET signature = excluded.signature, "
        "problem = excluded.problem",
        (path, path.rpartition("/")[0] if path else None, place, signature, problem),
    )
    return int(db.execute("SELECT number FROM paths WHERE path = ?", [path]).fetchone()[0])


def _span(number: int) -> tuple[int, int]:
    return number << POSITION_BITS, ((number + 1) << POSITION_BITS) - 1


def _drop(db: Connection, first: int, last: int) -> None:
    db.execute("DELETE FROM words WHERE rowid BETWEEN ? AND ?", (first, last))
    db.execute("DELETE FROM items WHERE row BETWEEN ? AND ?", (first, last))


def _remove_path(db: Connection, path: str) -> None:
    """A file, or a folder with all that is below it."""
    below = "SELECT number FROM paths WHERE path = ? OR (path > ? AND path < ?)"
    for (number,) in db.execute(below, (path, f"{path}/", f"{path}0")).fetchall():
        _drop(db, *_span(number))
        db.execute("DELETE FROM paths WHERE number = ?", [number])


def _tokens(item: Item) -> str:
    about = [item[key] for key in _ABOUT if key in item]
    about += [tokenizer.date(item.get("at", "")[:10]), item.get("scope") or item.get("agent", "")]
    if item.get("kind") in ("decision", "proposal", "summary", "brief"):
        about.append(item["kind"])
    facets = [facet(name, item[name]) for name in FILTERS if name in item]
    body, role = (
        tokenizer.indexed(item["text"]),
        tokenizer.indexed(item.get("role", ""), tokenizer.ROLE),
    )
    return " ".join([body, tokenizer.indexed(" ".join(about), tokenizer.ABOUT), role, *facets])


def _index_file(
    db: Connection,
    memory: AgentMemory,
    path: str,
    tier: str,
    signature: int,
    held: AcceptedFiles | None,
) -> int:
    """Returns the number of bytes read. With `held`, the last accepted copy is indexed."""
    from tierkeep.memory.search import items

    shown, data, found, problem = f"{memory.policy.memory_root}/{path}", b"", [], None
    try:
        data = (held.copy_of(shown) if held else memory.read_file(shown, items.MAX_BYTES)) or b""
        found = items.parse_file(path, tier, data)
    except Refusal as refusal:
        problem = str(refusal)
    except ValueError as error:
        problem = f"{shown} cannot be read: {error}."
    _replace(db, _upsert_path(db, path, tier, signature, problem), found)
    return len(data)


def _replace(db: Connection, number: int, found: list[Item]) -> None:
    """Most changes add to the end of a file, so the items before the first difference stay."""
    first, last = _span(number)
    texts = [jsontext.dumps(item) for item in found]
    held = db.execute(
        "SELECT item FROM items WHERE row BETWEEN ? AND ? ORDER BY row", (first, last)
    )
    old = [text for (text,) in held]
    same = 0
    while same < min(len(old), len(texts)) and old[same] == texts[same]:
        same += 1
    if same < len(old):
        _drop(db, first + same, last)
    new = list(enumerate(found[same:], first + same))
    db.executemany(
        "INSERT INTO items VALUES (?, ?, ?, ?, ?)",
        [
            (row, item["id"], item.get("at", "")[:10], item.get("supersedes"), texts[row - first])
            for row, item in new
        ],
    )
    db.executemany(
        "INSERT INTO words (rowid, tokens) VALUES (?, ?)",
        [(row, _tokens(item)) for row, item in new],
    )
    db.execute("UPDATE paths SET items = ? WHERE number = ?", (len(found), number))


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
        some = f"{_KNOWN} +place IN {paths.RECORDS} AND number"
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

        self._seen.add(path)
        whole = f"{self.root}/{path}"
        if path and not os.path.lexists(whole):
            _remove_path(self.db, path)
            return
        place = paths.place_of(path) or paths.FOLDER
        # Taken before the reading, so that a change during it is seen the next time.
        signature = _settled_signature(whole)
        if place == paths.FOLDER:
            problem = self._look_in(path)
            _upsert_path(
                self.db, path, place, _UNSETTLED if self._is_spent() else signature, problem
            )
        else:
            held = self._if_held(path) if place == tiers.CORE.name else None
            # Accepting a change leaves the file as it is, so a held file is read at every search.
            signature = _UNSETTLED if held else signature
            size = _index_file(self.db, self.memory, path, place, signature, held)
            self._bytes += _BYTES_A_FILE + size

    def _if_held(self, path: str) -> AcceptedFiles | None:
        policy = self.memory.policy
        name = f"{policy.memory_root}/{path}"
        self._accepted = self._accepted or AcceptedFiles(self.memory.repo)
        return self._accepted if self._accepted.is_held(name) and policy.rule_for(name) else None

    def _look_in(self, folder: str) -> str | None:
        """Returns why the folder cannot be listed, if so."""

        names, problem = _list_folder(self.memory, folder)
        present = {path for n in names if paths.place_of(path := f"{folder}/{n}".lstrip("/"))}
        known = dict(self.db.execute(f"{_KNOWN} parent = ?", [folder]))
        for path in known.keys() - present:
            _remove_path(self.db, path)
        for path in sorted(present):
            if known.get(path) != _signature(f"{self.root}/{path}"):
                self._visit(path)
        return problem
