"""Writes and strips git's conflict markers."""

from __future__ import annotations

from tierkeep.workspace import text_files

MARKERS = ("<<<<<<< ", "||||||| ", ">>>>>>> ")
OPENING, MIDDLE, CLOSING = "<<<<<<< ours", "=======", ">>>>>>> theirs"


def with_markers(ours: str, theirs: str) -> str:
    ours, theirs = (text if text[-1:] in "\r\n" else text + "\n" for text in (ours, theirs))
    return f"{OPENING}\n{ours}{MIDDLE}\n{theirs}{CLOSING}\n"


def _is_marker(line: str) -> bool:
    return line.startswith(MARKERS) or line.rstrip() == MIDDLE


def strip_markers(data: bytes | None) -> str:
    """Decode a file, keeping both sides of any conflict. Raises ValueError if it is not text."""
    text = text_files.decode(data or b"")[0]
    lines = text.splitlines(keepends=True)
    if all(any(line.startswith(mark) for line in lines) for mark in MARKERS[::2]):
        return "".join(line for line in lines if not _is_marker(line))
    return text
