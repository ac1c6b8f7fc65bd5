"""Install Tierkeep for this user, and put the pack in a repository."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
WINDOWS = os.name == "nt"


def put_on_path(command: Path) -> str:
    """Link the command where users keep their own, and say how to run it."""
    link = Path.home() / ".local" / "bin" / command.name
    if not WINDOWS and not os.path.lexists(link):
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(command)
    found = shutil.which("tierkeep")
    if found and os.path.samefile(found, command):
        return "The command is `tierkeep`."
    folder = link.parent if link.resolve() == command.resolve() else command.parent
    return f"To run it as `tierkeep`, put {folder} first on your PATH."


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", nargs="?", help="a git repository (default: only install)")
    parser.add_argument("--postgres", action="store_true", help="add the mesh's PostgreSQL driver")
    options = parser.parse_args()
    repository = options.repository
    if sys.hexversion < 0x030A0000:
        sys.exit(f"Tierkeep needs Python 3.10 or later, not {sys.version.split()[0]}.")
    if repository and not os.path.isdir(repository):
        sys.exit(f"{repository} is not a folder.")
    sys.path.insert(0, str(PROJECT / "src"))
    from tierkeep.install import virtualenv
    from tierkeep.workspace import libraries
    from tierkeep.workspace.errors import Refusal

    environment = libraries.installer_environment()
    locks = virtualenv.lock_files(["dashboard", "postgres"] if options.postgres else ["dashboard"])
    # The build tools are pinned too, so that nothing is downloaded without a hash.
    locks.append((PROJECT / "scripts" / "build-requirements.txt").read_bytes())
    print(f"Installing Tierkeep in {environment}", flush=True)
    try:
        python = virtualenv.install_locked(environment, locks)
        virtualenv.install(environment, ["--no-deps", "--no-build-isolation", str(PROJECT)])
    except (Refusal, OSError) as error:
        sys.exit(f"It could not be installed. {error}")
    command = Path(python).with_name("tierkeep.exe" if WINDOWS else "tierkeep")
    print(put_on_path(command), end="\n\n", flush=True)
    return subprocess.call([command, "init", repository]) if repository else 0


if __name__ == "__main__":
    sys.exit(main())
