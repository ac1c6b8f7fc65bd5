"""Stopping the runs of agents and scheduled commands, on a signal or at their time limit."""

from __future__ import annotations

import signal
import threading
from types import FrameType
from weakref import WeakSet

from tierkeep.features.unattended.agent_run import RunResult
from tierkeep.workspace import processes

STOPPED = "Tierkeep was told to stop."
_flags: WeakSet[threading.Event] = WeakSet()


class _Handler:
    def __init__(self, number: int) -> None:
        self.before = signal.getsignal(number)

    def __call__(self, number: int, frame: FrameType | None) -> None:
        stop_all()
        if not callable(self.before):
            raise SystemExit(128 + number)  # so that each run is ended and recorded first
        self.before(number, frame)


def stop_all() -> None:
    for flag in list(_flags):
        flag.set()


def stop_flag() -> threading.Event:
    """It is set when this process is told to stop."""
    flag = threading.Event()
    _flags.add(flag)
    if threading.current_thread() is threading.main_thread():
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            number = getattr(signal, name, None)
            now = signal.getsignal(number) if number else signal.SIG_IGN
            if number and now != signal.SIG_IGN and not isinstance(now, _Handler):
                signal.signal(number, _Handler(number))
    return flag


def wait(child: processes.Supervised, seconds: float, stop: threading.Event) -> RunResult | None:
    """The outcome of a run that is cut short, or None if it ends by itself."""
    if child.wait(seconds, stop):
        return None
    if stop.is_set():
        return RunResult("failed", cause=STOPPED)
    return RunResult("timed-out", cause=f"It was stopped after {seconds:g} seconds.")
