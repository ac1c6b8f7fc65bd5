"""Write the lock files, with hashes, from pyproject.toml. It needs uv and Python 3.11.

A version that is pinned already stays, unless you pass --upgrade. Arguments go to uv.
"""

import subprocess
import sys
from pathlib import Path

import tomllib

PROJECT = Path(__file__).resolve().parent.parent
MAIN = "hooks/requirements.txt"
# With no header or annotations, a file names neither an index nor a path.
COMPILE = "uv pip compile -q --universal --python-version 3.10 --no-header --no-annotate"


def lock(path: str, requirements: list[str]) -> None:
    # All of them go into one environment, so they must agree with the main one.
    constraint = [] if path == MAIN else ["--constraint", MAIN]
    argv = [*COMPILE.split(), "--generate-hashes", *constraint, "-o", path, *sys.argv[1:], "-"]
    subprocess.run(argv, input="\n".join(requirements), text=True, cwd=PROJECT, check=True)


def main() -> None:
    settings = tomllib.loads((PROJECT / "pyproject.toml").read_text())
    lock(MAIN, settings["project"]["dependencies"])
    for extra, requirements in settings["project"]["optional-dependencies"].items():
        if extra != "dev":
            lock(f"hooks/extras/{extra}.txt", requirements)
    lock("scripts/build-requirements.txt", settings["build-system"]["requires"])


if __name__ == "__main__":
    main()
