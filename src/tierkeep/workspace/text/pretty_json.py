"""JSON laid out as prettier would, so that a formatter's pass changes nothing."""

from __future__ import annotations

import json

_WIDTH = 80


def _must_break(value: object) -> bool:
    """An object is never on one line, and prettier gives each row of a table its own."""
    if not isinstance(value, list):
        return isinstance(value, dict) and bool(value)
    is_table = len(value) > 1 and all(isinstance(row, list) and len(row) > 1 for row in value)
    return is_table or any(map(_must_break, value))


def text(value: object, indent: str = "", taken: int = 0, step: str = "  ") -> str:
    """`taken` is how much of the first line is in use, with the comma that will end it."""
    inner = indent + step
    if isinstance(value, dict) and value:
        pairs, brackets = [(f"{inner}{json.dumps(k)}: ", v) for k, v in value.items()], "{}"
    else:
        line = json.dumps(value)
        if not isinstance(value, list) or not value:
            return line
        if taken + len(line) <= _WIDTH and not _must_break(value):
            return line
        pairs, brackets = [(inner, item) for item in value], "[]"
    rows = [
        head + text(item, inner, len(head) + (number < len(pairs)), step)
        for number, (head, item) in enumerate(pairs, 1)
    ]
    return f"{brackets[0]}\n" + ",\n".join(rows) + f"\n{indent}{brackets[1]}"


def dump(value: object) -> bytes:
    return f"{text(value)}\n".encode()
