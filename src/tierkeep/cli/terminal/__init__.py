"""Reports for a person at a terminal. Everywhere else, a command prints its plain form."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from tierkeep.cli.terminal.widgets import Screen


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") not in ("dumb", "unknown")


def screen() -> Screen | None:
    """Standard output, if it is a terminal and this Python has Rich."""
    if not is_terminal(sys.stdout):
        return None
    try:
        from tierkeep.cli.terminal.widgets import Screen
    except ImportError:
        return None
    return Screen()
