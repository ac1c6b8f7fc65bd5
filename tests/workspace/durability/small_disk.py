"""Saves on a full disk: small_disk.py REPOSITORY MOUNT SAVE, in a mount namespace of its own.

One more block is left free each time, until the save fits. It prints what each try did.
"""

import json
import os
import shutil
import sys
from pathlib import Path

from support.project import Project

source, mount, save = Path(sys.argv[1]), Path(sys.argv[2]), json.loads(sys.argv[3])
project = Project(shutil.copytree(source, mount / "repo"), home=source.parent / "home")
before, filler = project.files(), mount / "filler"

for free in range(100):
    disk = os.statvfs(mount)
    filler.write_bytes(bytes((disk.f_bavail - free) * disk.f_frsize))
    result = project.tool("memory_save", save)
    loaded = project.tool("memory_load")
    filler.unlink()
    project.tool("memory_load")  # with room again, this would complete a write that was left
    print(json.dumps({"result": result, "loaded": loaded, "changed": project.files() != before}))
    if "error" not in result:
        break
