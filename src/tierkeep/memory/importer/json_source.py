"""Turns JSON values, and the rows of a table, into import items."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from tierkeep.memory.importer.items import MAX_DEPTH, ImportItem, UnusableSource, strip_colours
from tierkeep.workspace import clock

# These are field names in order of preference, as `_normalize_name` returns them.
_TEXT_FIELDS = "text content memory fact note observation observations body message summary value"
_TEXT_FIELDS += " description"
_HEADING_FIELDS = "section category type kind topic tier"
_TIME_FIELDS = "at date createdat created timestamp time updatedat updated"
_NAMES_OF_THE_USER = ("user", "defaultuser", "theuser", "me")
# If a record's other fields are longer than this, they go to the archive only.
_MAX_DETAIL = 200
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"


def _normalize_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _keep_duplicate_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """Rename duplicate keys, since the JSON parser would silently drop all but the last."""
    fields: dict[str, object] = {}
    for number, (key, value) in enumerate(pairs, 1):
        fields[f"{key} ({number})" if key in fields else key] = value
    return fields


def _check_depth(value: object, depth: int = 0) -> None:
    if isinstance(value, dict | list):
        if depth >= MAX_DEPTH:
            raise UnusableSource(_TOO_DEEP)
        for inner in value.values() if isinstance(value, dict) else value:
            _check_depth(inner, depth + 1)


def values(text: str) -> Iterator[tuple[int, object]]:
    """Yield each top-level JSON value with its line number. Numbers keep their spelling."""
    decoder = json.JSONDecoder(
        object_pairs_hook=_keep_duplicate_keys, parse_int=str, parse_float=str, parse_constant=str
    )
    start, line, counted = re.compile(r"[^\s\ufeff]"), 1, 0
    match = start.search(text)
    while match:
        try:
            value, end = decoder.raw_decode(text, match.start())
        except json.JSONDecodeError as error:
            where = f"line {error.lineno}, column {error.colno}"
            raise UnusableSource(f"it is not valid JSON at {where}: {error.msg}") from None
        except RecursionError:
            raise UnusableSource(_TOO_DEEP) from None
        _check_depth(value)
        line, counted = line + text.count("\n", counted, match.start()), match.start()
        yield line, value
        match = start.search(text, end)


def _as_text(value: object) -> str:
    if isinstance(value, dict):
        return "{" + _format_fields(value) + "}"
    if isinstance(value, list):
        return ", ".join(map(_as_text, value))
    return value if isinstance(value, str) else json.dumps(value)


def _format_fields(fields: dict[str, Any]) -> str:
    return "; ".join(f"{name}: {_as_text(value)}" for name, value in fields.items())


def _find_field(fields: dict[str, Any], names: list[str], *, or_list: bool = False) -> str | None:
    def fits(value: object) -> bool:
        many = or_list and isinstance(value, list) and all(isinstance(v, str) for v in value)
        return many or isinstance(value, str)

    usable = {
        _normalize_name(name): name for name, value in reversed(fields.items()) if fits(value)
    }
    return next((usable[name] for name in names if name in usable), None)


def _parse_time(text: str) -> float | None:
    # This is a Unix time in seconds or milliseconds.
    if re.fullmatch(r"1\d{9}(?:\d{3}|\.\d+)?", text, re.ASCII):
        return float(text[:10])
    found = clock.find_date(text[:60])
    return found[0] if found else None


def _without_blanks(fields: dict[str, Any]) -> dict[str, Any]:
    blank: tuple[object, ...] = (None, "", [], {})
    return {
        k: v for k, v in fields.items() if (v.strip() if isinstance(v, str) else v) not in blank
    }


class RecordReader:
    """`text_field` names the field with a record's text, if it is not one of the usual names."""

    def __init__(self, text_field: str | None) -> None:
        self._names = [_normalize_name(text_field)] if text_field else _TEXT_FIELDS.split()
        self.found_text = False

    def record(
        self, place: str, record: dict[str, Any], headings: tuple[str, ...]
    ) -> Iterator[ImportItem]:
        """Yield a record's items. Its other fields follow the text, in brackets."""
        rest = _without_blanks(
            {k: strip_colours(v) if isinstance(v, str) else v for k, v in record.items()}
        )
        name = _find_field(rest, self._names, or_list=True)
        self.found_text |= name is not None
        text = rest.pop(name) if name is not None else None
        heading = _find_field(rest, _HEADING_FIELDS.split())
        if heading and (text or len(rest) > 1):
            headings += (rest.pop(heading),)
        time = _find_field(rest, _TIME_FIELDS.split())
        written = _parse_time(rest[time]) if time else None
        # A row's number means nothing outside its table, and may differ in the next export.
        rest = {
            k: v
            for k, v in rest.items()
            if _normalize_name(k) != "id" or not _as_text(v).isdecimal()
        }
        details = _format_fields(rest)
        if text is None:
            yield ImportItem(
                place, details or _format_fields(_without_blanks(record)), headings, written
            )
            return
        texts = [one.strip() for one in ([text] if isinstance(text, str) else text) if one.strip()]
        bulky = len(details) > _MAX_DETAIL
        bad_date = bool(time) and written is None
        # An MCP memory server's graph gives each entity a type. Its user is often just a "person".
        type_field = _find_field(rest, ["entitytype"])
        kind = rest[type_field] if type_field else ""
        if kind and _normalize_name(_as_text(rest.get("name"))) in _NAMES_OF_THE_USER:
            kind = "user"
        for one in texts:
            gap = "\n\n" if "\n" in one else " "
            full_text = f"{one}{gap}({details})" if details and not bulky else one
            yield ImportItem(place, full_text, headings, written, unread_date=bad_date, kind=kind)
        if bulky or not texts:
            yield ImportItem(
                f"{place}, in full", _format_fields(_without_blanks(record)), archive_only=True
            )

    def _is_record(self, fields: dict[str, Any], listed: bool) -> bool:
        """An object with nested lists is read as a set of sections, and not as one record."""
        name = _find_field(fields, self._names, or_list=listed)
        others = [value for key, value in fields.items() if key != name]
        if any(isinstance(v, list) and any(isinstance(one, dict) for one in v) for v in others):
            return False
        return listed or (name is not None and not any(isinstance(v, list) for v in others))

    def items(
        self, place: str, value: object, headings: tuple[str, ...] = (), *, listed: bool = False
    ) -> Iterator[ImportItem]:
        if isinstance(value, list):
            for index, inner in enumerate(value):
                yield from self.items(f"{place}[{index}]", inner, headings, listed=True)
        elif isinstance(value, dict) and self._is_record(value, listed):
            yield from self.record(place or "the record", value, headings)
        elif isinstance(value, dict):
            for key, inner in value.items():
                yield from self.items(f"{place}.{key[:40]}", inner, (*headings, key))
        elif value is not None:
            yield ImportItem(place or "the value", strip_colours(_as_text(value)), headings)
