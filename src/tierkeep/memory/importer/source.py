"""Detects whether a source is Markdown, JSON, SQLite or a folder, and reads its items."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from tierkeep.memory.importer import json_source, markdown_source, sqlite_source
from tierkeep.memory.importer.items import MAX_BYTES, MAX_ITEMS, ImportItem, UnusableSource
from tierkeep.workspace import text_files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import one_line

HISTORY = "history"
_JSON = (".json", ".jsonl", ".ndjson")
_SQLITE = (".db", ".sqlite", ".sqlite3")
_MARKDOWN = (".md", ".markdown")
_UNSUPPORTED = (".csv", ".tsv", ".yml", ".yaml", ".xml", ".html", ".toml")
_LIKE_JSON = re.compile(r'\s*(?:\{\s*["}]|\[\s*["{\[])')


@dataclass(frozen=True)
class Source:
    path: str
    kind: str
    items: list[ImportItem]
    notes: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return one_line(os.path.basename(self.path), 60)

    @property
    def stem(self) -> str:
        return Path(self.path).stem

    @property
    def agent(self) -> str | None:
        """The NAME of NAME-memory.md."""
        found = re.fullmatch(r"(.+)[-_]memory", self.stem, re.IGNORECASE)
        return found[1] if found and not os.path.isdir(self.path) else None


def _json_items(text: str, reader: json_source.RecordReader) -> Iterator[ImportItem]:
    values = list(itertools.islice(json_source.values(text), MAX_ITEMS + 1))
    if len(values) > MAX_ITEMS:
        raise UnusableSource(f"it has more than {MAX_ITEMS:,} items")
    many = len(values) > 1
    for line, value in values:
        yield from reader.items(f"line {line}" if many else "", value, listed=many)


def _folder_items(folder: str, reader: json_source.RecordReader) -> Iterator[ImportItem]:
    """The items of the Markdown files in a folder, such as a memory bank, and in its subfolders."""
    found = sorted(p for p in Path(folder).rglob("*") if p.suffix.lower() in _MARKDOWN)
    pages = [page for page in found if page.is_file() and not page.is_symlink()]
    if sum(page.stat().st_size for page in pages) > MAX_BYTES:
        raise UnusableSource(f"it is larger than {MAX_BYTES:,} bytes. Import it in parts")
    for page in pages:
        name = page.relative_to(folder).as_posix()
        try:
            for item in _open_source(str(page), None, reader)[1]:
                yield replace(item, place=f"{name}, {item.place}", kind=page.stem)
        except UnusableSource as cause:
            raise UnusableSource(f"in {name}, {cause}") from None


def _open_source(
    path: str, table_name: str | None, reader: json_source.RecordReader
) -> tuple[str, Iterator[ImportItem]]:
    if os.path.isdir(path) and table_name is None:
        return "markdown", _folder_items(path, reader)
    if not os.path.isfile(path):
        raise UnusableSource(
            "it is not a file" if os.path.exists(path) else "there is no such file"
        )
    with open(path, "rb") as file:
        data = file.read(MAX_BYTES + 1)
    suffix = Path(path).suffix.lower()
    if data.startswith(sqlite_source.MAGIC):
        rows = enumerate(sqlite_source.rows(path, data, table_name), 1)
        return "sqlite", (item for n, row in rows for item in reader.record(f"row {n}", row, ()))
    if table_name is not None or suffix in _SQLITE:
        raise UnusableSource("it is not an SQLite database")
    if suffix in _UNSUPPORTED:
        raise UnusableSource("only Markdown, JSON and SQLite are read")
    if len(data) > MAX_BYTES:
        raise UnusableSource(f"it is larger than {MAX_BYTES:,} bytes. Import it in parts")
    try:
        text = text_files.repair_stray_bytes(text_files.decode(data)[0])
    except ValueError as error:
        raise UnusableSource(str(error)) from None
    text = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")
    if suffix in _JSON or (suffix not in _MARKDOWN and _LIKE_JSON.match(text)):
        return "json", _json_items(text, reader)
    return "markdown", markdown_source.items(text)


def read(path: str, *, table_name: str | None = None, text_field: str | None = None) -> Source:
    reader = json_source.RecordReader(text_field)
    try:
        kind, found = _open_source(path, table_name, reader)
        items = list(itertools.islice((item for item in found if item.text.strip()), MAX_ITEMS + 1))
        if len(items) > MAX_ITEMS:
            raise UnusableSource(f"it has more than {MAX_ITEMS:,} items")
        if sum(len(heading) for item in items for heading in item.headings) > MAX_BYTES:
            raise UnusableSource(
                "its headings are too long to be repeated with each item. Shorten them"
            )
        if not items:
            raise UnusableSource("it holds nothing to import")
        if text_field and not reader.found_text:
            raise UnusableSource(f"no record has text in a field called '{text_field}'")
    except UnusableSource as cause:
        raise Refusal(one_line(f"{path} cannot be imported: {cause}.", 1000)) from None
    return Source(path, kind, items)
