"""Checks at compile time that an expression uses only names and functions that exist."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from tierkeep.rules.scripts import expressions
from tierkeep.rules.scripts.compiler.fields import Field, hint_for

if TYPE_CHECKING:
    from tierkeep.rules.scripts.expressions import Node

# Each name maps to the keys that it has, or to None if any key may follow it.
_TOOL = dict.fromkeys(("name", "args", "hook_type"))
_EVENT = {
    **dict.fromkeys(("cwd", "timestamp", "lifecycle", "sessionId", "agent")),
    "tool": _TOOL,
    "hook": {"type": None, "cwd": None, "payload": None, "tool": _TOOL},
    "file": dict.fromkeys(("path", "action", "content")),
    "commit": dict.fromkeys(("sha", "message", "author", "branch", "files")),
    "push": dict.fromkeys(("ref", "remote", "before", "after", "commits", "files")),
}
_SCOPE = {"event": _EVENT, "env": None, "steps": {"*": {"outcome": None}}}
_FUNCTIONS = ("contains", "startsWith", "endsWith", "format", "join", "toJSON", "fromJSON")


def _walk(node: Node) -> Iterator[Node]:
    yield node
    for part in node[1:]:
        if isinstance(part, tuple):
            yield from _walk(part)


def _known_keys(node: Node) -> Any:
    if node[0] == "name":
        known, word = _SCOPE, node[1]
    elif node[0] == "get" and node[2][0] == "value":
        known, word = _known_keys(node[1]), str(node[2][1])
    else:
        return None
    if known is None or word in known or "*" in known:
        return known and known.get(word, known.get("*"))
    raise ValueError(f"`{word[:40]}` is not supported. {hint_for(word, known)}")


def _check_call(name: str, count: int) -> None:
    status = (None, 0, 0) if name.lower() in expressions.STATUS_FUNCTIONS else None
    function = expressions.FUNCTIONS.get(name.lower(), status)
    if function is None:
        hint = hint_for(name, [*_FUNCTIONS, *expressions.STATUS_FUNCTIONS])
        raise ValueError(f"`{name[:40]}()` is not supported. {hint}")
    if not function[1] <= count <= function[2]:
        noun = "argument" if count == 1 else "arguments"
        raise ValueError(f"`{name}()` cannot take {count} {noun}")


def _checked_nodes(source: str) -> list[Node]:
    nodes = list(_walk(expressions.parse(source)))
    for node in nodes:
        _known_keys(node)
        if node[0] == "call":
            _check_call(node[1], len(node) - 2)
    return nodes


def pieces(field: Field) -> list[str]:
    """Check a text that may contain expressions, and split it as `split_template` does."""
    with field.locating_errors():
        found = expressions.split_template(field.text())
        for source in found[1::2]:
            _checked_nodes(source)
    return found


def template(field: Field) -> str:
    pieces(field)
    return field.text()


def condition(field: Field) -> str:
    """An `if`, with or without braces. As on GitHub, it implies that no step has failed."""
    parts = pieces(field)
    source = "".join(f"({part})" if at % 2 else part for at, part in enumerate(parts)).strip()
    if not source:
        return "success()"
    with field.locating_errors():
        calls = [node[1].lower() for node in _checked_nodes(source) if node[0] == "call"]
        if expressions.STATUS_FUNCTIONS.keys().isdisjoint(calls):
            source = f"success() && ({source})"
        expressions.parse(source)
    return source
