"""Child processes that cannot prompt, or hang where nobody is watching."""

from __future__ import annotations

import os
import sys

from tierkeep.workspace import files, invoker
from tierkeep.workspace.errors import Refusal, explain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from subprocess import CompletedProcess

# The MCP entry is a git alias, and git hands these to its children.
_INHERITED_FROM_GIT = ("GIT_DIR", "GIT_WORK_TREE", "GIT_PREFIX", "GIT_CONFIG_PARAMETERS")


def leave_git_alias() -> None:
    for name in _INHERITED_FROM_GIT:
        os.environ.pop(name, None)


def run(
    argv: list[str],
    *,
    timeout: float | None = None,
    limit_everyone: bool = False,
    cwd: str | None = None,
    stdin: bytes = b"",
    env: dict[str, str] | None = None,
) -> CompletedProcess[bytes]:
    """Run to the end. A program that is missing or too slow is a Refusal.

    `timeout` does not apply to a person's command, unless `limit_everyone` is set.
    """
    import subprocess

    if not limit_everyone:
        timeout = invoker.time_limit(timeout)
    try:
        return subprocess.run(
            argv, cwd=cwd, env=env, input=stdin, capture_output=True, timeout=timeout, check=False
        )
    except subprocess.TimeoutExpired:
        raise Refusal(f"{argv[0]} did not finish in {timeout:g} seconds.") from None
    except OSError as error:
        raise Refusal(f"{argv[0]} could not be started. {explain(error)}") from error


def reading_git(root: str, *arguments: str) -> list[str]:
    """Git for a hook, which must not take the index's lock or start the repository's programs."""
    return ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-C", root, *arguments]


def git_listing(
    root: str, *arguments: str, timeout: float | None = None, stdin: bytes = b""
) -> list[str]:
    """What a reading command prints under `-z`. Nothing, where git is missing or too slow."""
    try:
        done = run(reading_git(root, *arguments), timeout=timeout, stdin=stdin)
    except Refusal:
        return []
    return os.fsdecode(done.stdout).split("\0")[:-1]


def last_words(done: CompletedProcess[bytes], count: int = 1) -> str:
    """The end of what a failed program said."""
    said = (done.stderr.strip() or done.stdout.strip()).decode(errors="replace")
    return "\n".join(said.splitlines()[-count:]) or f"exit status {done.returncode}"


def start_into(argv: list[str], path: str) -> None:
    """Start a program with its output going to a file, and do not wait for it."""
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


def become(argv: list[str]) -> None:
    """Hand this process's streams and exit status over to another program."""
    sys.stdout.flush()
    env = invoker.successor_environment()
    if sys.platform == "win32":
        import subprocess

        sys.exit(subprocess.call(argv, env=env))
    os.execve(argv[0], argv, env)
