"""The items that a source is split into, and the size limits of a source."""

from __future__ import annotations

import re
from dataclasses import dataclass

MAX_BYTES = 10_000_000
MAX_ITEMS = 50_000
MAX_DEPTH = 20
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,40}m")


def strip_colours(text: str) -> str:
    """Remove the colour codes from text that was captured from a terminal."""
    return _COLOUR.sub("", text)


@dataclass(frozen=True)
class ImportItem:
    """`place` locates it in the source. `headings` are those above it, outermost first.

    An `archive_only` item is metadata about the source, or is too large to be useful as memory.
    A `key` is the part of the text that identifies an item whose other words may change.
    `redacted` names a credential that the source's reader has removed already.
    `kind` helps to place the item, and is not added to its text: an entity's type in a graph, or
    the name of its file in a folder. `is_numbered` means that it may be one step of several.
    """

    place: str
    text: str
    headings: tuple[str, ...] = ()
    written: float | None = None
    archive_only: bool = False
    unread_date: bool = False
    cites: tuple[str, ...] = ()
    key: str = ""
    redacted: str = ""
    kind: str = ""
    is_numbered: bool = False


class UnusableSource(Exception):
    """The message is the cause, worded to follow "cannot be imported:"."""
