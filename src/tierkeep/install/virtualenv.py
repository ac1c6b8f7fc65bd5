"""Creates a virtual environment, and installs packages in it with uv or pip."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Sequence
from importlib.util import find_spec

from tierkeep.workspace import files, libraries, package_files, processes
from tierkeep.workspace.errors import Refusal


def lock_files(extras: Sequence[str] = ()) -> list[bytes]:
    """The lock files of Tierkeep's libraries and of some extras."""
    pack = package_files.pack_files()
    return [pack[libraries.LOCK], *(pack[f"hooks/extras/{extra}.txt"] for extra in extras)]


def _run(argv: list[str], environment: str) -> None:
    # This runs outside the repository, whose files could pose as pip or configure it.
    done = processes.run(argv, cwd=environment)
    if done.returncode:
        raise Refusal(f"`{' '.join(argv)}` failed: {processes.error_tail(done, 5)}")


def create(environment: str) -> str:
    """Make the environment unless it is there, and return its interpreter."""
    os.makedirs(environment, exist_ok=True)
    python = libraries.python_in(environment)
    if os.path.islink(python) and os.path.realpath(python) != os.path.realpath(sys.executable):
        for folder in ("bin", "lib"):  # Another Python made it.
            shutil.rmtree(os.path.join(environment, folder), ignore_errors=True)
    if uv := shutil.which("uv"):
        argv = [uv, "venv", "-q", "--no-project", "--allow-existing", "-p", sys.executable]
    elif find_spec("ensurepip"):
        argv = [sys.executable, "-m", "venv"]
    else:
        argv = [sys.executable, "-m", "venv", "--without-pip"]
    _run([*argv, environment], environment)
    return python


def install(environment: str, arguments: Sequence[str]) -> None:
    """`pip install ARGUMENTS` in an environment that `create` made."""
    python = libraries.python_in(environment)
    pip_install = ["install", "-q", "--disable-pip-version-check", "--retries", "1"]
    if uv := shutil.which("uv"):
        argv = [uv, "pip", "install", "-q", "-p", python]
    elif find_spec("ensurepip"):
        argv = [python, "-m", "pip", *pip_install]
    else:  # Debian leaves ensurepip out, but often has pip.
        argv = [sys.executable, "-m", "pip", "--python", python, *pip_install]
    _run([*argv, *arguments], environment)


def install_locked(environment: str, locks: Sequence[bytes]) -> str:
    """List the pinned libraries, and install only them. Returns the environment's interpreter."""
    names = {name for lock in locks for name in re.findall(r"(?m)^([\w.-]+)==", lock.decode())}
    print(
        f"Installing these libraries in {environment}, from your package index. Each is checked "
        f"against its pinned hash.\n  {', '.join(sorted(names))}",
        file=sys.stderr,
        flush=True,
    )
    python = create(environment)
    path = os.path.join(environment, "requirements.txt")
    for lock in locks:
        files.write(path, lock, durable=False)
        # Building from source would download build tools, whose hashes nobody checks.
        install(environment, ["--require-hashes", "--only-binary", ":all:", "-r", path])
    return python
