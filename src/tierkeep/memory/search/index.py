"""The search index: one SQLite file under the git directory, rebuilt whenever it is unusable."""

from __future__ import annotations

from tierkeep.workspace import files
from tierkeep.workspace.digests import digest
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.locks import Lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from sqlite3 import Connection
    from typing import TypeVar

    from tierkeep.memory.store import AgentMemory

    T = TypeVar("T")

# Raise it whenever the tables change, or what goes into them.
VERSION = 4
# An item's row id is its file's number and then its position, so neighbours have adjacent ids.
POSITION_BITS = 24
FILTERS = ("scope", "agent", "tier", "role", "stage", "kind")
# The owner of the entries that all agents share.
SHARED = "*"
_FACET = "\ue002"
_LOCK_SECONDS = 180
# With a smaller cache, the first indexing rewrites the same pages many times. A search uses little.
_CACHE_KIB = 64_000
_TABLES = """
CREATE TABLE paths (number INTEGER PRIMARY KEY, path TEXT UNIQUE, parent TEXT, place TEXT,
    signature INTEGER, items INTEGER DEFAULT 0, problem TEXT);
CREATE INDEX by_parent ON paths (parent);
CREATE INDEX by_place ON paths (place, path, signature);
CREATE INDEX unsettled ON paths (path) WHERE signature = 1;
CREATE INDEX with_problem ON paths (path, problem) WHERE problem IS NOT NULL;
CREATE TABLE items (row INTEGER PRIMARY KEY, id TEXT, day TEXT, supersedes TEXT, item TEXT);
CREATE INDEX by_superseded ON items (supersedes) WHERE supersedes IS NOT NULL;
-- One entry may have a version in a tier, one in a note, and several in the archive.
CREATE TABLE versions (row INTEGER PRIMARY KEY, owner TEXT, id TEXT, precedence REAL, tier TEXT,
    is_recallable INTEGER, is_lesson INTEGER);
CREATE INDEX by_entry ON versions (id);
CREATE VIEW entries AS SELECT * FROM versions this WHERE is_recallable AND NOT EXISTS (
    SELECT 1 FROM versions other WHERE other.id = this.id AND this.owner IN (other.owner, '*')
    AND (other.precedence, other.row) > (this.precedence, this.row));
CREATE TABLE file_keys (row INTEGER, key TEXT, PRIMARY KEY (row, key)) WITHOUT ROWID;
CREATE INDEX by_key ON file_keys (key);
-- For each agent, a digest of the files from which its entries were last indexed.
CREATE TABLE agents (name TEXT PRIMARY KEY, digest TEXT);
CREATE VIRTUAL TABLE words USING fts5 (tokens,
    tokenize = 'porter unicode61 remove_diacritics 2', columnsize = 0);
"""
_OTHER_PYTHON = "Run Tierkeep with a Python from python.org, uv or your system's packages."


def facet(name: str, value: str) -> str:
    """One token for a filter's value, so that FTS5 applies the filter as it matches.

    It ends in a digit, which the stemmer leaves alone.
    """
    normalized = f"{name}={' '.join(value.lower().split())}"
    return _FACET + digest(normalized.encode("utf-8", "replace"))[:16] + "0"


def _prepare(db: Connection, layout: str) -> None:
    wanted = int(digest(f"{VERSION} {layout}".encode())[:7], 16) or 1
    # Without syncing, a power cut may damage the file, but then it is simply rebuilt.
    db.execute("PRAGMA synchronous = OFF")
    db.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
    found = db.execute("PRAGMA user_version").fetchone()[0]
    if not found:
        db.executescript(f"BEGIN; {_TABLES} PRAGMA user_version = {wanted}; COMMIT;")
    elif found != wanted:
        raise ValueError("it was made by another version, or for another folder")


def database_path(memory: AgentMemory) -> str:
    return memory.repo.state_path("recall", "index.sqlite")


def with_database(
    memory: AgentMemory,
    work: Callable[[Connection], T],
    *,
    rebuild: bool = False,
    wait: float = _LOCK_SECONDS,
) -> T:
    """Run `work` on the index under its lock. If that fails, retry once with an empty index."""
    try:
        import _sqlite3 as sqlite3  # The package around it would take a hook too long to import.
    except ImportError:
        raise Refusal(f"Search needs SQLite, which this Python lacks. {_OTHER_PYTHON}") from None

    path, failure = database_path(memory), ""
    with Lock(memory.repo.state_path("recall", "lock"), wait):
        for start_empty in (rebuild, True):
            if start_empty:
                files.remove(path)
                files.remove(f"{path}-journal")
            db = None
            try:
                db = sqlite3.connect(path)
                _prepare(db, f"{memory.policy.memory_root} {memory.policy.local_memory}")
                return work(db)
            except (sqlite3.DatabaseError, ValueError, LookupError, TypeError) as error:
                failure = str(error)  # A damaged page can also show up as a wrong value.
            finally:
                if db:
                    db.close()
    if "fts5" in failure.lower() and "no such module" in failure:
        raise Refusal(f"Search needs FTS5, which this Python's SQLite lacks. {_OTHER_PYTHON}")
    raise Refusal(f"The search index {path} cannot be built: {failure}. Memory is unharmed.")
