"""Pointing from a mistyped name to the right one."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


def closest(word: str, known: Iterable[str], likeness: float = 0.6) -> str | None:
    """Whatever the case of either. The same letters in another order are nearest of all."""
    word, names = word[:100].lower(), {name.lower(): name for name in known}
    swapped = [name for name in names if sorted(name) == sorted(word)]
    close = difflib.get_close_matches(word, swapped or names, 1, 0 if swapped else likeness)
    return names[close[0]] if close else None


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence to put after another, with its space, or nothing if no name is near."""
    close = closest(word, known)
    return f" Did you mean `{close}`?" if close else ""
