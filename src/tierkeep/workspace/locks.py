"""Exclusive locks, which the system releases when their holder dies."""

from __future__ import annotations

import os
import sys
import time

from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.files import open_making_folders

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.workspace.repo import Repo

if sys.platform == "win32":
    import msvcrt

    def _take(descriptor: int) -> None:
        # Far past the end, since Windows bars reading a locked range.
        os.lseek(descriptor, 1 << 30, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        os.lseek(descriptor, 0, os.SEEK_SET)
else:
    import fcntl

    def _take(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


class Lock:
    """`with Lock(path) as descriptor`: the file is open for reading and writing meanwhile."""

    __slots__ = ("descriptor", "path", "wait")

    def __init__(self, path: str, wait: float = 60) -> None:
        self.path = path
        self.wait = wait

    def __enter__(self) -> int:
        self.descriptor = open_making_folders(self.path, os.O_RDWR | os.O_CREAT)
        give_up = time.monotonic() + self.wait
        while True:
            try:
                _take(self.descriptor)
                return self.descriptor
            except (BlockingIOError, PermissionError):
                if time.monotonic() > give_up:
                    os.close(self.descriptor)
                    raise Refusal(
                        f"Another Tierkeep process has held {self.path} for {self.wait:g} seconds. "
                        "Nothing was changed. Try again."
                    ) from None
                time.sleep(0.002)

    def __exit__(self, *error: object) -> None:
        os.close(self.descriptor)


def write_lock(repo: Repo, wait: float = 60) -> Lock:
    """The one lock under which a work tree's protected files and baseline change."""
    return Lock(repo.local("write.lock"), wait)
