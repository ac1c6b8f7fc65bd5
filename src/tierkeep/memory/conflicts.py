"""Git's conflict markers: writing them, and reading a file that has them."""

from __future__ import annotations

from tierkeep.workspace import text_files

MARKERS = ("<<<<<<< ", "||||||| ", ">>>>>>> ")
OPENING, MIDDLE, CLOSING = "<<<<<<< ours", "=======", ">>>>>>> theirs"


def marked(ours: str, theirs: str) -> str:
    ours, theirs = (text + "\n" * (text[-1:] not in "\r\n") for text in (ours, theirs))
    return f"{OPENING}\n{ours}{MIDDLE}\n{theirs}{CLOSING}\n"


def _is_marker(line: str) -> bool:
    return line.startswith(MARKERS) or line.rstrip() == MIDDLE


def unmarked(data: bytes | None) -> str:
    """A file's text, with both sides of a conflict. Raises ValueError for what is not text."""
    text = text_files.decode(data or b"")[0]
    lines = text.splitlines(keepends=True)
    if all(any(line.startswith(mark) for line in lines) for mark in MARKERS[::2]):
        return "".join(line for line in lines if not _is_marker(line))
    return text
