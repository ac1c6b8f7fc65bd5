"""Telling raw data from something that was learned from it."""

from __future__ import annotations

import re

MAX_CHARACTERS = 1000
_MAX_LINES = 12
_ROWS = 4
_SHAPES = {
    "a stack trace": r"Traceback \(most recent call last\)|(?:^\s+at \S.*:\d+\)?\s*){2}",
    "JSON": r"""\A\s*(?:```\w*\s*)?[\[{\s]*\{\s*["'][^"'\n]+["']\s*:[\s\S]*[\]}][\s`]*\Z"""
    r'|(?:"[^"\n]+"\s*:[^:]*){5}',
    "a log": r"(?:^\W{0,3}(?:[\d/-]{8,10}[T ]|)\d\d:\d\d.*\n?){3}",
    "a diff": r"^@@ -\d+.* @@",
    "encoded data": r"[A-Za-z0-9+=]{100}|[A-Za-z0-9+/=]{200}",
}


def _is_table(lines: list[str]) -> bool:
    rows = [line for line in lines if not line.rstrip().endswith((".", ":"))]
    for separator in ",\t|;":
        counts = [row.count(separator) for row in rows if row.count(separator) >= 2]
        if any(counts.count(count) >= _ROWS for count in counts):
            return True
    return False


def kind_of(text: str) -> str | None:
    """What sort of raw data a text is, if it is any."""
    lines = text.strip().splitlines()
    if len(text) > MAX_CHARACTERS or len(lines) > _MAX_LINES:
        return f"more than {MAX_CHARACTERS:,} characters or {_MAX_LINES} lines"
    for name, pattern in _SHAPES.items():
        if re.search(pattern, text, re.MULTILINE):
            return name
    if _is_table(lines):
        return "a table"
    signs = "".join(text.split())
    if len(signs) > 60 and sum(map(str.isalpha, signs)) < len(signs) / 4:
        return "mostly numbers"
    return None
