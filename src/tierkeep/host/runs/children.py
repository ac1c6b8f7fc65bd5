"""Agent processes: none outlives its run, or us."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from types import FrameType
from weakref import WeakSet

from tierkeep.fleet.errands import Outcome
from tierkeep.workspace import files

STOPPED = "Tierkeep was told to stop."
_GRACE = 2
# Its input closes unanswered when we die, even by SIGKILL.
_KEEPER = f'read -r _ || {{ kill -s TERM -- "-$0" && sleep {_GRACE} && kill -s KILL -- "-$0"; }}'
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


def wait(process: subprocess.Popen[bytes], seconds: float, stop: threading.Event) -> Outcome | None:
    """How it ended, unless that was by itself."""
    until = time.monotonic() + seconds
    while process.poll() is None:
        if stop.wait(0.02):
            return Outcome("failed", cause=STOPPED)
        if time.monotonic() >= until:
            return Outcome("timed-out", cause=f"It was stopped after {seconds:g} seconds.")
    return None


def _table() -> Iterator[list[int]]:
    """Each process's id, parent and group."""
    if os.path.exists("/proc/self/stat"):
        for name in filter(str.isdigit, files.names("/proc")):
            with suppress(OSError), open(f"/proc/{name}/stat", "rb") as file:
                yield [int(name), *map(int, file.read().rpartition(b")")[2].split()[1:3])]
        return
    with suppress(OSError, subprocess.TimeoutExpired):
        argv = ["ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid="]
        for line in subprocess.run(argv, capture_output=True, timeout=5).stdout.splitlines():
            yield [int(word) for word in line.split()]


def _groups(leader: int) -> set[int]:
    """Copilot gives each shell a process group of its own."""
    rows = [row for row in _table() if len(row) == 3]
    family, groups = {pid for pid, _, group in rows if group == leader}, {leader}
    while more := {pid: group for pid, up, group in rows if up in family and pid not in family}:
        family.update(more)
        groups.update(more.values())
    return groups


def end(process: subprocess.Popen[bytes], *, gently: bool = True) -> None:
    """With all that it started. Asking first lets git take its lock files away."""
    if sys.platform == "win32":
        if process.poll() is None:
            with suppress(OSError, subprocess.TimeoutExpired):
                argv = ["taskkill", "/F", "/T", "/PID", str(process.pid)]
                subprocess.run(argv, capture_output=True, timeout=10, check=False)
        return
    if not gently:
        _send({process.pid}, signal.SIGSTOP)
    groups = _groups(process.pid)
    if gently and _send(groups, signal.SIGTERM):
        give_up = time.monotonic() + _GRACE
        while (process.poll() is None or _send(groups, 0)) and time.monotonic() < give_up:
            time.sleep(0.02)
    _send(groups | _groups(process.pid), signal.SIGKILL)
    process.wait()


def _send(groups: set[int], number: int) -> bool:
    reached = False
    for group in groups:
        with suppress(OSError):
            os.killpg(group, number)
            reached = True
    return reached


@contextmanager
def _kept(leader: int) -> Iterator[None]:
    if sys.platform == "win32":
        yield
        return
    keeper = subprocess.Popen(
        ["/bin/sh", "-c", _KEEPER, str(leader)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield
    finally:
        keeper.communicate(b"\n")


@contextmanager
def started(
    argv: list[str], folder: str, env: Mapping[str, str]
) -> Iterator[subprocess.Popen[bytes]]:
    """It leads a session of its own, so it has no terminal to prompt on."""
    process = subprocess.Popen(
        argv,
        cwd=folder,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    try:
        with _kept(process.pid):
            try:
                yield process
            finally:
                end(process)
    finally:
        if process.returncode is None:  # the keeper could not be started
            end(process)
