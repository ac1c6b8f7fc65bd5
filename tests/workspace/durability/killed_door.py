"""The shell door, which dies in its second write: killed_door.py POINT tool memory_save.

A point lies before and after each call by which a write touches the disk. A signal from outside
would mostly land in the interpreter's start, so the process sends SIGKILL to itself. With a POINT
of 0 it lives, and says how many points there were.
"""

import os
import signal
import sys

from tierkeep.cli.main import main
from tierkeep.workspace.journal import Writer

DISK = {"open", "write", "flush", "fsync", "chmod", "mkdir", "replace", "unlink", "__exit__"}
fatal = int(sys.argv.pop(1))
commit = Writer.commit
points = writes = 0


def count(frame, event, function):
    global points
    if event in ("c_call", "c_return") and function.__name__ in DISK:
        points += 1
        if points == fatal:
            os.kill(os.getpid(), signal.SIGKILL)


def watched(*arguments, **facts):
    global writes
    writes += 1
    sys.setprofile(count if writes == 2 else None)
    commit(*arguments, **facts)
    sys.setprofile(None)
    print(points, file=sys.stderr, flush=True)


Writer.commit = watched
sys.exit(main())
