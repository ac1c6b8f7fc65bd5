"""Suggests the right name for a mistyped one: "Did you mean ...?"."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterable

from tierkeep.workspace.text.sanitizer import one_line


def closest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known name most like a word, ignoring case. An anagram of the word always wins."""
    word, names = word[:100].lower(), {name.lower(): name for name in known}
    anagrams = [name for name in names if sorted(name) == sorted(word)]
    close = difflib.get_close_matches(word, anagrams or names, 1, 0 if anagrams else cutoff)
    return names[close[0]] if close else None


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence with a leading space, to append to an error. It is empty if no name is close."""
    close = closest(word, known)
    return f" Did you mean `{close}`?" if close else ""


def suggestion_or_list(word: str, known: Collection[str]) -> str:
    """A sentence that suggests a close name, or else lists all the names."""
    if hint := suggestion(word, known):
        return hint.strip()
    return f"There are: {one_line(', '.join(known), 600)}." if known else "There are none."
