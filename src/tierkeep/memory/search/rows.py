"""Writes items to the tables of the search index, and deletes them."""

from __future__ import annotations

from tierkeep.memory import eviction, file_mentions, metadata, tiers
from tierkeep.memory.search import paths, tokenizer
from tierkeep.memory.search.index import FILTERS, POSITION_BITS, SHARED, facet
from tierkeep.workspace import clock, jsontext

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sqlite3 import Connection

    from tierkeep.memory.search.items import Item

_METADATA_KEYS = ("id", "entry", "role", "stage", "subtask", "section", "tags", "workflow", "cites")
# An archived version's precedence is its time in seconds. These two are later than any.
_IN_A_NOTE, _IN_A_TIER = 1e12, 2e12
# The archive's kinds for an entry that still holds, and only had no room in its tier.
_STILL_HOLDS = (*eviction.KINDS, "imported")


def upsert_path(db: Connection, path: str, place: str, signature: int, problem: str | None) -> int:
    """Store a path's signature and problem, and return its number."""
    db.execute(
        "INSERT INTO paths (path, parent, place, signature, problem) VALUES (?, ?, ?, ?, ?) "
        "ON CONFLICT (path) DO UPDATE SET signature = excluded.signature, "
        "problem = excluded.problem",
        (
            path,
            path.rpartition("/")[0] if path[:1] not in ("", "/") else None,
            place,
            signature,
            problem,
        ),
    )
    return int(db.execute("SELECT number FROM paths WHERE path = ?", [path]).fetchone()[0])


def row_range(number: int) -> tuple[int, int]:
    return number << POSITION_BITS, ((number + 1) << POSITION_BITS) - 1


def delete_rows(db: Connection, first: int, last: int) -> None:
    db.execute("DELETE FROM words WHERE rowid BETWEEN ? AND ?", (first, last))
    for table in ("items", "versions", "file_keys"):
        db.execute(f"DELETE FROM {table} WHERE row BETWEEN ? AND ?", (first, last))


def remove_path(db: Connection, path: str) -> None:
    """Remove a file, or a folder and everything below it, from the index."""
    below = "SELECT number FROM paths WHERE path = ? OR (path > ? AND path < ?)"
    for (number,) in db.execute(below, (path, f"{path}/", f"{path}0")).fetchall():
        delete_rows(db, *row_range(number))
        db.execute("DELETE FROM paths WHERE number = ?", [number])


def _owner(item: Item) -> str:
    return SHARED if item.get("section") == tiers.FACTS else item.get("agent", SHARED)


def _is_recallable(item: Item) -> bool:
    """Whether it is recalled without being asked for, unless its entry has a later version."""
    if item["tier"] == paths.ARCHIVE:
        # An import archives what is suspect, or is not memory, without a section.
        holds = item.get("kind") in _STILL_HOLDS and (
            "section" in item or item["kind"] != "imported"
        )
    else:
        holds = item.get("kind") in ("entry", "note") and item["tier"] not in paths.RECORDS
    return holds and item.get("section") != tiers.RECENT


def _precedence(item: Item) -> float:
    """Of an entry's versions, that with the highest precedence counts."""
    if item["tier"] != paths.ARCHIVE:
        return _IN_A_NOTE if item["tier"] == paths.NOTES else _IN_A_TIER
    # Within one second, an entry can be replaced, then evicted, and then removed.
    step = 0 if item.get("kind") == "replaced" else 0.1 if _is_recallable(item) else 0.2
    return (clock.parse_stamp(item.get("archived") or item.get("at", "")) or 0) + step


def _insert_version(db: Connection, row: int, item: Item) -> None:
    is_recallable = _is_recallable(item)
    if not is_recallable and "entry" not in item:
        return
    fields = metadata.split(item.get("comment", ""))[1] or {}
    version = (_owner(item), item.get("entry", item["id"]), _precedence(item), item["tier"])
    db.execute(
        "INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?, ?)",
        (row, *version, is_recallable, "avoid" in fields),
    )
    if is_recallable:
        keys = file_mentions.keys_of_entry(item["text"], metadata.cites_of(fields))
        db.executemany("INSERT INTO file_keys VALUES (?, ?)", [(row, key) for key in keys])


def _tokens(item: Item) -> str:
    labels = [item[key] for key in _METADATA_KEYS if key in item]
    labels += [
        tokenizer.date_words(item.get("at", "")[:10]),
        item.get("scope") or item.get("agent", ""),
    ]
    if item.get("kind") in ("decision", "proposal", "summary", "brief"):
        labels.append(item["kind"])
    facets = [facet(name, item[name]) for name in FILTERS if name in item]
    if _is_recallable(item):
        facets.append(facet("owner", _owner(item)))
    body = tokenizer.index_tokens(f"{item['text']} {item.get('commands', '')}")
    role = tokenizer.index_tokens(item.get("role", ""), tokenizer.ROLE)
    return " ".join(
        [body, tokenizer.index_tokens(" ".join(labels), tokenizer.METADATA), role, *facets]
    )


def replace_items(db: Connection, number: int, found: list[Item]) -> None:
    """Replace a file's items. Most changes only append, so an unchanged prefix is kept."""
    first, last = row_range(number)

    query = "SELECT item FROM items WHERE row BETWEEN ? AND ? ORDER BY row"
    old = [text for (text,) in db.execute(query, (first, last))]
    same = 0
    while same < min(len(old), len(found)) and old[same] == jsontext.dumps(found[same]):
        same += 1
    if same < len(old):
        delete_rows(db, first + same, last)
    insert_items(db, first + same, found[same:])
    db.execute("UPDATE paths SET items = ? WHERE number = ?", (len(found), number))


def insert_items(db: Connection, first_row: int, found: list[Item]) -> None:
    new = list(enumerate(found, first_row))
    db.executemany(
        "INSERT INTO items VALUES (?, ?, ?, ?, ?)",
        [
            (row, item["id"], item.get("at", "")[:10], item.get("supersedes"), jsontext.dumps(item))
            for row, item in new
        ],
    )
    db.executemany(
        "INSERT INTO words (rowid, tokens) VALUES (?, ?)",
        [(row, _tokens(item)) for row, item in new],
    )
    for row, item in new:
        _insert_version(db, row, item)
