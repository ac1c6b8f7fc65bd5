"""Reads the rows of an SQLite table, without writing to the database or beside it."""

from __future__ import annotations

import base64
import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from tierkeep.memory.importer.items import MAX_BYTES, MAX_ITEMS, UnusableSource
from tierkeep.workspace import text_files

MAGIC = b"SQLite format 3\0"
_WAL_FLAG_OFFSET = 18
_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"


def _text(value: object) -> str | None:
    if not isinstance(value, bytes):
        return None if value is None else str(value)
    with contextlib.suppress(UnicodeDecodeError):
        if "\0" not in (text := value.decode()):
            return text
    return f"base64 {base64.b64encode(value).decode()}"


def _choose_table(names: list[str], wanted: str | None) -> str:
    matching = [name for name in names if wanted is None or name.lower() == wanted.lower()]
    if len(matching) == 1:
        return matching[0]
    if not names:
        raise UnusableSource("it has no table")
    raise UnusableSource(f"name one of its tables with --table: {', '.join(names[:30])}")


def rows(path: str, header: bytes, table: str | None) -> Iterator[dict[str, str | None]]:
    real = os.path.realpath(path)
    # Even a read-only connection leaves two files beside a database in WAL mode. With no log
    # there, nobody has it open and the file is all that there is to read.
    is_immutable = header[_WAL_FLAG_OFFSET : _WAL_FLAG_OFFSET + 1] == b"\2" and not os.path.exists(
        f"{real}-wal"
    )
    uri = f"{Path(real).as_uri()}?mode=ro{'&immutable=1' if is_immutable else ''}"
    try:
        with contextlib.closing(sqlite3.connect(uri, uri=True)) as database:
            database.text_factory = lambda data: text_files.repair_stray_bytes(
                data.decode(errors="surrogateescape")
            )
            database.execute("PRAGMA trusted_schema = OFF")
            name = _choose_table([row[0] for row in database.execute(_TABLES)], table)
            cursor = database.execute('SELECT * FROM "' + name.replace('"', '""') + '"')
            columns, size = [column[0] for column in cursor.description], 0
            for number, row in enumerate(cursor, 1):
                texts = [_text(value) for value in row]
                size += sum(len(text or "") for text in texts)
                if size > MAX_BYTES or number > MAX_ITEMS:
                    limits = f"{MAX_BYTES:,} characters or {MAX_ITEMS:,} rows"
                    raise UnusableSource(f"its table holds more than {limits}")
                yield dict(zip(columns, texts, strict=True))
    except (sqlite3.Error, UnicodeError) as error:
        raise UnusableSource(f"SQLite says: {error}") from None
