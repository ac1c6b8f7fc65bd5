"""Putting a file's items in the index, and taking them out."""

from __future__ import annotations

import os

from tierkeep.memory.search import items, tokenizer
from tierkeep.memory.search.index import FILTERS, POSITION_BITS, facet
from tierkeep.workspace import jsontext
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sqlite3 import Connection

    from tierkeep.memory.search.items import Item
    from tierkeep.memory.store import AgentMemory
    from tierkeep.workspace.baseline import AcceptedFiles

_ABOUT = ("id", "entry", "role", "stage", "subtask", "section", "tags", "workflow", "cites")


def listing(memory: AgentMemory, folder: str) -> tuple[list[str], str | None]:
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


def note(db: Connection, path: str, place: str, signature: int, problem: str | None) -> int:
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


def forget(db: Connection, path: str) -> None:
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


def read(
    db: Connection,
    memory: AgentMemory,
    path: str,
    tier: str,
    signature: int,
    held: AcceptedFiles | None,
) -> int:
    """Returns the number of bytes read. With `held`, the last accepted copy is indexed."""
    shown, data, found, problem = f"{memory.policy.memory_root}/{path}", b"", [], None
    try:
        data = (held.copy_of(shown) if held else memory.read_file(shown, items.MAX_BYTES)) or b""
        found = items.parse_file(path, tier, data)
    except Refusal as refusal:
        problem = str(refusal)
    except ValueError as error:
        problem = f"{shown} cannot be read: {error}."
    _replace(db, note(db, path, tier, signature, problem), found)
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
