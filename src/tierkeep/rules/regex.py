"""Searches with a team's regexes, within a time limit.

Most regexes run on a DFA, in time linear in the text, as in Go. `re` can take exponential time,
cannot be interrupted on Windows, and takes almost as long to import as Python takes to start.
"""

from __future__ import annotations

import sys
import time

from tierkeep.rules.undecided import Undecided
from tierkeep.workspace import jsontext

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tierkeep.policy.compiled import Regex

    # The NFA nodes that are waiting for a character, and the kind of the previous character.
    State = tuple[frozenset[int], str]
    # A state's transitions, from a character to the next row. The key None gives the state.
    Row = dict[Any, Any]

# The limits for one search and for all searches of one decision. The hook has ten seconds.
SECONDS_EACH, SECONDS_IN_ALL = 2, 5
_CHILD_SCRIPT = (
    "import json,re,sys;p,t=json.load(sys.stdin);"
    "print('found' if re.search(p,t,re.IGNORECASE) else 'absent')"
)
_CHUNK_SIZE = 50_000
_MAX_ROWS = 5_000
_MATCHED: Row = {None: None}
# Symbols for either end of the text and for a final newline. Neither can be a single character.
_EDGE, _FINAL_NEWLINE = "", "\r\n"


class Searcher:
    """Runs the searches for one decision, which share a deadline and caches."""

    def __init__(self) -> None:
        self.deadline = time.monotonic() + SECONDS_IN_ALL
        self._folded: dict[str, str] = {}
        self._dfas: dict[str, _LazyDfa] = {}

    def casefold(self, text: str) -> str:
        if text not in self._folded:
            self._folded[text] = text.casefold()
        return self._folded[text]

    def search(self, regex: Regex, text: str) -> bool:
        """Raises Undecided if the search fails or takes too long."""
        folded = self.casefold(text)
        for words in regex["needs"]:
            if not any(word in folded for word in words):
                return False
        now = time.monotonic()
        seconds = min(SECONDS_EACH, self.deadline - now)
        try:
            if seconds <= 0:
                raise TimeoutError
            if "tree" not in regex:
                return _search_in_child(regex["python"], text, seconds)
            if regex["tree"] not in self._dfas:
                self._dfas[regex["tree"]] = _LazyDfa(jsontext.loads(regex["tree"]))
            return self._dfas[regex["tree"]].search(text, now + seconds)
        except TimeoutError:
            raise Undecided("its regex took too long on this text") from None


def _search_in_child(pattern: str, text: str, seconds: float) -> bool:
    """Lookarounds and backreferences need `re`. It runs in a child process, which can be killed."""
    from tierkeep.workspace import processes
    from tierkeep.workspace.errors import Refusal

    argv = [sys.executable, "-I", "-S", "-c", _CHILD_SCRIPT]
    stdin = jsontext.dumps([pattern, text]).encode()
    try:
        # Backtracking may never end, and `explain` must give the answer that a hook would.
        result = processes.run(argv, timeout=seconds, limit_everyone=True, stdin=stdin)
    except Refusal:
        raise TimeoutError from None
    if result.returncode:
        raise Undecided("its regex could not be run")
    return result.stdout.strip() == b"found"


def _is_word(char: str) -> bool:
    return char.isalnum() or char == "_"


_CLASSES = {"d": str.isdecimal, "s": str.isspace, "w": _is_word}


def _char_matches(test: Any, char: str) -> bool:
    if isinstance(test, str):
        return test == char.casefold()
    _, negated, ignore_case, ranges, classes = test
    forms = [c for c in (char, char.lower(), char.upper()) if len(c) == 1 and ignore_case] or [char]
    pairs = list(zip(ranges[::2], ranges[1::2], strict=True))
    inside = any(low <= ord(form) <= high for form in forms for low, high in pairs)
    inside = inside or any(_CLASSES[name.lower()](char) == name.islower() for name in classes)
    return bool(inside != negated)


