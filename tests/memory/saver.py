"""A process that saves: saver.py ROOT SAVES [FAULT STEP].

With a fault, it is killed or finds the disk full just before that step of its work on the disk.
"""

import errno
import json
import os
import signal
import sys
import time

from tierkeep.memory.caller import Caller
from tierkeep.tools.dispatch import call
from tierkeep.workspace.repo import Repo

root, saves, *fault = sys.argv[1:]
steps = 0


def count_step(event, arguments):
    global steps
    writes = event == "open" and isinstance(arguments[0], int)
    if writes or event in ("os.rename", "os.chmod"):
        steps += 1
        if fault == ["kill", str(steps)]:
            os.kill(os.getpid(), signal.SIGKILL)
        if fault == ["full", str(steps)]:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


sys.addaudithook(count_step)
for name, arguments in json.loads(saves):
    print(json.dumps(call(Repo(root), name, arguments, Caller("default"), time.time())))
