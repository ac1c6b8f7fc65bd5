"""Running a program that nobody is there to answer: it cannot prompt, and it has a time limit."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tierkeep.secrets.quoting import shown
from tierkeep.workspace.errors import Refusal

SECONDS = 600
ENVIRONMENT = {
    "GIT_EDITOR": "true",
    "GIT_SEQUENCE_EDITOR": "true",
    "GIT_PAGER": "cat",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",  # which switches off core.askPass and SSH_ASKPASS for git too
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS": "false",
    "SSH_ASKPASS_REQUIRE": "never",
    "GH_PROMPT_DISABLED": "1",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "GH_PAGER": "cat",
}
_SHOWN = 6000


class Outcome(NamedTuple):
    status: int
    output: bytes
    said: str

    @property
    def words(self) -> str:
        """The end of what it said. Git's hints are left out, since they name denied commands."""
        lines = [line for line in self.said.split("\n") if not line.startswith("hint:")]
        return shown("\n".join(lines)[-_SHOWN:], _SHOWN) or f"exit status {self.status}"


def finish(
    process: subprocess.Popen[bytes], name: str, stdin: bytes, seconds: float = SECONDS
) -> Outcome:
    """The process leads a session of its own, so it has no terminal to prompt on."""
    try:
        output, errors = process.communicate(stdin, timeout=seconds)
    except subprocess.TimeoutExpired:
        _stop(process)
        raise Refusal(f"{name} was stopped after {seconds:g} seconds.") from None
    said = (output + errors).decode(errors="replace").replace("\r\n", "\n").strip()
    return Outcome(process.returncode, output, said)


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Ask first, so that git can take its lock files away."""
    if sys.platform == "win32":
        process.terminate()
        return
    for how in (signal.SIGTERM, signal.SIGKILL):
        try:
            os.killpg(process.pid, how)
            process.wait(2)
        except (OSError, subprocess.TimeoutExpired):
            pass


def run(
    command: str | Sequence[str],
    name: str,
    folder: str,
    stdin: bytes = b"",
    seconds: float = SECONDS,
    env: Mapping[str, str] | None = None,
) -> Outcome:
    """A command that is one string goes to the shell."""
    process = subprocess.Popen(
        command,
        shell=isinstance(command, str),
        cwd=folder,
        env={**os.environ, **ENVIRONMENT, **(env or {})},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    return finish(process, name, stdin, seconds)
