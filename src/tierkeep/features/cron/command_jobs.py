"""Running a scheduled command, with the same keeping of processes and output as an agent has."""

from __future__ import annotations

import os
import sys
import tempfile
import threading
from collections import deque
from typing import IO

from tierkeep.features.cron.run_requests import CommandRequest, RunCommand
from tierkeep.features.unattended import cancellation, shim
from tierkeep.features.unattended.agent_run import RunLog, RunResult
from tierkeep.workspace import processes
from tierkeep.workspace.errors import describe_os_error
from tierkeep.workspace.repo import Repo

_CHUNK = 65536


def _argv(command: str | list[str]) -> list[str]:
    if not isinstance(command, str):
        return command
    if sys.platform == "win32":
        return [os.environ.get("COMSPEC", "cmd.exe"), "/d", "/c", command]
    return ["/bin/sh", "-c", command]


def _follow(pipe: IO[bytes], log: RunLog, last: deque[str]) -> None:
    """In whole lines, and as many as there are, so that a credential is seen whole."""
    rest = b""
    with pipe:
        while chunk := os.read(pipe.fileno(), _CHUNK):
            lines, ended, rest = (rest + chunk).rpartition(b"\n")
            if len(rest) > _CHUNK:
                lines, ended, rest = lines + ended + rest, b"\n", b""
            if ended:
                last.append(lines.decode(errors="replace").replace("\r\n", "\n"))
                log.add(last[-1], 4 * _CHUNK)
    if rest:
        last.append(rest.decode(errors="replace"))
        log.add(last[-1])


def _run(repo: Repo, command: CommandRequest, log: RunLog, stop: threading.Event) -> RunResult:
    last: deque[str] = deque(maxlen=2)
    with tempfile.TemporaryDirectory() as folder:
        path = shim.path_with_tierkeep(repo, folder)
        env = {**os.environ, **processes.NO_PROMPTS, **command.env, "PATH": path}
        with processes.Supervised(_argv(command.words), cwd=repo.root, env=env) as child:
            readers = [
                threading.Thread(target=_follow, args=(pipe, log, last), daemon=True)
                for pipe in (child.process.stdout, child.process.stderr)
            ]
            for reader in readers:
                reader.start()
            cut_short = cancellation.wait(child, command.seconds, stop)
    for reader in readers:
        reader.join(10)
    status = child.process.returncode
    if cut_short or not status:
        return cut_short or RunResult("ok")
    said = "\n".join(last).strip().rpartition("\n")[2]
    return RunResult("failed", cause=f"Exit status {status}. {said}".strip())


def runner(repo: Repo) -> RunCommand:
    stop = cancellation.stop_flag()

    def run(command: CommandRequest) -> RunResult:
        log = RunLog(command.log)
        try:
            return _run(repo, command, log, stop)
        except OSError as error:
            return RunResult("failed", cause=f"It could not be run: {describe_os_error(error)}")
        finally:
            log.close()

    return run
