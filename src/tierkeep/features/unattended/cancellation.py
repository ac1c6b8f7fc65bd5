"""Stops the runs of agents and scheduled commands, on a signal or at their time limit."""

from __future__ import annotations

import signal
import threading
from types import FrameType
from weakref import WeakSet

from tierkeep.features.unattended.agent_run import RunResult
from tierkeep.workspace import processes

STOPPED = "Tierkeep was told to stop."
_stop_flags: WeakSet[threading.Event] = WeakSet()


class _StopHandler:
    def __init__(self, number: int) -> None:
        self.previous = signal.getsignal(number)

    def __call__(self, number: int, frame: FrameType | None) -> None:
        for flag in list(_stop_flags):
            flag.set()
        if not callable(self.previous):
            raise SystemExit(128 + number)  # Unwinding ends and records each run.
        self.previous(number, frame)


def stop_flag() -> threading.Event:
    """A new event that is set when this process gets a signal to stop."""
    flag = threading.Event()
    _stop_flags.add(flag)
    if threading.current_thread() is threading.main_thread():
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            number = getattr(signal, name, None)
            handler = signal.getsignal(number) if number else signal.SIG_IGN
            if number and handler != signal.SIG_IGN and not isinstance(handler, _StopHandler):
                signal.signal(number, _StopHandler(number))
    return flag


def wait(child: processes.Supervised, seconds: float, stop: threading.Event) -> RunResult | None:
    """Wait for a child. Returns a result if it was stopped, or None if it ended by itself."""
    if child.wait(seconds, stop):
        return None
    if stop.is_set():
        return RunResult("failed", cause=STOPPED)
    return RunResult("timed-out", cause=f"It was stopped after {seconds:g} seconds.")
