"""Pointing from a wrong name to the right one."""

from __future__ import annotations

from collections.abc import Collection

from tierkeep.workspace.suggestions import suggestion
from tierkeep.workspace.text.sanitizer import one_line


def nearest(word: str, known: Collection[str]) -> str:
    if hint := suggestion(word, known):
        return hint.strip()
    return f"There are: {one_line(', '.join(known), 600)}." if known else "There are none."
