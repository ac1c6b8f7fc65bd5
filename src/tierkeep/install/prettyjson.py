"""JSON laid out as prettier would, so that a formatter's pass changes nothing."""

from __future__ import annotations

import json

_WIDTH = 80


def text(value: object, indent: str = "", taken: int = 0, step: str = "  ") -> str:
    """`taken` is how much of the first line is in use."""
    inner = indent + step
    if isinstance(value, dict) and value:
        keys = {key: f"{inner}{json.dumps(key)}: " for key in value}
        rows = [head + text(value[key], inner, len(head), step) for key, head in keys.items()]
        return "{\n" + ",\n".join(rows) + f"\n{indent}}}"
    line = json.dumps(value)
    if not isinstance(value, list) or not value:
        return line
    if taken + len(line) < _WIDTH and not any(isinstance(item, dict) for item in value):
        return line
    rows = [inner + text(item, inner, len(inner), step) for item in value]
    return "[\n" + ",\n".join(rows) + f"\n{indent}]"


def dump(value: object) -> bytes:
    return f"{text(value)}\n".encode()
