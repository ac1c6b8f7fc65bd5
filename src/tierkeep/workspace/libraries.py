"""Finding, or building once per user, a Python that has the libraries a command needs."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from importlib import metadata
from importlib.util import find_spec

from tierkeep import __version__
from tierkeep.workspace import files, processes, sources
from tierkeep.workspace.digests import digest
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.locks import Lock
from tierkeep.workspace.repo import Repo

# The oldest versions that work, as in pyproject.toml.
OLDEST = {
    "cronsim": (2, 6),
    "GitPython": (3, 1, 41),
    "jsonschema": (4, 18),
    "markdown-it-py": (3, 0),
    "mcp": (2, 3),
    "pathspec": (1, 0),
    "PyYAML": (6, 0),
    "rich": (13, 7),
}
# Reports have a plain form, so nothing waits for Rich.
SERVER = tuple(name for name in OLDEST if name != "rich")
POLICY = ("PyYAML", "jsonschema", "pathspec")
# The modules that each extra needs. A person installs these: they are never fetched on demand.
EXTRAS = {
    "dashboard": ("jinja2", "starlette", "uvicorn", "cronsim", "jsonschema", "pathspec", "yaml"),
    "postgres": ("psycopg",),
}
_HOW_TO_INSTALL = {
    "dashboard": "python3 scripts/install.py\nOr, with no clone, in a virtual environment: "
    "python3 -m pip install jinja2 -r .github/tierkeep/libraries.lock",
    "postgres": "python3 scripts/install.py --postgres",
}
_INSTALL_SECONDS = 900
_HANDED_OVER = "TIERKEEP_HANDED_OVER"


def present(names: Sequence[str]) -> bool:
    """Whether this interpreter has them."""
    for name in names:
        try:
            parts = metadata.version(name).split(".")
        except metadata.PackageNotFoundError:
            return False
        if tuple(int(part) for part in parts if part.isdigit()) < OLDEST[name]:
            return False
    return True


def python_in(environment: str) -> str:
    parts = ("Scripts", "python.exe") if os.name == "nt" else ("bin", "python")
    return os.path.join(environment, *parts)


def remember(repo: Repo) -> None:
    """Note this interpreter for the launcher, since its `tierkeep` may not be on the PATH."""
    folder, name = os.path.split(sys.executable)
    inside = repo.relative(folder)
    path = sys.executable if inside is None else f"{inside}/{name}"
    files.write(repo.local("libraries"), os.fsencode(path), durable=False)


def _requirements() -> bytes:
    return sources.pack()["hooks/requirements.txt"]


def _user_environment() -> str:
    cache = os.environ.get("LOCALAPPDATA" if os.name == "nt" else "XDG_CACHE_HOME")
    base = cache or os.path.expanduser("~/.cache")
    return os.path.join(base, "tierkeep", f"libraries-{digest(_requirements())[:12]}")


def installation() -> str:
    """The environment that scripts/install.py makes."""
    data = os.environ.get("LOCALAPPDATA" if os.name == "nt" else "XDG_DATA_HOME")
    return os.path.join(data or os.path.expanduser("~/.local/share"), "tierkeep", "venv")


def _built(environment: str) -> bool:
    return all(map(os.path.exists, (os.path.join(environment, "ready"), python_in(environment))))


def _python_of(command: list[str], *, any_version: bool = False) -> str | None:
    """The interpreter behind an installed Tierkeep, if that is of this version."""
    try:
        done = processes.run([*command, "_python"], timeout=20)
    except Refusal:
        return None
    version, _, python = os.fsdecode(done.stdout).strip().partition(" ")
    return python if any_version or version == __version__ else None


def _candidates(repo: Repo) -> Iterator[str | None]:
    environment = _user_environment()
    if _built(environment):
        yield python_in(environment)
    if remembered := files.read(repo.local("libraries")):
        python = os.path.join(repo.root, os.fsdecode(remembered))
        yield _python_of([python, "-I", "-m", "tierkeep"])
    if installed := shutil.which("tierkeep"):
        yield _python_of([installed])


def find(repo: Repo) -> str | None:
    """Another interpreter that has every library. This installs nothing."""
    return next(filter(None, _candidates(repo)), None)


def build_steps(environment: str, arguments: Sequence[str]) -> list[list[str]]:
    """The commands that make a virtual environment and `pip install` some arguments into it."""
    python = python_in(environment)
    if uv := shutil.which("uv"):
        return [
            [
                uv,
                "venv",
                "-q",
                "--no-project",
                "--allow-existing",
                "-p",
                sys.executable,
                environment,
            ],
            [uv, "pip", "install", "-q", "-p", python, *arguments],
        ]
    install = ["install", "-q", "--disable-pip-version-check", "--retries", "1", *arguments]
    try:
        import ensurepip  # noqa: F401
    except ImportError:  # Debian leaves it out, but often has pip
        return [
            [sys.executable, "-m", "venv", "--without-pip", environment],
            [sys.executable, "-m", "pip", "--python", python, *install],
        ]
    return [[sys.executable, "-m", "venv", environment], [python, "-m", "pip", *install]]


def build(environment: str, arguments: Sequence[str]) -> str:
    """Make or update a virtual environment, and return its interpreter."""
    os.makedirs(environment, exist_ok=True)
    python = python_in(environment)
    if os.path.islink(python) and os.path.realpath(python) != os.path.realpath(sys.executable):
        for folder in ("bin", "lib"):  # another Python made it
            shutil.rmtree(os.path.join(environment, folder), ignore_errors=True)
    for step in build_steps(environment, arguments):
        # Not in the repository, whose own files could pose as pip or configure it.
        done = processes.run(step, cwd=environment, timeout=_INSTALL_SECONDS)
        if done.returncode:
            raise Refusal(f"`{' '.join(step)}` failed: {processes.last_words(done, 3)}")
    return python_in(environment)


def _build_for_user(repo: Repo) -> str:
    environment = _user_environment()
    try:
        with Lock(f"{environment}.lock", wait=_INSTALL_SECONDS):
            if not _built(environment):
                print(f"Installing Tierkeep's libraries in {environment}, once.", file=sys.stderr)
                requirements = os.path.join(environment, "requirements.txt")
                files.write(requirements, _requirements())
                build(environment, ["-r", requirements])
                files.write(os.path.join(environment, "ready"), b"")
    except (Refusal, OSError) as error:
        raise Refusal(
            f"This needs libraries that could not be installed. {error}\n"
            "With a network, and uv or pip, run it again. Or install them yourself: "
            f"python3 -m pip install -r {repo.path('.github/tierkeep/libraries.lock')}\n"
            "Memory and the guard work without them."
        ) from error
    return python_in(environment)


def require(names: Sequence[str], repo: Repo, argv: Sequence[str], *, install: bool = True) -> None:
    """Return if this interpreter has the libraries. Else run `argv` again in one that does."""
    handed_over = os.environ.pop(_HANDED_OVER, None)
    if present(names):
        return
    missing = ", ".join(name for name in names if not present([name]))
    if handed_over or repo.launcher is None:
        raise Refusal(f"{sys.executable} lacks {missing}. Install Tierkeep again.")
    python = find(repo) or (_build_for_user(repo) if install else None)
    if python is None:
        raise Refusal(
            f"Reading it needs {missing}, which a hook never installs. "
            f"A person can run: {repo.command('check', '--fix')}"
        )
    os.environ[_HANDED_OVER] = "1"
    processes.become([python, "-I", repo.launcher, *argv])


def _may_have_extras(repo: Repo) -> Iterator[str | None]:
    """The launcher brings the engine, so an installed Tierkeep of any version will do."""
    if remembered := files.read(repo.local("libraries")):
        yield os.path.join(repo.root, os.fsdecode(remembered))
    yield python_in(installation())
    if installed := shutil.which("tierkeep"):
        yield _python_of([installed], any_version=True)
    yield python_in(_user_environment())


def _has_modules(python: str, modules: tuple[str, ...]) -> bool:
    probe = f"import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, {modules!r})))"
    try:
        return not processes.run([python, "-I", "-c", probe], timeout=20).returncode
    except Refusal:
        return False


def with_extra(extra: str, repo: Repo) -> str:
    """An interpreter that has an extra: this one, or another that the launcher can run in."""
    missing = [module for module in EXTRAS[extra] if not find_spec(module)]
    if not missing:
        return sys.executable
    for python in filter(None, _may_have_extras(repo) if repo.launcher else ()):
        if _has_modules(python, EXTRAS[extra]):
            return python
    raise Refusal(
        f"This needs {missing[0]}, from Tierkeep's `{extra}` extra, which is not installed. "
        f"In a clone of Tierkeep, a person runs: {_HOW_TO_INSTALL[extra]}"
    )


def require_extra(extra: str, repo: Repo, argv: Sequence[str]) -> None:
    """Return if this interpreter has the extra. Else run `argv` again in one that does."""
    if not all(map(find_spec, EXTRAS[extra])):
        processes.become([with_extra(extra, repo), "-I", str(repo.launcher), *argv])
