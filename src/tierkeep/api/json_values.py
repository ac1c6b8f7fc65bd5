"""A tool's arguments and results as JSON."""

from __future__ import annotations

import dataclasses
import datetime
import decimal
import enum
import json
import pathlib
import uuid
from typing import Any

_SPELLED = (datetime.date, datetime.time, decimal.Decimal, pathlib.PurePath, uuid.UUID)


def _simpler(value: Any) -> object:
    if hasattr(value, "model_dump"):  # Pydantic, which the library does not import
        return value.model_dump(mode="json", by_alias=True)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=identity)
    if isinstance(value, _SPELLED):
        return str(value)
    raise TypeError(f"A {type(value).__name__} has no JSON form.")


def dumps(value: object) -> str:
    return json.dumps(value, default=_simpler)


def _telling(value: Any) -> object:
    if hasattr(value, "get_secret_value"):  # whose other forms are all the same row of stars
        return value.get_secret_value()
    if hasattr(value, "model_dump"):
        return dict(value)  # with the fields that a dump hides or leaves out
    try:
        return _simpler(value)
    except TypeError:
        return repr(value)


def identity(value: object) -> str:
    """Text that is the same for equal arguments, in any process."""
    return json.dumps(value, default=_telling, sort_keys=True)


def words(value: object) -> str:
    """A value for a log, with no escapes to hide an address from the patterns."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        return "{" + ", ".join(f"{words(k)}: {words(v)}" for k, v in value.items()) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join(map(words, value)) + "]"
    try:
        return words(_simpler(value))
    except TypeError:
        return str(value)
