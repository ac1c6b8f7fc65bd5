"""Keeps an error or a delay in memory from affecting the tool that uses it."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from typing import TypeVar

from tierkeep.workspace.text.sanitizer import one_line

T = TypeVar("T")
WAIT_SECONDS = 5.0


def try_or_warn(what: str, step: Callable[[], T]) -> T | None:
    """Return the step's result, or log a warning. Standard output may be the MCP transport."""
    try:
        return step()
    except Exception as error:
        reason = one_line(str(error) or type(error).__name__, 600)
        logging.getLogger("tierkeep").warning("Tierkeep could not %s: %s", what, reason)
        return None


def write_or_warn(what: str, write: Callable[[], object]) -> bool:
    """Return whether a write finished within WAIT_SECONDS. A late one continues in its thread.

    It may wait a minute for the write lock, and a client that gave up meanwhile would call again.
    """
    done = threading.Event()

    def attempt() -> None:
        write()
        done.set()

    thread = threading.Thread(target=try_or_warn, args=(what, attempt), daemon=False)
    try_or_warn(what, thread.start)
    if thread.is_alive():
        thread.join(WAIT_SECONDS)
    return done.is_set()
