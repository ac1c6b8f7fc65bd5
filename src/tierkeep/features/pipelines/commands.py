"""Running a state's command to its end or its time limit, and keeping what it printed."""

from __future__ import annotations

import tempfile
import threading
from collections.abc import Mapping

from tierkeep.features.pipelines import orphans
from tierkeep.features.pipelines.model import PipelineState
from tierkeep.features.unattended import shim
from tierkeep.rules.scripts import shells
from tierkeep.workspace import processes
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import sanitize

# After the time limit, until a command that was not found by its variables is killed by its group.
_GRACE = 5
_MOST_SAID = 100_000


def run(
    repo: Repo, state: PipelineState, variables: Mapping[str, str], seal: str
) -> tuple[bool, str, str]:
    """Whether it succeeded, how it ended, and its output. Raises OSError if it cannot start."""
    late = threading.Event()

    def stop() -> None:
        late.set()
        orphans.end(seal)

    timer = threading.Timer(state.seconds, stop)
    timer.start()
    try:
        with tempfile.TemporaryDirectory() as folder:
            argv = shells.build_command("sh", f"exec 2>&1; set -e; {state.command}\n", [], folder)
            env = {**variables, "PATH": shim.path_with_tierkeep(repo, folder)}
            done = processes.run(
                argv,
                name="it",
                cwd=repo.root,
                extra_env=env,
                timeout=state.seconds + _GRACE,
                limit_everyone=True,
                contained=True,
            )
        ok, how, said = not done.returncode, f"ended with exit status {done.returncode}", done.text
    except Refusal as refusal:
        ok, how, said = False, f"failed: {refusal}", ""
    finally:
        timer.cancel()
        timer.join()
    if late.is_set():
        ok, how = False, f"timed out, and was stopped after {state.seconds:g} seconds"
    return ok, f"The command {how}.", sanitize(said, _MOST_SAID)
