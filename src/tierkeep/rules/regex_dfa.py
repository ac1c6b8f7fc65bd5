"""Searching with a regular expression in time linear in the text, as Go's engine does.

`re` can take exponential time, cannot be interrupted on Windows, and costs most of an
interpreter's start to import. This runs the tree that `install.expressions` makes.
"""

from __future__ import annotations

import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    # The steps that wait for a character, and the kind of character that came last.
    State = tuple[frozenset[int], str]
    # Each character's next row. The key None holds the row's own state.
    Row = dict[Any, Any]

_CHUNK = 50_000
_MOST_ROWS = 5_000
_FOUND: Row = {None: None}
# Stand for the text's ends, and for a line end just before its end. No character is spelled so.
_EDGE, _LAST_NEWLINE = "", "\r\n"


def _is_word(char: str) -> bool:
    return char.isalnum() or char == "_"


_CLASSES = {"d": str.isdecimal, "s": str.isspace, "w": _is_word}


def _accepts(test: Any, char: str) -> bool:
    if isinstance(test, str):
        return test == char.casefold()
    _, negated, fold, ranges, classes = test
    forms = [f for f in (char, char.lower(), char.upper()) if len(f) == 1] if fold else [char]
    pairs = list(zip(ranges[::2], ranges[1::2], strict=True))
    inside = any(low <= ord(form) <= high for form in forms for low, high in pairs)
    inside = inside or any(_CLASSES[name.lower()](char) == name.islower() for name in classes)
    return bool(inside != negated)


def _is_at(place: str, before: str, after: str) -> bool:
    if place in "bB":
        return (_is_word(before) != _is_word(after)) == (place == "b")
    if place in "A^":
        return before == _EDGE or (place == "^" and before == "\n")
    return after in {"Z": ("",), "$": ("", "\n", _LAST_NEWLINE), "E": ("", _LAST_NEWLINE)}[place]


class _LazyDfa:
    """Its deterministic states are made as a text calls for them."""

    def __init__(self, tree: Any) -> None:
        self._steps: list[tuple[str, Any, int]] = [("found", None, 0)]
        self._start = self._build(tree, 0)
        self._rows: dict[State, Row] = {}

    def _add(self, kind: str, term: Any, then: int) -> int:
        self._steps.append((kind, term, then))
        return len(self._steps) - 1

    def _build(self, node: Any, then: int) -> int:
        """The first step of a node that goes on to `then`."""
        if isinstance(node, str):
            for char in reversed(node):
                then = self._add("take", char.casefold(), then)
            return then
        if node[0] == "all":
            for part in reversed(node[1:]):
                then = self._build(part, then)
            return then
        if node[0] == "or":
            return self._add("fork", [self._build(part, then) for part in node[1:]], 0)
        if node[0] == "times":
            return self._repeat(node[1], node[2], node[3], then)
        return self._add("at", node[1], then) if node[0] == "at" else self._add("take", node, then)

    def _repeat(self, least: int, most: int | None, node: Any, then: int) -> int:
        first = then
        if most is None:
            ways = [then]
            first = self._add("fork", ways, 0)
            ways.append(self._build(node, first))
        for _ in range((most or least) - least):
            first = self._add("fork", [self._build(node, first), then], 0)
        for _ in range(least):
            first = self._build(node, first)
        return first

    def _row(self, state: State) -> Row:
        if len(self._rows) > _MOST_ROWS:
            for row in self._rows.values():
                row.clear()
            self._rows.clear()
        return self._rows.setdefault(state, {None: state})

    def _advance(self, row: Row, symbol: str, deadline: float) -> Row:
        if time.monotonic() > deadline:
            raise TimeoutError
        waiting, before = row[None]
        char, pending, seen, taken = symbol[-1:], [self._start, *waiting], set(), set()
        while pending:
            if (at := pending.pop()) in seen:
                continue
            seen.add(at)
            kind, term, then = self._steps[at]
            if kind == "found":
                return _FOUND
            if kind == "fork":
                pending += term
            elif kind == "at":
                pending += [then] * _is_at(term, before, symbol)
            elif char and _accepts(term, char):
                taken.add(then)
        last = "w" if _is_word(char) else "\n" if char == "\n" else " "
        following = row[symbol] = self._row((frozenset(taken), last))
        return following

    def search(self, text: str, deadline: float) -> bool:
        """Raises TimeoutError once `time.monotonic` passes the deadline."""
        row, body = self._row((frozenset(), _EDGE)), text.removesuffix("\n")
        ending = [_LAST_NEWLINE] * (len(body) < len(text)) + [_EDGE]
        for chunk in (*[body[at : at + _CHUNK] for at in range(0, len(body), _CHUNK)], ending):
            if time.monotonic() > deadline:
                raise TimeoutError
            for symbol in chunk:
                row = row.get(symbol) or self._advance(row, symbol, deadline)
                if row is _FOUND:
                    return True
        return False
