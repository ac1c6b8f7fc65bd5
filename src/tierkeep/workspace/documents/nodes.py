"""A value and where it stands in its text."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

MAX_DEPTH = 40
# Counted with aliases expanded, since a few of them can stand for billions of values.
MAX_VALUES = 200_000
# What the text up to a syntax error may show.
_HINTS = {
    r"```\Z": "take out the Markdown fence",
    r"\xa0": "there is a no-break space on or above that line",
    r"\n\t.{0,2}\Z": "the line starts with a tab",
    r",\s*[\]}].{0,2}\Z|,\s*[\]}]\s*\Z": "there is a comma after the last item",
    r"/[/*].\Z": "JSON has no comments",
}


@dataclass(slots=True)
class Node:
    """`block` is a YAML collection without brackets. A scalar or an alias has no `entries`."""

    value: Any
    start: int
    end: int
    entries: list[NodeEntry] = field(default_factory=list)
    block: bool = False
    size: int = 1


@dataclass(slots=True)
class NodeEntry:
    """It starts at its key or its dash, and `head` is where that ends. An item has no `key`."""

    key: str | None
    start: int
    head: int
    node: Node


def syntax_error(text: str, at: int, problem: str) -> ValueError:
    line = text.count("\n", 0, at) or text.count("\r", 0, at)
    nearby = text[max(at - 200, 0) : at + 3] if problem.startswith("it is not") else ""
    hints = [hint for sign, hint in _HINTS.items() if re.search(sign, nearby)]
    return ValueError("; ".join([f"line {line + 1}: {problem}", *hints[:1]]))


def json_equal(one: object, other: object) -> bool:
    """As JSON has it: true is not 1, and the order of keys does not matter."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(json_equal(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(json_equal, one, other))
    return one == other and isinstance(one, bool) == isinstance(other, bool)
