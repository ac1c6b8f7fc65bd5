"""The right to make one particular call, which one thread of one process has at a time."""

from __future__ import annotations

import os
from contextlib import suppress

from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.locks import Lock


class CallLock:
    """It is a lock, so a server that dies in the middle of a call does not bar the retry."""

    def __init__(self, path: str) -> None:
        self._lock = Lock(path, wait=0)
        self._held = False

    def acquire(self) -> bool:
        try:
            descriptor = self._lock.__enter__()
        except Refusal:
            return False
        # The last holder may have removed the file between our opening it and locking it.
        with suppress(FileNotFoundError):
            self._held = os.path.samestat(os.fstat(descriptor), os.stat(self._lock.path))
        if not self._held:
            self._lock.__exit__()
        return self._held

    def release(self) -> None:
        if self._held:
            self._held = False
            with suppress(OSError):  # Windows does not remove an open file
                os.unlink(self._lock.path)
            self._lock.__exit__()
