"""Starts, waits for and ends child processes. No other module does so.

- `run` runs a program to its end.
- `Supervised` keeps a long-running program whose output the caller reads as it comes.
- `start_detached` and `start_into` start a program and do not wait for it.
- `end_tree` ends a child with all that it started, and `end_all` ends processes that are not ours.

Hooks import this module. `subprocess` and `signal` take milliseconds to import, so only the
functions that need them import them.
"""

from __future__ import annotations

import os
import sys
import time

from tierkeep.workspace import files, invoker
from tierkeep.workspace.errors import Refusal, describe_os_error

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping, Sequence
    from subprocess import Popen
    from threading import Event
    from typing import IO

# The usual time limit of a program that nobody is watching, such as git during a tool call.
UNATTENDED_SECONDS = 600
# These variables stop git, ssh and gh from prompting and from opening an editor or a pager.
NO_PROMPTS = {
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
# The time between SIGTERM and SIGKILL, in which git can remove its lock files.
_GRACE_SECONDS = 2
_MAX_OUTPUT_BYTES = 50_000_000
_KEPT_BYTES = 20_000
# This script ends the process group $0 if its input closes without a line, which happens when
# this process dies, even by SIGKILL.
_WATCHDOG = (
    f'read -r _ || {{ kill -s TERM -- "-$0" && sleep {_GRACE_SECONDS} && kill -s KILL -- "-$0"; }}'
)
# The MCP entry is a git alias, and git hands these to its children.
_INHERITED_FROM_GIT = ("GIT_DIR", "GIT_WORK_TREE", "GIT_PREFIX", "GIT_CONFIG_PARAMETERS")


class Completed:
    """A program's exit status and output."""

    def __init__(self, returncode: int, stdout: bytes, stderr: bytes) -> None:
        self.returncode = returncode
        self.stdout = stdout
        self.stderr = stderr

    @property
    def text(self) -> str:
        """Standard output followed by standard error, decoded and stripped."""
        return (self.stdout + self.stderr).decode(errors="replace").replace("\r\n", "\n").strip()


def run(
    command: str | Sequence[str],
    *,
    name: str | None = None,
    cwd: str | None = None,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    extra_env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    limit_everyone: bool = False,
    no_prompts: bool = False,
    contained: bool = False,
) -> Completed:
    """Run a program to its end. A command that is one string goes to the shell.

    `env` replaces this process's environment, and `extra_env` is added to it.

    A program that exceeds `timeout` is ended, and a Refusal calls it `name`. The limit does not
    apply to a person's command, unless `limit_everyone` is set.

    With `no_prompts`, the program gets the NO_PROMPTS variables and no terminal, and the time limit
    ends its whole process group. `contained` adds to that: there is no input, nothing in the group
    outlives the program, and only the two ends of long output are kept.

    A program that cannot be started is a Refusal, or an OSError under either of those two options.
    """
    import subprocess

    shell = isinstance(command, str)
    name = name or (command if isinstance(command, str) else command[0])
    if not limit_everyone:
        timeout = invoker.time_limit(timeout)
    added = {**(NO_PROMPTS if no_prompts or contained else {}), **(extra_env or {})}
    if added:
        env = {**(os.environ if env is None else env), **added}

    if contained:
        return _run_contained(command, name, cwd, env, timeout)
    if no_prompts:
        process = _start_session(command, cwd, env, stdin=subprocess.PIPE)
        try:
            stdout, stderr = process.communicate(stdin, timeout)
        except subprocess.TimeoutExpired:
            end_tree(process, own_group_only=True)
            raise Refusal(f"{name} was stopped after {timeout:g} seconds.") from None
        return Completed(process.returncode, stdout, stderr)
    try:
        done = subprocess.run(
            command,
            shell=shell,
            cwd=cwd,
            env=env,
            input=stdin,
            capture_output=True,
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        raise Refusal(f"{name} did not finish in {timeout:g} seconds.") from None
    except OSError as error:
        raise Refusal(f"{name} could not be started. {describe_os_error(error)}") from error
    return Completed(done.returncode, done.stdout, done.stderr)


def _start_session(
    command: str | Sequence[str],
    cwd: str | None,
    env: Mapping[str, str] | None,
    *,
    stdin: int | None = None,
    stdout: IO[bytes] | int | None = None,
    stderr: IO[bytes] | int | None = None,
    creationflags: int = 0,
) -> Popen[bytes]:
    """Start a program in a session of its own, where it leads a process group and has no terminal.

    By default it has no input, and its output goes to pipes.
    """
    import subprocess

    return subprocess.Popen(
        command,
        shell=isinstance(command, str),
        cwd=cwd,
        env=env,
        stdin=stdin or subprocess.DEVNULL,
        stdout=stdout or subprocess.PIPE,
        stderr=stderr or subprocess.PIPE,
        start_new_session=True,
        creationflags=creationflags,
    )


def _wait(process: Popen[bytes], seconds: float) -> bool:
    """Whether the process ended within the time."""
    import subprocess

    try:
        process.wait(seconds)
    except subprocess.TimeoutExpired:
        return False
    return True


def _run_contained(
    command: str | Sequence[str],
    name: str,
    cwd: str | None,
    env: Mapping[str, str] | None,
    timeout: float | None,
) -> Completed:
    import tempfile

    # The output goes to files, because a pipe stays open for as long as any stray child holds it.
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        process = _start_session(command, cwd, env, stdout=stdout, stderr=stderr)
        limit = float("inf") if timeout is None else timeout
        deadline = time.monotonic() + limit
        try:
            while not _wait(process, max(0, min(deadline - time.monotonic(), 0.1))):
                size = sum(os.fstat(file.fileno()).st_size for file in (stdout, stderr))
                if size > _MAX_OUTPUT_BYTES:
                    raise Refusal(f"{name} printed more than {_MAX_OUTPUT_BYTES:,} bytes")
                if time.monotonic() >= deadline:
                    seconds = round(limit, 1)
                    raise Refusal(f"{name} timed out, and was stopped after {seconds:g} seconds")
        finally:
            end_tree(process, gently=False, own_group_only=True)
        return Completed(process.returncode, _head_and_tail(stdout), _head_and_tail(stderr))


def _head_and_tail(file: IO[bytes]) -> bytes:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    if size <= 2 * _KEPT_BYTES:
        return file.read(size)
    head = file.read(_KEPT_BYTES).rpartition(b"\n")[0]
    file.seek(size - _KEPT_BYTES)
    return head + b"\n...\n" + file.read(_KEPT_BYTES).partition(b"\n")[2]


def error_tail(done: Completed, count: int = 1) -> str:
    """The end of what a failed program said."""
    message = (done.stderr.strip() or done.stdout.strip()).decode(errors="replace")
    return "\n".join(message.splitlines()[-count:]) or f"exit status {done.returncode}"


class Supervised:
    """A long-running program that has no terminal, and whose output goes to pipes.

    It starts when the `with` block is entered. It is ended, with all that it started, when the
    block is left. If this process is killed first, a watchdog ends the program's process group.
    """

    def __init__(self, argv: list[str], *, cwd: str, env: Mapping[str, str]) -> None:
        self._argv, self._cwd, self._env = argv, cwd, env
        self._watchdog: Popen[bytes] | None = None

    def __enter__(self) -> Supervised:
        from subprocess import DEVNULL, PIPE

        self.process = _start_session(self._argv, self._cwd, self._env)
        try:
            if sys.platform != "win32":
                argv = ["/bin/sh", "-c", _WATCHDOG, str(self.process.pid)]
                self._watchdog = _start_session(
                    argv, None, None, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL
                )
        except BaseException:
            end_tree(self.process)
            raise
        return self

    def __exit__(self, *error: object) -> None:
        try:
            end_tree(self.process)
        finally:
            if self._watchdog:
                self._watchdog.communicate(b"\n")
            if self.process.returncode is None:  # A signal interrupted the first attempt.
                end_tree(self.process)

    def wait(self, seconds: float, stop: Event) -> bool:
        """Whether the program ended by itself, before the time ran out or `stop` was set."""
        deadline = time.monotonic() + seconds
        while self.process.poll() is None:
            if stop.wait(0.02) or time.monotonic() >= deadline:
                return False
        return True


def start_detached(argv: list[str], *, cwd: str, extra_env: Mapping[str, str]) -> None:
    """Start a program that has no terminal and no output, and that may outlive this process."""
    import subprocess
    import threading

    child = _start_session(
        argv,
        cwd,
        {**os.environ, **extra_env},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
    )
    # Without this wait, a server would gather zombies.
    threading.Thread(target=child.wait, daemon=True).start()


def start_with_output_file(argv: list[str], path: str) -> None:
    """Start a program with its output going to a file, and do not wait for it.

    Every session start calls this, so on Unix it does without `subprocess`.
    """
    output = files.open_making_folders(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    try:
        if sys.platform == "win32":
            import subprocess

            nothing = subprocess.DEVNULL
            subprocess.Popen(argv, stdin=nothing, stdout=output, stderr=nothing)
        else:
            streams = [
                (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
                (os.POSIX_SPAWN_DUP2, output, 1),
                (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0),
            ]
            os.posix_spawnp(argv[0], argv, os.environ, file_actions=streams)
    finally:
        os.close(output)


def replace_process(argv: list[str]) -> None:
    """Hand this process's streams and exit status over to another program."""
    sys.stdout.flush()
    env = invoker.successor_environment()
    if sys.platform == "win32":
        import subprocess

        sys.exit(subprocess.call(argv, env=env))
    os.execve(argv[0], argv, env)


def _signal(kill: Callable[[int, int], None], targets: Iterable[int], number: int) -> bool:
    """Send a signal to each target by `os.kill` or `os.killpg`. Returns whether any was reached."""
    reached = False
    for target in targets:
        try:
            kill(target, number)
            reached = True
        except OSError:
            pass
    return reached


def end_tree(process: Popen[bytes], *, gently: bool = True, own_group_only: bool = False) -> None:
    """End a child that leads its own process group, and all that it started.

    `gently` sends SIGTERM and allows a grace period before SIGKILL. Descendants in other process
    groups, such as Copilot's shells, are ended too, unless `own_group_only` is set.
    """
    if sys.platform == "win32":
        if process.poll() is None:
            argv = ["taskkill", "/F", "/T", "/PID", str(process.pid)]
            try:
                run(argv, timeout=2 if own_group_only else 10, limit_everyone=True)
            except Refusal:
                process.kill()
    else:
        import signal

        def find_groups() -> set[int]:
            if own_group_only:
                return {process.pid}
            from tierkeep.workspace import process_table

            return process_table.descendant_groups(process.pid)

        if not gently and not own_group_only:  # It must not act while its descendants are found.
            _signal(os.killpg, [process.pid], signal.SIGSTOP)
        groups = find_groups()
        if gently and _signal(os.killpg, groups, signal.SIGTERM):
            deadline = time.monotonic() + _GRACE_SECONDS
            while time.monotonic() < deadline and (
                process.poll() is None or _signal(os.killpg, groups, 0)
            ):
                time.sleep(0.02)
        _signal(os.killpg, groups | find_groups(), signal.SIGKILL)
    _wait(process, _GRACE_SECONDS)


def end_all(find: Callable[[], list[int]], *, timeout: float) -> bool:
    """End the processes whose ids `find` returns, until it returns none.

    Each gets one SIGTERM, and SIGKILL after the grace period. Returns whether all ended in time.
    On Windows this does nothing.
    """
    if sys.platform == "win32":
        return True
    import signal

    began = time.monotonic()
    asked: set[int] = set()
    while found := set(find()):
        waited = time.monotonic() - began
        if waited > timeout:
            return False
        if waited > _GRACE_SECONDS:
            _signal(os.kill, found, signal.SIGKILL)
        else:
            _signal(os.kill, found - asked, signal.SIGTERM)
            asked |= found
        time.sleep(0.05)
    return True


def clear_git_variables() -> None:
    for name in _INHERITED_FROM_GIT:
        os.environ.pop(name, None)


def read_only_git(root: str, *arguments: str) -> list[str]:
    """Git for a hook, which must not take the index's lock or start the repository's programs."""
    return ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-C", root, *arguments]


def git_listing(
    root: str, *arguments: str, timeout: float | None = None, stdin: bytes = b""
) -> list[str]:
    """What a reading command prints under `-z`. Nothing, where git is missing or too slow."""
    try:
        done = run(read_only_git(root, *arguments), timeout=timeout, stdin=stdin)
    except Refusal:
        return []
    return os.fsdecode(done.stdout).split("\0")[:-1]
