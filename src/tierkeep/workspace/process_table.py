"""Reads what the operating system says about other processes, from /proc or from `ps`.

Linux tells everything. Other Unix systems give ids and environments, and Windows gives nothing.
"""

from __future__ import annotations

import os
import sys
import time

from tierkeep.workspace import files, invoker

_MAX_ANCESTORS = 200


class Process:
    """One running process. Where /proc is missing, only `id`, `parent` and `group` are known."""

    def __init__(self, pid: int, parent: int, group: int = 0) -> None:
        self.id = pid
        self.parent = parent
        self.group = group
        self.name = ""
        self.session = 0
        self.has_terminal = True
        self.started = 0.0
        self.variables: dict[str, str] = {}  # Only `ancestors` fills this in.


def _pids() -> list[int]:
    return [int(name) for name in files.list_dir("/proc") if name.isdecimal()]


def _read(pid: int, name: str) -> bytes:
    """A file of /proc/PID. It is empty if the process has ended or is another user's."""
    try:
        return files.read(f"/proc/{pid}/{name}") or b""
    except OSError:
        return b""


def _read_link(pid: int, name: str) -> str | None:
    try:
        return os.readlink(f"/proc/{pid}/{name}")
    except OSError:
        return None


def _ps(*options: str, timeout: float) -> list[bytes]:
    """The lines that `ps` prints. It is run directly, because `processes` imports this module."""
    import subprocess

    try:
        limit = invoker.time_limit(timeout)
        done = subprocess.run(["/bin/ps", *options], input=b"", capture_output=True, timeout=limit)
    except (OSError, subprocess.TimeoutExpired):
        return []
    return done.stdout.splitlines()


def _from_proc(pid: int) -> Process | None:
    if sys.platform != "linux":
        return None
    head, _, rest = os.fsdecode(_read(pid, "stat")).rpartition(")")
    fields = rest.split()
    try:
        process = Process(pid, int(fields[1]), int(fields[2]))
        process.name, process.session = head.partition("(")[2], int(fields[3])
        process.has_terminal = fields[4] != "0"
        booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
        process.started = booted + int(fields[19]) / os.sysconf("SC_CLK_TCK")
    except (OSError, ValueError, IndexError):
        return None
    return process


def _from_ps() -> dict[int, Process]:
    lines = _ps("-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid=", timeout=5)
    rows = [list(map(int, line.split())) for line in lines if line.replace(b" ", b"").isdigit()]
    return {row[0]: Process(*row) for row in rows if len(row) == 3}


def _has_proc() -> bool:
    return _from_proc(os.getpid()) is not None


def ancestors(pid: int | None = None) -> list[Process]:
    """A process, by default this one, then its parent, and so on."""
    if os.name == "nt":
        return []
    look_up = _from_proc if _has_proc() else _from_ps().get
    found: list[Process] = []
    pid = pid or os.getpid()
    while pid and len(found) < _MAX_ANCESTORS and (process := look_up(pid)):
        for pair in filter(None, os.fsdecode(_read(pid, "environ")).split("\0")):
            name, _, value = pair.partition("=")
            process.variables[name] = value
        found.append(process)
        pid = process.parent
    return found


def descendant_groups(group: int) -> set[int]:
    """A process group, and the group of every process that descends from one of its members."""
    table = list(filter(None, map(_from_proc, _pids())) if _has_proc() else _from_ps().values())
    family = {process.id for process in table if process.group == group}
    while children := {process.id for process in table if process.parent in family} - family:
        family |= children
    return {group} | {process.group for process in table if process.id in family}


def environments() -> dict[int, bytes]:
    """Each process's variables as raw text, in which NUL bytes or spaces separate them."""
    if _has_proc():
        return {pid: _read(pid, "environ") for pid in _pids()}
    lines = _ps("-AEww", "-o", "pid=", "-o", "command=", timeout=10)
    by_first_word = {line.lstrip().partition(b" ")[0]: line for line in lines}
    return {int(word): line for word, line in by_first_word.items() if word.isdigit()}


def working_directories() -> dict[int, str]:
    """The current folder of each process that this user may inspect. Linux only."""
    return {pid: folder for pid in _pids() if (folder := _read_link(pid, "cwd"))}


def command_line(pid: int) -> list[bytes]:
    """A process's program and arguments. Without /proc, an argument is split at its spaces."""
    if _has_proc():
        return _read(pid, "cmdline").split(b"\0")
    return b" ".join(_ps("-ww", "-o", "args=", "-p", str(pid), timeout=5)).split()


def socket_holders(inode: str) -> list[int]:
    """The processes that have a socket open, of those that this user may inspect. Linux only."""
    holders = []
    for pid in _pids():
        try:
            descriptors = os.listdir(f"/proc/{pid}/fd")
        except OSError:
            continue
        if any(_read_link(pid, f"fd/{number}") == f"socket:[{inode}]" for number in descriptors):
            holders.append(pid)
    return holders
