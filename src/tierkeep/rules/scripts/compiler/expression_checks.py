"""Finding at compile time what an expression asks for in vain."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from tierkeep.rules.scripts import expressions
from tierkeep.rules.scripts.compiler.fields import Field, hint_for

# A name leads to its own names, or to None where any may follow.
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


def _nodes(node: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    yield node
    for part in node[1:]:
        if isinstance(part, tuple):
            yield from _nodes(part)


def _shape(node: tuple[Any, ...]) -> Any:
    if node[0] == "name":
        known, word = _SCOPE, node[1]
    elif node[0] == "get" and node[2][0] == "value":
        known, word = _shape(node[1]), str(node[2][1])
    else:
        return None
    if known is None or word in known or "*" in known:
        return known and known.get(word, known.get("*"))
    raise ValueError(f"`{word[:40]}` is not supported. {hint_for(word, known)}")


def _check_call(name: str, count: int) -> None:
    status = (None, 0, 0) if name.lower() in expressions.STATUS else None
    about = expressions.FUNCTIONS.get(name.lower(), status)
    if about is None:
        hint = hint_for(name, [*_FUNCTIONS, *expressions.STATUS])
        raise ValueError(f"`{name[:40]}()` is not supported. {hint}")
    if not about[1] <= count <= about[2]:
        raise ValueError(f"`{name}()` cannot take {count} argument{'s' * (count != 1)}")


def _checked(source: str) -> list[tuple[Any, ...]]:
    nodes = list(_nodes(expressions.parse(source)))
    for node in nodes:
        _shape(node)
        if node[0] == "call":
            _check_call(node[1], len(node) - 2)
    return nodes


def pieces(field: Field) -> list[str]:
    """Of a text that may hold expressions, as `syntax.split` gives them."""
    with field.locating_errors():
        found = expressions.split_template(field.text())
        for source in found[1::2]:
            _checked(source)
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
        calls = [node[1].lower() for node in _checked(source) if node[0] == "call"]
        if expressions.STATUS.keys().isdisjoint(calls):
            source = f"success() && ({source})"
        expressions.parse(source)
    return source
