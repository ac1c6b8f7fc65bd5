"""The mesh's tables, in SQL that both stores take."""

from __future__ import annotations

from tierkeep.workspace import formats

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Row = dict[str, Any]

_SCHEMA = (
    "CREATE TABLE tierkeep_mesh (version INTEGER NOT NULL)",
    f"INSERT INTO tierkeep_mesh VALUES ({formats.MESH_DATABASE.version})",
    """CREATE TABLE tierkeep_workspaces (
        id TEXT PRIMARY KEY, name TEXT NOT NULL, description TEXT NOT NULL,
        seen_at BIGINT NOT NULL, forgotten_at BIGINT)""",
    "CREATE UNIQUE INDEX tierkeep_names ON tierkeep_workspaces (name) WHERE forgotten_at IS NULL",
    """CREATE TABLE tierkeep_signs (
        workspace TEXT NOT NULL, sign TEXT NOT NULL, PRIMARY KEY (workspace, sign))""",
    """CREATE TABLE tierkeep_messages (
        serial BIGINT PRIMARY KEY, id TEXT NOT NULL UNIQUE, thread TEXT NOT NULL, reply_to TEXT,
        sender TEXT NOT NULL, agent TEXT NOT NULL, recipient TEXT NOT NULL,
        priority INTEGER NOT NULL, needs_reply INTEGER NOT NULL, sent_at BIGINT NOT NULL,
        read_at BIGINT, answered_at BIGINT, raised_at BIGINT, body TEXT NOT NULL)""",
    "CREATE INDEX tierkeep_inbox ON tierkeep_messages (recipient, read_at)",
    "CREATE INDEX tierkeep_outbox ON tierkeep_messages (sender, recipient, sent_at)",
    "CREATE INDEX tierkeep_threads ON tierkeep_messages (thread)",
)


class MeshStore:
    """One transaction. A store runs them one at a time, so what was read holds until the end."""

    def __init__(self, execute: Callable[[str, tuple[object, ...]], Any]) -> None:
        self._execute = execute

    def run(self, sql: str, *values: object) -> None:
        self._execute(sql, values)

    def rows(self, sql: str, *values: object) -> list[Row]:
        cursor = self._execute(sql, values)
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        rows = self._execute(sql, values).fetchall()
        return rows[0][0] if rows else None

    def prepare(self, has_tables: str) -> None:
        """`has_tables` is a query, which each store words in its own way."""
        if not self.value(has_tables):
            for statement in _SCHEMA:
                self.run(statement)
        else:
            version = self.value("SELECT version FROM tierkeep_mesh")
            formats.MESH_DATABASE.migrate(self, version, "The mesh's store")
