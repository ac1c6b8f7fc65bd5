"""Set up what the tests need, in .venv and .tools, and run them. Arguments go to pytest.

With --fast, only the quick tests run, and only Python packages are installed.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
VENV = PROJECT / ".venv"
TOOLS = PROJECT / ".tools"
SHARED_MEMORY = "/dev/shm"
NPM_PACKAGES = (
    "@github/copilot@1.0.102", "@github/copilot-sdk@1.0.15", "@anthropic-ai/claude-code@2.1.358",
    "@openai/codex@0.177.3", "prettier@3",
)  # fmt: skip
# Programs that the tests run, and their packages on conda-forge.
PROGRAMS = {
    "npm": "nodejs",
    "pwsh": "powershell",
    "gh": "gh",
    "actionlint": "actionlint",
    "git-lfs": "git-lfs",
    "initdb": "postgresql",
}


def is_current(stamp: Path, wanted: str) -> bool:
    return stamp.exists() and stamp.read_text() == wanted


def install_python() -> str:
    sys.path.insert(0, str(PROJECT / "src"))
    from tierkeep.install import virtualenv
    from tierkeep.workspace import libraries
    from tierkeep.workspace.errors import Refusal

    locks = virtualenv.lock_files(list(libraries.EXTRAS))
    wanted = f"{PROJECT}{(PROJECT / 'pyproject.toml').read_text()}{b''.join(locks).decode()}"
    if not is_current(VENV / "installed", wanted):
        try:
            virtualenv.install_locked(str(VENV), locks)
            print(f"Installing the development tools in {VENV}", flush=True)
            virtualenv.install(str(VENV), ["-e", f"{PROJECT}[dev]"])
        except Refusal as refusal:
            sys.exit(str(refusal))
        (VENV / "installed").write_text(wanted)
    return libraries.python_in(str(VENV))


def install_programs() -> None:
    missing = [package for program, package in PROGRAMS.items() if not shutil.which(program)]
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if missing and conda:
        print(f"Installing {', '.join(missing)} in {TOOLS}", flush=True)
        prefix = TOOLS / "conda"
        action = "install" if prefix.exists() else "create"
        channel = ["--override-channels", "-c", "conda-forge"]
        subprocess.run([conda, action, "-q", "-y", "-p", prefix, *channel, *missing], check=False)


def install_copilot() -> None:
    if is_current(TOOLS / "installed", " ".join(NPM_PACKAGES)):
        return
    npm = shutil.which("npm")
    if npm is None:
        print("The tests that need the Copilot CLI get it from npm. Install Node.js or micromamba.")
        return
    print(f"Installing {', '.join(NPM_PACKAGES)} in {TOOLS}", flush=True)
    options = ["--prefix", str(TOOLS), "--no-audit", "--no-fund", "--loglevel", "error"]
    if subprocess.call([npm, "install", *options, *NPM_PACKAGES]):
        sys.exit("npm could not install them.")
    (TOOLS / "installed").write_text(" ".join(NPM_PACKAGES))


def memory_folder() -> str | None:
    """A folder in memory for the tests' repositories, if one is large and may hold programs."""
    if sys.platform != "linux" or not os.access(SHARED_MEMORY, os.W_OK):
        return None
    disk = os.statvfs(SHARED_MEMORY)
    is_large = disk.f_bavail * disk.f_frsize > 4 * 2**30
    return SHARED_MEMORY if is_large and not disk.f_flag & os.ST_NOEXEC else None


def main() -> int:
    if sys.hexversion < 0x030A0000:
        sys.exit(f"Tierkeep needs Python 3.10 or later, not {sys.version.split()[0]}.")
    python = install_python()
    first = [Path(python).parent, TOOLS / "node_modules" / ".bin"]
    # Debian keeps PostgreSQL's server off the PATH.
    postgres = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    folders = [*first, os.environ["PATH"], *postgres, TOOLS / "conda" / "bin"]
    os.environ["PATH"] = os.pathsep.join(map(str, folders))
    # Without byte code, each worker of each run would spend seconds on compiling the tests.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if "TMPDIR" not in os.environ and (folder := memory_folder()):
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", folder)
    arguments = sys.argv[1:]
    if "--fast" not in arguments:
        TOOLS.mkdir(exist_ok=True)
        install_programs()
        install_copilot()
    if arguments in ([], ["--fast"]):
        arguments += ["-q", "-n", "auto"]
    return subprocess.call([python, "-m", "pytest", *arguments], cwd=PROJECT)


if __name__ == "__main__":
    sys.exit(main())
