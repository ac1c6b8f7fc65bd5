"""Finding a Python that has the libraries which a command or a tool needs. Nothing is installed."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from importlib import metadata

from tierkeep.workspace import files, package_files, processes
from tierkeep.workspace.digests import digest
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo

# The oldest versions that work, as in pyproject.toml.
MIN_VERSIONS = {
    "cronsim": (2, 6),
    "GitPython": (3, 1, 41),
    "Jinja2": (3, 1),
    "jsonschema": (4, 18),
    "markdown-it-py": (3, 0),
    "pathspec": (1, 0),
    "psycopg": (3, 1),
    "PyYAML": (6, 0),
    "starlette": (1, 0),
    "uvicorn": (0, 31),
}
POLICY = ("PyYAML", "jsonschema", "pathspec")
EXTRAS = {"dashboard": ("Jinja2", "starlette", "uvicorn"), "postgres": ("psycopg",)}
LOCK = "hooks/requirements.txt"
# The library that brings each module which Tierkeep imports outside the extras.
_PROVIDERS = {
    "cronsim": "cronsim",
    "git": "GitPython",
    "jsonschema": "jsonschema",
    "markdown_it": "markdown-it-py",
    "pathspec": "pathspec",
    "referencing": "jsonschema",
    "yaml": "PyYAML",
}
_PRINT_VERSIONS = "import importlib.metadata as m, sys; print(*map(m.version, sys.argv[1:]))"
_PROBE_SECONDS = 20


def _is_recent(name: str, version: str) -> bool:
    return tuple(int(part) for part in version.split(".") if part.isdigit()) >= MIN_VERSIONS[name]


def missing(names: Sequence[str]) -> list[str]:
    """Those that this interpreter lacks, or has in too old a version."""

    def is_present(name: str) -> bool:
        try:
            return _is_recent(name, metadata.version(name))
        except metadata.PackageNotFoundError:
            return False

    return [name for name in names if not is_present(name)]


def python_in(environment: str) -> str:
    parts = ("Scripts", "python.exe") if os.name == "nt" else ("bin", "python")
    return os.path.join(environment, *parts)


def record_interpreter(repo: Repo) -> None:
    """Note this interpreter for the launcher, since its `tierkeep` may not be on the PATH."""
    folder, name = os.path.split(sys.executable)
    inside = repo.relative(folder)
    path = sys.executable if inside is None else f"{inside}/{name}"
    files.write(repo.state_path("libraries"), os.fsencode(path), durable=False)


def _cache() -> str:
    cache = os.environ.get("LOCALAPPDATA" if os.name == "nt" else "XDG_CACHE_HOME")
    return os.path.join(cache or os.path.expanduser("~/.cache"), "tierkeep")


def user_environment() -> str:
    """Where `install-libraries` puts them. Packs that pin the same versions share it."""
    return os.path.join(_cache(), f"libraries-{digest(package_files.pack_files()[LOCK])[:12]}")


def installer_environment() -> str:
    """The environment that scripts/install.py makes."""
    data = os.environ.get("LOCALAPPDATA" if os.name == "nt" else "XDG_DATA_HOME")
    return os.path.join(data or os.path.expanduser("~/.local/share"), "tierkeep", "venv")


def _output_of(argv: list[str]) -> str:
    try:
        done = processes.run(argv, timeout=_PROBE_SECONDS)
    except Refusal:
        return ""
    return "" if done.returncode else os.fsdecode(done.stdout).strip()


def _candidates(repo: Repo) -> Iterator[str]:
    """The launcher brings the engine, so the Python of any version of Tierkeep will do."""
    yield python_in(user_environment())
    if remembered := files.read(repo.state_path("libraries")):
        yield os.path.join(repo.root, os.fsdecode(remembered))
    yield python_in(installer_environment())
    if installed := shutil.which("tierkeep"):
        yield _output_of([installed, "_python"]).partition(" ")[2]
    # What an earlier pack installed keeps a clone working offline after an upgrade.
    yield from (python_in(os.path.join(_cache(), name)) for name in files.list_dir(_cache()))


def find(names: Sequence[str], repo: Repo) -> str | None:
    """Another interpreter that has the libraries, and in which the launcher can run."""
    for python in filter(os.path.isfile, _candidates(repo) if repo.launcher else ()):
        versions = _output_of([python, "-I", "-c", _PRINT_VERSIONS, *names]).split()
        if len(versions) == len(names) and all(map(_is_recent, names, versions)):
            return python
    return None


def are_available(names: Sequence[str], repo: Repo) -> bool:
    return not missing(names) or find(names, repo) is not None


def refusal(names: Sequence[str], repo: Repo) -> Refusal:
    """Says what is missing, and the one command with which a person gets it."""
    lacking = missing(names) or names
    extras = [extra for extra, members in EXTRAS.items() if not set(members).isdisjoint(lacking)]
    needs = ", ".join(lacking) + "".join(f" (the `{extra}` extra)" for extra in extras)
    if repo.launcher is None:
        flag = " --postgres" if "postgres" in extras else ""
        return Refusal(
            f"This needs {needs}, which {sys.executable} lacks. A person installs Tierkeep again. "
            f"In a clone of it: python3 scripts/install.py{flag}"
        )
    command = repo.command("install-libraries", *(f"--{extra}" for extra in extras))
    return Refusal(
        f"This needs {needs}, which an agent, a tool or a hook never installs. "
        f"A person runs this once, in a terminal: {command}"
    )


def refusal_for(error: Exception, repo: Repo) -> Refusal | None:
    """The same, if an error is only the failed import of one of the libraries."""
    if isinstance(error, ModuleNotFoundError) and error.name in _PROVIDERS:
        return refusal([_PROVIDERS[error.name]], repo)
    return None


def command_in(python: str, repo: Repo, argv: Sequence[str]) -> list[str]:
    """The command line that runs `tierkeep ARGV` in another interpreter."""
    # A server outlives a switch to a branch that has no pack, which leaves the local copy.
    launcher = next(filter(os.path.isfile, [str(repo.launcher), *repo.launchers()]), "")
    return [python, "-I", launcher, *argv]


def switch_interpreter(names: Sequence[str], repo: Repo, argv: Sequence[str]) -> bool:
    """Whether this interpreter has the libraries. If only another does, `argv` goes on there."""
    if not missing(names):
        return True
    if python := find(names, repo):
        processes.replace_process(command_in(python, repo, argv))
    return False


def require(names: Sequence[str], repo: Repo, argv: Sequence[str]) -> None:
    """Like `switch_interpreter`, but refuses where no interpreter has them."""
    if not switch_interpreter(names, repo, argv):
        raise refusal(names, repo)
