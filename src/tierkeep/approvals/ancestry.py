"""The processes that started this one. Linux tells all, other Unixes the ids, Windows nothing."""

from __future__ import annotations

import os
import sys
import time
from itertools import pairwise

from tierkeep.workspace import files, processes
from tierkeep.workspace.errors import Refusal

_DEEPEST = 200
# Beside the first process, these adopt one whose parent has ended.
_ADOPTERS = ("systemd", "init", "tini", "docker-init", "dumb-init")


class Process:
    """`started` is 0 where it is not known."""

    def __init__(self, number: int, parent: int) -> None:
        self.id = number
        self.parent = parent
        self.name = ""
        self.session = 0
        self.has_terminal = True
        self.started = 0.0
        self.variables: dict[str, str] = {}


def _from_proc(number: int) -> Process | None:
    if sys.platform != "linux":
        return None
    try:
        head, _, rest = os.fsdecode(files.read(f"/proc/{number}/stat") or b"").rpartition(")")
        fields = rest.split()
        process = Process(number, int(fields[1]))
        process.name, process.session = head.partition("(")[2], int(fields[3])
        process.has_terminal = fields[4] != "0"
        booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
        process.started = booted + int(fields[19]) / os.sysconf("SC_CLK_TCK")
    except (OSError, ValueError, IndexError):
        return None
    try:
        pairs = os.fsdecode(files.read(f"/proc/{number}/environ") or b"").split("\0")
    except OSError:
        pairs = []  # another user's
    process.variables = {pair.partition("=")[0]: pair.partition("=")[2] for pair in pairs}
    return process


def _from_ps() -> dict[int, Process]:
    try:
        done = processes.run(["/bin/ps", "-A", "-o", "pid=", "-o", "ppid="], timeout=5)
        rows = [[int(word) for word in row.split()] for row in done.stdout.splitlines()]
        return {number: Process(number, parent) for number, parent in rows}
    except (Refusal, ValueError):
        return {}


def line(first: int | None = None) -> list[Process]:
    """A process, by default this one, its parent, and so on."""
    if os.name == "nt":
        return []
    look_up = _from_proc if _from_proc(os.getpid()) else _from_ps().get
    found: list[Process] = []
    number = first or os.getpid()
    while number and len(found) < _DEEPEST and (process := look_up(number)):
        found.append(process)
        number = process.parent
    return found


def cut_loose_at(ancestors: list[Process]) -> float:
    """When the eldest began, if it has lost its parent and none of them has a terminal."""
    for child, parent in pairwise(ancestors):
        if child.has_terminal:
            break
        if parent.id == 1 or parent.name in _ADOPTERS:
            return child.started if child.session != parent.session else 0.0
    return 0.0
