"""JSON values, and the rows of a table, as items."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from tierkeep.memory.importer.items import MAX_DEPTH, ImportItem, Unusable, uncoloured
from tierkeep.workspace import clock

# Field names, best first, as `_plain` leaves them.
_TEXT = "text content memory fact note observation observations body message summary value"
_TEXT += " description"
_HEADING = "section category type kind topic tier"
_TIME = "at date createdat created timestamp time updatedat updated"
# Past this, the other fields of a record would drown its text.
_MOST_DETAIL = 200
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _keeping_twins(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A JSON reader drops the first of two equal keys in silence."""
    found: dict[str, Any] = {}
    for number, (key, value) in enumerate(pairs, 1):
        found[f"{key} ({number})" if key in found else key] = value
    return found


def _check_depth(value: object, depth: int = 0) -> None:
    if isinstance(value, dict | list):
        if depth >= MAX_DEPTH:
            raise Unusable(_TOO_DEEP)
        for inner in value.values() if isinstance(value, dict) else value:
            _check_depth(inner, depth + 1)


def values(text: str) -> Iterator[tuple[int, object]]:
    """One JSON value or many, each with its line. Numbers stay as they were written."""
    decoder = json.JSONDecoder(
        object_pairs_hook=_keeping_twins, parse_int=str, parse_float=str, parse_constant=str
    )
    start, line, counted = re.compile(r"[^\s\ufeff]"), 1, 0
    found = start.search(text)
    while found:
        try:
            value, end = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            where = f"line {error.lineno}, column {error.colno}"
            raise Unusable(f"it is not valid JSON at {where}: {error.msg}") from None
        except RecursionError:
            raise Unusable(_TOO_DEEP) from None
        _check_depth(value)
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        yield line, value
        found = start.search(text, end)


def _as_text(value: object) -> str:
    if isinstance(value, dict):
        return "{" + _listed(value) + "}"
    if isinstance(value, list):
        return ", ".join(map(_as_text, value))
    return value if isinstance(value, str) else json.dumps(value)


def _listed(fields: dict[str, Any]) -> str:
    return "; ".join(f"{name}: {_as_text(value)}" for name, value in fields.items())


def _field(fields: dict[str, Any], names: list[str], *, or_list: bool = False) -> str | None:
    def fits(value: object) -> bool:
        many = or_list and isinstance(value, list) and all(isinstance(v, str) for v in value)
        return many or isinstance(value, str)

    usable = {_plain(name): name for name, value in reversed(fields.items()) if fits(value)}
    return next((usable[name] for name in names if name in usable), None)


def _moment(text: str) -> float | None:
    if re.fullmatch(r"1\d{9}(?:\d{3}|\.\d+)?", text, re.ASCII):  # seconds or milliseconds
        return float(text[:10])
    found = clock.find_date(text[:60])
    return found[0] if found else None


def _filled(fields: dict[str, Any]) -> dict[str, Any]:
    blank: tuple[object, ...] = (None, "", [], {})
    return {
        k: v for k, v in fields.items() if (v.strip() if isinstance(v, str) else v) not in blank
    }


class RecordReader:
    """`text_field` names the field that holds a record's text, where it has no usual name."""

    def __init__(self, text_field: str | None) -> None:
        self._names = [_plain(text_field)] if text_field else _TEXT.split()
        self.found_text = False

    def record(
        self, place: str, record: dict[str, Any], over: tuple[str, ...]
    ) -> Iterator[ImportItem]:
        """Fields other than the text and the heading follow the text, in brackets."""
        rest = _filled({k: uncoloured(v) if isinstance(v, str) else v for k, v in record.items()})
        name = _field(rest, self._names, or_list=True)
        self.found_text |= name is not None
        text = rest.pop(name) if name is not None else None
        heading = _field(rest, _HEADING.split())
        if heading and (text or len(rest) > 1):
            over += (rest.pop(heading),)
        time = _field(rest, _TIME.split())
        written = _moment(rest[time]) if time else None
        # A row's number means nothing outside its table, and may differ in the next export.
        rest = {k: v for k, v in rest.items() if _plain(k) != "id" or not _as_text(v).isdecimal()}
        details = _listed(rest)
        if text is None:
            yield ImportItem(place, details or _listed(_filled(record)), over, written)
            return
        texts = [one.strip() for one in ([text] if isinstance(text, str) else text) if one.strip()]
        bulky = len(details) > _MOST_DETAIL
        for one in texts:
            gap = "\n\n" if "\n" in one else " "
            whole = f"{one}{gap}({details})" if details and not bulky else one
            yield ImportItem(
                place, whole, over, written, unread_date=bool(time) and written is None
            )
        if bulky or not texts:
            yield ImportItem(f"{place}, in full", _listed(_filled(record)), aside=True)

    def _is_record(self, fields: dict[str, Any], listed: bool) -> bool:
        """An object that holds lists of its own is a set of sections, whatever else it has."""
        name = _field(fields, self._names, or_list=listed)
        others = [value for key, value in fields.items() if key != name]
        if any(isinstance(v, list) and any(isinstance(one, dict) for one in v) for v in others):
            return False
        return listed or (name is not None and not any(isinstance(v, list) for v in others))

    def items(
        self, place: str, value: object, over: tuple[str, ...] = (), *, listed: bool = False
    ) -> Iterator[ImportItem]:
        if isinstance(value, list):
            for index, inner in enumerate(value):
                yield from self.items(f"{place}[{index}]", inner, over, listed=True)
        elif isinstance(value, dict) and self._is_record(value, listed):
            yield from self.record(place or "the record", value, over)
        elif isinstance(value, dict):
            for key, inner in value.items():
                yield from self.items(f"{place}.{key[:40]}", inner, (*over, key))
        elif value is not None:
            yield ImportItem(place or "the value", uncoloured(_as_text(value)), over)
