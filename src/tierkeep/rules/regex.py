"""Running a team's regular expressions within a time limit."""

from __future__ import annotations

import sys
import time

from tierkeep.rules.undecided import Undecided
from tierkeep.workspace import jsontext

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.policy.compiled import Regex

    pass
    from typing import Any

    # The steps that wait for a character, and the kind of character that came last.
    State = tuple[frozenset[int], str]
    # Each character's next row. The key None holds the row's own state.
    Row = dict[Any, Any]

# For one search, and for all of one decision's. The hook has ten seconds.
SECONDS_EACH, SECONDS_IN_ALL = 2, 5
_CHILD = (
    "import json,re,sys;p,t=json.load(sys.stdin);"
    "print('found' if re.search(p,t,re.IGNORECASE) else 'absent')"
)


def _by_backtracking(pattern: str, text: str, seconds: float) -> bool:
    """Looking around and back-references need `re`, and only a process can be ended anywhere."""
    from tierkeep.workspace import processes
    from tierkeep.workspace.errors import Refusal

    argv, given = [sys.executable, "-I", "-S", "-c", _CHILD], jsontext.dumps([pattern, text])
    try:
        # Backtracking may never end, and `explain` must give the answer that a hook would.
        done = processes.run(argv, timeout=seconds, limit_everyone=True, stdin=given.encode())
    except Refusal:
        raise TimeoutError from None
    if done.returncode:
        raise Undecided("its expression could not be run")
    return done.stdout.strip() == b"found"


class Searcher:
    """One decision's searches. They share a deadline, and what has been worked out of a text."""

    __slots__ = ("_automata", "_folded", "deadline")

    def __init__(self) -> None:
        self.deadline = time.monotonic() + SECONDS_IN_ALL
        self._folded: dict[str, str] = {}
        self._automata: dict[str, _LazyDfa] = {}

    def folded(self, text: str) -> str:
        if text not in self._folded:
            self._folded[text] = text.casefold()
        return self._folded[text]

    def finds(self, expression: Regex, text: str) -> bool:
        """`needs` holds groups of words: a match has one of each group. Raises Undecided."""
        folded = self.folded(text)
        for group in expression["needs"]:
            if not any(word in folded for word in group):
                return False
        now = time.monotonic()
        seconds = min(SECONDS_EACH, self.deadline - now)
        try:
            if seconds <= 0:
                raise TimeoutError
            if "tree" not in expression:
                return _by_backtracking(expression["python"], text, seconds)
            return self._automaton(expression["tree"]).search(text, now + seconds)
        except TimeoutError:
            raise Undecided("its expression took too long on this text") from None

    def _automaton(self, tree: str) -> _LazyDfa:
        pass

        if tree not in self._automata:
            self._automata[tree] = _LazyDfa(jsontext.loads(tree))
        return self._automata[tree]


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
