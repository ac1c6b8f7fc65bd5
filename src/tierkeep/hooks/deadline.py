"""A hook's own deadline. The host gives it 30 seconds, and lets the call through after them."""

from __future__ import annotations

import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from threading import Timer

LATEST = 26


class _Alarm:
    def __init__(self) -> None:
        self.began = 0.0
        self.give_up: Callable[[int], None] | None = None
        self.timer: Timer | None = None

    def set(self, seconds: int) -> None:
        give_up, left = self.give_up, max(round(self.began + seconds - time.monotonic()), 1)
        if give_up is None:
            return
        if sys.platform == "win32":
            import threading

            if self.timer:
                self.timer.cancel()
            self.timer = threading.Timer(left, give_up, [seconds])
            self.timer.start()
        else:
            import _signal  # type: ignore[import-not-found]  # `signal` imports enum

            _signal.signal(_signal.SIGALRM, lambda *_: give_up(seconds))
            _signal.alarm(left)


_ALARM = _Alarm()


def start(seconds: int, give_up: Callable[[int], None]) -> None:
    _ALARM.began, _ALARM.give_up = time.monotonic(), give_up
    _ALARM.set(seconds)


def extend() -> None:
    """Make room for a workflow's steps."""
    _ALARM.set(LATEST)
