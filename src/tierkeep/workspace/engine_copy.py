"""The copy of the launcher and engine under the git directory, which the hooks run.

Hooks run the copy so that a branch without the pack, or a damaged pack, cannot stop them.
"""

from __future__ import annotations

import os
import sys

from tierkeep.workspace import files, formats, jsontext
from tierkeep.workspace.repo import ENGINE, ENGINE_KEPT, PACK, Repo

# The engine goes first: a launcher without its engine would fail.
_NAMES = ("engine.zip", "run.py")
# A pack of version 0.1.0 has none of these.
_SCRIPTS = ("hook.sh", "hook.ps1")
STUB_PREFIX = '"""Tierkeep was uninstalled.'  # how the stand-in for the launcher begins


def read_signatures(repo: Repo) -> list[list[int]]:
    return [files.signature(repo.path(f"{PACK}/{name}")) for name in _NAMES + _SCRIPTS]


def keep(repo: Repo) -> None:
    """Go on with the copy, and not the committed pack, until that changes again."""
    record = jsontext.read_object(repo.state_path("adopted.json"))
    if record and record.get("signatures") != (signatures := read_signatures(repo)):
        record["signatures"] = signatures
        formats.ADOPTED_ENGINE.write(repo.state_path("adopted.json"), record, durable=False)
        files.write_new(repo.state_path(ENGINE_KEPT), b"", durable=False)


def refresh(repo: Repo) -> str | None:
    """Adopt the committed pack if it changed. Returns why it could not be adopted, if so."""
    if repo.git_dir is None:
        return None
    signatures = read_signatures(repo)
    if not all(signatures[: len(_NAMES)]):
        return None
    record = jsontext.read_object(repo.state_path("adopted.json"))
    present = [name for name, found in zip(_NAMES + _SCRIPTS, signatures, strict=True) if found]
    copied = all(os.path.exists(repo.state_path(name)) for name in present)
    if record.get("signatures") != signatures or not (copied or record.get("problem")):
        if os.path.exists(repo.state_path(_NAMES[0])) and _is_held(repo):
            return None
        record = {"signatures": signatures, "problem": _adopt(repo)}
        files.remove(repo.state_path(ENGINE_KEPT))
        formats.ADOPTED_ENGINE.write(repo.state_path("adopted.json"), record, durable=False)
    problem: str | None = record.get("problem")
    return problem


def has_stub(state: str) -> bool:
    """Whether the copy in a work tree's local state is the stand-in that `uninstall` leaves."""
    return (files.read(os.path.join(state, "run.py")) or b"").startswith(STUB_PREFIX.encode())


def was_uninstalled(repo: Repo) -> bool:
    return not os.path.exists(repo.path(ENGINE)) and has_stub(repo.state)


def _is_held(repo: Repo) -> bool:
    from tierkeep.workspace.baseline import AcceptedFiles

    return any(map(AcceptedFiles(repo).is_held, [f"{PACK}/{name}" for name in _NAMES + _SCRIPTS]))


def _adopt(repo: Repo) -> str | None:
    committed = {name: files.read(repo.path(f"{PACK}/{name}")) or b"" for name in _NAMES}
    for name in _SCRIPTS:
        script = files.read(repo.path(f"{PACK}/{name}")) or b""
        script = script.replace(b"\r\n", b"\n").removeprefix(b"\xef\xbb\xbf")
        # One that is cut short, or has a merge's conflict in it, would stop every call.
        if script.rstrip().endswith(b"\nexit 0") and b"\n<<<<<<< " not in script:
            committed[name] = script
    if all(files.read(repo.state_path(name)) == data for name, data in committed.items()):
        return None
    launcher = repo.launchers()[0]
    if not (repo.launcher and os.path.realpath(repo.launcher) == launcher):
        problem = launcher_error(launcher)
        if problem:
            return (
                f"The pack in {PACK} does not start, so the last one that did is in use. {problem}"
            )
    for name, data in committed.items():
        files.write(repo.state_path(name), data)
    return None


def launcher_error(launcher: str) -> str | None:
    """Why a launcher does not start its engine, or None if it does."""
    from tierkeep.workspace import processes

    done = processes.run([sys.executable, "-I", "-S", launcher, "--version"], timeout=8)
    return None if done.stdout.startswith(b"tierkeep ") else processes.error_tail(done)


def record_interpreter(repo: Repo) -> None:
    """Let the hook entries skip the search for Python: a pyenv shim alone takes 80 ms."""
    python = sys.executable
    if repo.relative(os.path.dirname(python)) is not None:
        python = os.path.realpath(python)  # local state holds no path into the repository
    line = os.fsencode(python) + b"\n"
    if repo.relative(python) is None and files.read(repo.state_path("python")) != line:
        files.write(repo.state_path("python"), line, durable=False)
