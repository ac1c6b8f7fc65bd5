"""How a file that people edited differs from ours."""

from __future__ import annotations

import difflib

from tierkeep.workspace import text_files

LINES, WIDTH = 40, 200
_LARGEST = 1_000_000


def diff(path: str, theirs: bytes, ours: bytes) -> str:
    """What would change if they took ours."""
    try:
        if len(theirs) > _LARGEST:
            raise ValueError(f"it has more than {_LARGEST:,} bytes")
        old, new = (
            text_files.repair_stray_bytes(text_files.decode(d)[0]).splitlines()
            for d in (theirs, ours)
        )
    except ValueError as error:
        return f"It cannot be compared: {error}."
    lines = difflib.unified_diff(old, new, f"yours/{path}", f"ours/{path}", n=2, lineterm="")
    return "\n".join(lines) or "Only its encoding or line ends differ."


def truncate(text: str) -> str:
    lines = text.split("\n")
    shown = [line[:WIDTH] + " ..." * (len(line) > WIDTH) for line in lines[:LINES]]
    return "\n".join(shown + [f"... and {len(lines) - LINES} more lines"] * (len(lines) > LINES))
