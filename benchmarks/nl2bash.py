"""Report how much of the NL2Bash corpus the shell analysis parses. No command is ever run.

PATH holds one JSON object a line, each with a "command".
"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

from tierkeep.shell import Context, TooComplex, effects

TARGET = 0.999


def outcome(command: str, context: Context) -> str:
    try:
        return "unparsed" if effects(command, context).unparsed else "parsed"
    except TooComplex:
        return "too complex"
    except Exception:
        return "crashed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, metavar="PATH")
    parser.add_argument("--show", action="store_true", help="print each command that is not parsed")
    options = parser.parse_args()
    lines = options.path.read_text(encoding="utf-8").splitlines()
    commands = [json.loads(line)["command"] for line in lines]
    with tempfile.TemporaryDirectory() as folder:
        context = Context(folder, {"HOME": folder})
        start = time.perf_counter()
        outcomes = [outcome(command, context) for command in commands]
        seconds = time.perf_counter() - start
    for command, result in zip(commands, outcomes, strict=True):
        if options.show and result != "parsed":
            print(f"{result}: {command}")
    parsed, crashed = outcomes.count("parsed"), outcomes.count("crashed")
    print(
        f"parsed {parsed:,} of {len(commands):,} ({parsed / len(commands):.2%}), "
        f"{crashed} crashed, {seconds / len(commands) * 1000:.2f} ms a command"
    )
    return 0 if parsed >= TARGET * len(commands) and not crashed else 1


if __name__ == "__main__":
    sys.exit(main())
