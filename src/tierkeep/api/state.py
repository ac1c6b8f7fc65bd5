"""Working state that expires: one local database for each server, with each user's rows apart."""

from __future__ import annotations

import hashlib
import json
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from tierkeep.api import json_values
from tierkeep.workspace import files, formats
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo

MAX_VALUE_BYTES = 1_000_000
MAX_USER_BYTES = 50_000_000
_WAIT = 5
_SCHEMA = (
    "CREATE TABLE state (user TEXT, key TEXT, at REAL, expires REAL, size INTEGER, value TEXT,"
    " PRIMARY KEY (user, key))",
    "CREATE INDEX by_expiry ON state (expires)",
    f"PRAGMA user_version = {formats.API_DATABASE.version}",
)


class StoredValue(NamedTuple):
    value: Any
    at: float


def state_folder(repo: Repo) -> str:
    """The folder holds results and the hash key, so other accounts may not read it."""
    folder = repo.state_path("servers")
    os.makedirs(folder, mode=0o700, exist_ok=True)
    if not repo.git_dir and not os.path.exists(ignore := os.path.join(folder, ".gitignore")):
        files.write(ignore, b"*\n")  # it is in the work tree, which may become a repository
    return folder


def digest(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


class ServerState:
    def __init__(self, repo: Repo, server: str, user: str) -> None:
        self._path = os.path.join(state_folder(repo), f"{server}.sqlite")
        self._user = digest(user)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(
                sqlite3.connect(self._path, timeout=_WAIT, isolation_level=None)
            ) as database:
                database.execute("PRAGMA secure_delete = ON")
                database.execute("BEGIN IMMEDIATE")
                version = database.execute("PRAGMA user_version").fetchone()[0]
                formats.API_DATABASE.migrate(database, version, self._path)
                for statement in () if version else _SCHEMA:
                    database.execute(statement)
                database.execute("DELETE FROM state WHERE expires <= ?", (time.time(),))
                yield database
                database.execute("COMMIT")
        except sqlite3.DatabaseError as error:
            # A busy or full database raises a subclass. Only damage raises this very class.
            if type(error) is not sqlite3.DatabaseError:
                raise
            files.rename(self._path, f"{self._path}.damaged")
            raise Refusal(
                f"{self._path} was damaged, so it is moved aside and created again."
            ) from None

    def _read(self, database: sqlite3.Connection, key: str) -> StoredValue | None:
        query = "SELECT value, at FROM state WHERE user = ? AND key = ?"
        row = database.execute(query, (self._user, key)).fetchone()
        return StoredValue(json.loads(row[0]), row[1]) if row else None

    def _write(self, database: sqlite3.Connection, key: str, text: str, seconds: float) -> None:
        now = time.time()
        row = (self._user, key, now, now + seconds, len(text), text)
        database.execute("INSERT OR REPLACE INTO state VALUES (?, ?, ?, ?, ?, ?)", row)

    def get(self, key: str) -> StoredValue | None:
        with self._transaction() as database:
            return self._read(database, key)

    def put(self, key: str, value: object, seconds: float) -> None:
        text = json_values.dumps(value)
        if len(text) > MAX_VALUE_BYTES:
            raise ValueError(f"The value is larger than {MAX_VALUE_BYTES:,} bytes as JSON.")
        with self._transaction() as database:
            query = "SELECT total(size) FROM state WHERE user = ? AND key != ?"
            used = database.execute(query, (self._user, key)).fetchone()[0]
            # None records only that a call was made. It is always stored, or the call would repeat.
            if value is not None and used + len(text) > MAX_USER_BYTES:
                raise ValueError(f"This user's state would pass {MAX_USER_BYTES:,} bytes.")
            self._write(database, key, text, seconds)

    def push(self, key: str, item: str, limit: int, seconds: float) -> None:
        """Add to a list that keeps its latest items."""
        with self._transaction() as database:
            stored = self._read(database, key)
            items = [*(stored.value if stored else []), item][-limit:]
            self._write(database, key, json.dumps(items), seconds)
