"""Running a state's command to its end or its time limit, and keeping what it printed."""

from __future__ import annotations

import os
import shlex
import sys
import tempfile
import threading
from collections.abc import Mapping

from tierkeep import unattended
from tierkeep.fleet.pipelines import strays
from tierkeep.fleet.pipelines.model import State
from tierkeep.governance.workflows import shells
from tierkeep.secrets.quoting import shown
from tierkeep.workspace import files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo

# After the time limit, until a command that was not found by its variables is killed by its group.
_GRACE = 5
_MOST_SAID = 100_000


def _path_with_tierkeep(repo: Repo, folder: str) -> str:
    """`tierkeep` is the engine that runs this tick, so a clone needs no install."""
    engine = [sys.executable, "-I", *([repo.launcher] if repo.launcher else ["-m", "tierkeep"])]
    program = os.path.join(folder, "bin", "tierkeep")
    with open(files.open_making_folders(program, os.O_WRONLY | os.O_CREAT, 0o700), "wb") as file:
        file.write(os.fsencode(f'#!/bin/sh\nexec {shlex.join(engine)} "$@"\n'))
    return os.pathsep.join([os.path.dirname(program), *os.get_exec_path()])


def run(repo: Repo, state: State, variables: Mapping[str, str], seal: str) -> tuple[bool, str, str]:
    """Whether it succeeded, how it ended, and its output. Raises OSError if it cannot start."""
    late = threading.Event()

    def stop() -> None:
        late.set()
        strays.end(seal)

    timer = threading.Timer(state.seconds, stop)
    timer.start()
    try:
        with tempfile.TemporaryDirectory() as folder:
            argv = shells.command("sh", f"exec 2>&1; set -e; {state.command}\n", [], folder)
            env = {**variables, "PATH": _path_with_tierkeep(repo, folder)}
            done = unattended.run_contained(argv, repo.root, state.seconds + _GRACE, env)
        ok, how, said = not done.status, f"ended with exit status {done.status}", done.said
    except Refusal as refusal:
        ok, how, said = False, f"failed: {refusal}", ""
    finally:
        timer.cancel()
        timer.join()
    if late.is_set():
        ok, how = False, f"timed out, and was stopped after {state.seconds:g} seconds"
    return ok, f"The command {how}.", shown(said, _MOST_SAID)
