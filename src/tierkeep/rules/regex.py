"""Running a team's regular expressions within a time limit."""

from __future__ import annotations

import sys
import time

from tierkeep.rules.undecided import Undecided
from tierkeep.workspace import jsontext

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.policy.compiled import Regex
    from tierkeep.rules.regex_dfa import _LazyDfa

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
        from tierkeep.rules.regex_dfa import _LazyDfa

        if tree not in self._automata:
            self._automata[tree] = _LazyDfa(jsontext.loads(tree))
        return self._automata[tree]
