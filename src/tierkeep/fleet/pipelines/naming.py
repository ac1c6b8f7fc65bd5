"""Pointing from a wrong name to the right one."""

from __future__ import annotations

import difflib
from collections.abc import Collection

from tierkeep.secrets.quoting import one_line


def nearest(word: str, known: Collection[str]) -> str:
    if close := difflib.get_close_matches(word[:60].lower(), list(known), 1):
        return f"Did you mean `{close[0]}`?"
    return f"There are: {one_line(', '.join(known), 600)}." if known else "There are none."
