"""Exclusive locks, which the system releases when their holder dies."""

from __future__ import annotations

import _thread
import os
import sys
import time

from tierkeep.workspace import invoker
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.files import open_making_folders

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.workspace.repo import Repo

# A wait up to this long only asks whether the lock is free, and the caller acts on the answer.
_PROBE_SECONDS = 1
_ANNOUNCE_SECONDS = 3
# Each lock that this process holds, with the thread that took it.
_held: set[tuple[int, str]] = set()

if sys.platform == "win32":
    import msvcrt

    def _acquire(descriptor: int) -> None:
        # Far past the end, since Windows bars reading a locked range.
        os.lseek(descriptor, 1 << 30, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        os.lseek(descriptor, 0, os.SEEK_SET)
else:
    import fcntl

    def _acquire(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


class Lock:
    """`with Lock(path) as descriptor`: the file is open for reading and writing meanwhile.

    After `wait` seconds it raises Refusal. A person's command waits on instead, and says so.
    """

    __slots__ = ("_holder", "descriptor", "path", "wait")

    def __init__(self, path: str, wait: float = 60) -> None:
        self.path = path
        self.wait = wait

    def __enter__(self) -> int:
        self.descriptor = open_making_folders(self.path, os.O_RDWR | os.O_CREAT)
        self._holder = (_thread.get_ident(), self.path)
        try:
            self._acquire()
        except BaseException:
            os.close(self.descriptor)
            raise
        _held.add(self._holder)
        return self.descriptor

    def _acquire(self) -> None:
        # A thread that holds the lock already would wait for itself for ever.
        may_wait_on = self.wait > _PROBE_SECONDS and self._holder not in _held
        limit = invoker.time_limit(self.wait) if may_wait_on else self.wait
        began, announced = time.monotonic(), False
        while True:
            try:
                return _acquire(self.descriptor)
            except (BlockingIOError, PermissionError):
                waited = time.monotonic() - began
            if limit is not None and waited > limit:
                raise Refusal(
                    f"Another Tierkeep process has held {self.path} for {limit:g} seconds. "
                    "Nothing was changed. Try again."
                )
            if limit is None and waited > _ANNOUNCE_SECONDS and not announced:
                announced = True
                message = f"Waiting for another Tierkeep process, which holds {self.path}."
                print(f"tierkeep: {message} Ctrl-C stops this.", file=sys.stderr, flush=True)
            time.sleep(0.002)

    def __exit__(self, *error: object) -> None:
        _held.discard(self._holder)
        os.close(self.descriptor)


def write_lock(repo: Repo, wait: float = 60) -> Lock:
    """The one lock under which a work tree's protected files and baseline change."""
    return Lock(repo.state_path("write.lock"), wait)