def _anchor_matches(anchor: str, before: str, after: str) -> bool:
    """`^` and `$` are the multi-line anchors. `E` is the end, or a final newline."""
    if anchor in "bB":
        return (_is_word(before) != _is_word(after)) == (anchor == "b")
    if anchor in "A^":
        return before == _EDGE or (anchor == "^" and before == "\n")
    endings = {"Z": (_EDGE,), "$": (_EDGE, "\n", _FINAL_NEWLINE), "E": (_EDGE, _FINAL_NEWLINE)}
    return after in endings[anchor]


class _LazyDfa:
    """Builds an NFA from a tree of `regex_compiler`, and then DFA states as the text needs them."""

    def __init__(self, tree: Any) -> None:
        # Each NFA node is its kind, its operand, and the index of the next node.
        self._nodes: list[tuple[str, Any, int]] = [("match", None, 0)]
        self._start = self._build(tree, 0)
        self._rows: dict[State, Row] = {}

    def _add(self, kind: str, operand: Any, then: int) -> int:
        self._nodes.append((kind, operand, then))
        return len(self._nodes) - 1

    def _build(self, tree: Any, then: int) -> int:
        """Add the nodes for a subtree that continues at `then`. Returns the index of the first."""
        if isinstance(tree, str):
            for char in reversed(tree):
                then = self._add("char", char.casefold(), then)
            return then
        if tree[0] == "all":
            for part in reversed(tree[1:]):
                then = self._build(part, then)
            return then
        if tree[0] == "or":
            return self._add("split", [self._build(part, then) for part in tree[1:]], 0)
        if tree[0] == "times":
            return self._build_repeat(tree[1], tree[2], tree[3], then)
        if tree[0] == "at":
            return self._add("anchor", tree[1], then)
        return self._add("char", tree, then)

    def _build_repeat(self, minimum: int, maximum: int | None, tree: Any, then: int) -> int:
        first = then
        if maximum is None:
            branches = [then]
            first = self._add("split", branches, 0)
            branches.append(self._build(tree, first))
        for _ in range((maximum or minimum) - minimum):
            first = self._add("split", [self._build(tree, first), then], 0)
        for _ in range(minimum):
            first = self._build(tree, first)
        return first

    def _row(self, state: State) -> Row:
        if len(self._rows) > _MAX_ROWS:
            for row in self._rows.values():
                row.clear()
            self._rows.clear()
        return self._rows.setdefault(state, {None: state})

    def _advance(self, row: Row, symbol: str, deadline: float) -> Row:
        """Compute a transition that is not in the row yet, and cache it."""
        if time.monotonic() > deadline:
            raise TimeoutError
        waiting, before = row[None]
        char, pending, seen, reached = symbol[-1:], [self._start, *waiting], set(), set()
        while pending:
            if (index := pending.pop()) in seen:
                continue
            seen.add(index)
            kind, operand, then = self._nodes[index]
            if kind == "match":
                return _MATCHED
            if kind == "split":
                pending += operand
            elif kind == "anchor" and _anchor_matches(operand, before, symbol):
                pending.append(then)
            elif kind == "char" and char and _char_matches(operand, char):
                reached.add(then)
        char_kind = "w" if _is_word(char) else "\n" if char == "\n" else " "
        next_row = row[symbol] = self._row((frozenset(reached), char_kind))
        return next_row

    def search(self, text: str, deadline: float) -> bool:
        """Raises TimeoutError once `time.monotonic` passes the deadline."""
        row, body = self._row((frozenset(), _EDGE)), text.removesuffix("\n")
        chunks = [body[at : at + _CHUNK_SIZE] for at in range(0, len(body), _CHUNK_SIZE)]
        ending = [_FINAL_NEWLINE, _EDGE] if text.endswith("\n") else [_EDGE]
        for chunk in (*chunks, ending):
            if time.monotonic() > deadline:
                raise TimeoutError
            for symbol in chunk:
                row = row.get(symbol) or self._advance(row, symbol, deadline)
                if row is _MATCHED:
                    return True
        return False
