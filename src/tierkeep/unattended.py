"""Running a program that nobody is there to answer: it cannot prompt, and it has a time limit."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from typing import IO, NamedTuple

from tierkeep.secrets.quoting import shown
from tierkeep.workspace import invoker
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
_MOST_PRINTED, _KEPT = 50_000_000, 20_000


class Outcome(NamedTuple):
    status: int
    output: bytes
    said: str

    @property
    def words(self) -> str:
        """The end of what it said. Git's hints are left out, since they name denied commands."""
        lines = [line for line in self.said.split("\n") if not line.startswith("hint:")]
        return shown("\n".join(lines)[-_SHOWN:], _SHOWN) or f"exit status {self.status}"


def _finish(
    process: subprocess.Popen[bytes], name: str, stdin: bytes, seconds: float = SECONDS
) -> Outcome:
    """The process leads a session of its own, so it has no terminal to prompt on."""
    try:
        output, errors = process.communicate(stdin, timeout=invoker.time_limit(seconds))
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
    return _finish(process, name, stdin, seconds)


def _ends(file: IO[bytes]) -> bytes:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    if size <= 2 * _KEPT:
        return file.read(size)
    head = file.read(_KEPT).rpartition(b"\n")[0]
    file.seek(size - _KEPT)
    return head + b"\n...\n" + file.read(_KEPT).partition(b"\n")[2]


def _kill_all(process: subprocess.Popen[bytes]) -> None:
    try:
        if sys.platform != "win32":
            os.killpg(process.pid, signal.SIGKILL)
        elif process.poll() is None:
            argv = ["taskkill", "/F", "/T", "/PID", str(process.pid)]
            subprocess.run(argv, capture_output=True, timeout=2, check=False)
        process.wait(1)
    except (OSError, subprocess.TimeoutExpired):
        pass


def _wait(process: subprocess.Popen[bytes], outputs: list[IO[bytes]], seconds: float) -> int:
    until = time.monotonic() + seconds
    while (left := until - time.monotonic()) > 0:
        try:
            return process.wait(min(left, 0.1))
        except subprocess.TimeoutExpired:
            if sum(os.fstat(file.fileno()).st_size for file in outputs) > _MOST_PRINTED:
                raise Refusal(f"it printed more than {_MOST_PRINTED:,} bytes") from None
    raise Refusal(f"it timed out, and was stopped after {round(seconds, 1):g} seconds")


def run_contained(argv: list[str], folder: str, seconds: float, env: Mapping[str, str]) -> Outcome:
    """Nothing in its process group outlives it. Of long output, the two ends are kept."""
    import tempfile

    # Files, since a pipe stays open for as long as any stray child holds it.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(
            argv,
            cwd=folder,
            env={**os.environ, **ENVIRONMENT, **env},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            start_new_session=True,
        )
        try:
            status = _wait(process, [output, errors], seconds)
        finally:
            _kill_all(process)
        printed = _ends(output)
        said = (printed + _ends(errors)).decode(errors="replace")
    return Outcome(status, printed, said.replace("\r\n", "\n").strip())
