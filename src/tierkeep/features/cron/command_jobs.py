"""Runs a scheduled command, with the same process supervision and log as an agent's run."""

from __future__ import annotations

import os
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import IO

from tierkeep.features.unattended import cancellation, shim
from tierkeep.features.unattended.agent_run import RunLog, RunResult
from tierkeep.workspace import processes
from tierkeep.workspace.errors import describe_os_error
from tierkeep.workspace.repo import Repo

_CHUNK_BYTES = 65536


@dataclass(frozen=True)
class CommandRequest:
    command: str | list[str]  # A string is run by the shell.
    seconds: float
    env: Mapping[str, str]
    log: str


RunCommand = Callable[[CommandRequest], RunResult]


def _argv(command: str | list[str]) -> list[str]:
    if not isinstance(command, str):
        return command
    if sys.platform == "win32":
        return [os.environ.get("COMSPEC", "cmd.exe"), "/d", "/c", command]
    return ["/bin/sh", "-c", command]


def _copy_to_log(pipe: IO[bytes], log: RunLog, tail: deque[str]) -> None:
    """Copy output to the log in blocks of whole lines, so that no credential is split."""
    rest = b""
    with pipe:
        while chunk := os.read(pipe.fileno(), _CHUNK_BYTES):
            lines, newline, rest = (rest + chunk).rpartition(b"\n")
            if len(rest) > _CHUNK_BYTES:
                lines, newline, rest = lines + newline + rest, b"\n", b""
            if newline:
                tail.append(lines.decode(errors="replace").replace("\r\n", "\n"))
                log.add(tail[-1], 4 * _CHUNK_BYTES)
    if rest:
        tail.append(rest.decode(errors="replace"))
        log.add(tail[-1])


def _run(repo: Repo, request: CommandRequest, log: RunLog, stop: threading.Event) -> RunResult:
    tail: deque[str] = deque(maxlen=2)
    with tempfile.TemporaryDirectory() as folder:
        path = shim.path_with_tierkeep(repo, folder)
        env = {**os.environ, **processes.NO_PROMPTS, **request.env, "PATH": path}
        with processes.Supervised(_argv(request.command), cwd=repo.root, env=env) as child:
            readers = [
                threading.Thread(target=_copy_to_log, args=(pipe, log, tail), daemon=True)
                for pipe in (child.process.stdout, child.process.stderr)
            ]
            for reader in readers:
                reader.start()
            cut_short = cancellation.wait(child, request.seconds, stop)
    for reader in readers:
        reader.join(10)
    status = child.process.returncode
    if cut_short or not status:
        return cut_short or RunResult("ok")
    last_line = "\n".join(tail).strip().rpartition("\n")[2]
    return RunResult("failed", cause=f"Exit status {status}. {last_line}".strip())


def runner(repo: Repo) -> RunCommand:
    stop = cancellation.stop_flag()

    def run(request: CommandRequest) -> RunResult:
        log = RunLog(request.log)
        try:
            return _run(repo, request, log, stop)
        except OSError as error:
            return RunResult("failed", cause=f"It could not be run: {describe_os_error(error)}")
        finally:
            log.close()

    return run
