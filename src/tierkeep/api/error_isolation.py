"""Keeping a fault or a delay in memory away from the tool that uses it."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from typing import TypeVar

from tierkeep.workspace.text.sanitizer import one_line

T = TypeVar("T")
PATIENCE = 5.0


def spared(what: str, step: Callable[[], T]) -> T | None:
    """The step's result, or None and a warning. Standard output may be the server's wire."""
    try:
        return step()
    except Exception as error:
        reason = one_line(str(error) or type(error).__name__, 600)
        logging.getLogger("tierkeep").warning("Tierkeep could not %s: %s", what, reason)
        return None


def written(what: str, write: Callable[[], object]) -> bool:
    """Whether a write was made in good time. A late one goes on by itself.

    It may wait a minute for the write lock, and a client that gave up meanwhile would call again.
    """
    done = threading.Event()

    def attempt() -> None:
        write()
        done.set()

    thread = threading.Thread(target=spared, args=(what, attempt), daemon=False)
    spared(what, thread.start)
    if thread.is_alive():
        thread.join(PATIENCE)
    return done.is_set()
