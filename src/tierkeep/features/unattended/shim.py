"""A `tierkeep` script that jobs and pipeline steps can call, even if Tierkeep is not installed."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys

from tierkeep.workspace import files
from tierkeep.workspace.repo import Repo


def path_with_tierkeep(repo: Repo, folder: str) -> str:
    """Write the script under `folder`, and return a PATH that finds it first."""
    engine = repo.engine_argv()
    scripts = {"tierkeep": f'#!/bin/sh\nexec {shlex.join(engine)} "$@"\n'}
    if sys.platform == "win32":  # There a job runs in cmd, and a step in Git's sh.
        scripts["tierkeep.cmd"] = f"@{subprocess.list2cmdline(engine)} %*\r\n"
    programs = os.path.join(folder, "bin")
    for name, text in scripts.items():
        script = os.path.join(programs, name)
        with open(files.open_making_folders(script, os.O_WRONLY | os.O_CREAT, 0o700), "wb") as file:
            file.write(os.fsencode(text))
    return os.pathsep.join([programs, *os.get_exec_path()])
