"""Ending what is left of a step. Its processes are known by the secret that they inherited."""

from __future__ import annotations

import os
import re
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import suppress

from tierkeep.fleet.pipelines import claims
from tierkeep.workspace import files, processes
from tierkeep.workspace.errors import Refusal

_GRACE, _PATIENCE = 2, 30
_SECRET = re.compile(rf"(?:^|[\0 ]){claims.VARIABLE}=(\w+)".encode())


def _environments() -> Iterator[tuple[int, bytes]]:
    if os.path.exists("/proc/self/environ"):
        for name in filter(str.isdigit, files.names("/proc")):
            with suppress(OSError):
                yield int(name), files.read(f"/proc/{name}/environ") or b""
        return
    with suppress(Refusal, ValueError):
        argv = ["ps", "-AEww", "-o", "pid=", "-o", "command="]
        for line in processes.run(argv, timeout=10).stdout.splitlines():
            yield int(line.split()[0]), line


def _of(seal: str) -> list[int]:
    return [
        process
        for process, variables in _environments()
        if process != os.getpid()
        and any(claims.seal_of(secret.decode()) == seal for secret in _SECRET.findall(variables))
    ]


def end(seal: str) -> bool:
    """Whether none is left. Asking first lets git take its lock files away."""
    if sys.platform == "win32":
        return True
    began, asked = time.monotonic(), set()
    while found := _of(seal):
        waited = time.monotonic() - began
        if waited > _PATIENCE:
            return False
        for process in found:
            if waited > _GRACE or process not in asked:
                asked.add(process)
                with suppress(OSError):
                    os.kill(process, signal.SIGKILL if waited > _GRACE else signal.SIGTERM)
        time.sleep(0.05)
    return True
