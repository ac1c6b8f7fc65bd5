"""Converts a tool's arguments and results to JSON, and to text for the log."""

from __future__ import annotations

import dataclasses
import datetime
import decimal
import enum
import json
import pathlib
import uuid
from typing import Any

_STRINGIFIED = (datetime.date, datetime.time, decimal.Decimal, pathlib.PurePath, uuid.UUID)


def _to_json(value: Any) -> object:
    if hasattr(value, "model_dump"):  # Pydantic, which the library does not import
        return value.model_dump(mode="json", by_alias=True)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=identity)
    if isinstance(value, _STRINGIFIED):
        return str(value)
    raise TypeError(f"A {type(value).__name__} has no JSON form.")


def dumps(value: object) -> str:
    return json.dumps(value, default=_to_json)


def _to_identity_json(value: Any) -> object:
    if hasattr(value, "get_secret_value"):  # a Pydantic secret, which always prints as stars
        return value.get_secret_value()
    if hasattr(value, "model_dump"):
        return dict(value)  # this includes the fields that a dump hides or leaves out
    try:
        return _to_json(value)
    except TypeError:
        return repr(value)


def identity(value: object) -> str:
    """Text that is the same for equal arguments, in any process."""
    return json.dumps(value, default=_to_identity_json, sort_keys=True)


def log_text(value: object) -> str:
    """Format a value without JSON escapes, which would hide an address from the masking regexes."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        return "{" + ", ".join(f"{log_text(k)}: {log_text(v)}" for k, v in value.items()) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join(map(log_text, value)) + "]"
    try:
        return log_text(_to_json(value))
    except TypeError:
        return str(value)
