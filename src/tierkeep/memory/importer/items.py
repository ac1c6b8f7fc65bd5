"""The pieces into which a source is cut, and the limits of a source."""

from __future__ import annotations

import re
from dataclasses import dataclass

MAX_BYTES = 10_000_000
MAX_ITEMS = 50_000
MAX_DEPTH = 20
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,40}m")


def uncoloured(text: str) -> str:
    """Text that was captured from a terminal, without its colour codes."""
    return _COLOUR.sub("", text)


@dataclass(frozen=True)
class ImportItem:
    """`place` says where the source has it. `headings` are those over it, outermost first.

    An `aside` is about the source, or is too bulky to be read as memory, and goes to the archive.
    """

    place: str
    text: str
    headings: tuple[str, ...] = ()
    written: float | None = None
    aside: bool = False
    unread_date: bool = False


class Unusable(Exception):
    """The message is the cause, worded to follow "cannot be imported:"."""
