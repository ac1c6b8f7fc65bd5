"""Report how much of the NL2Bash corpus is parsed, and how much is denied. No command is ever run.

PATH holds one JSON object a line, each with a "command". Each goes through the guard at the root
of a new repository that holds only what `tierkeep init` installs.

A denial counts as explained, by a test of words that shares no code with the guard, if the command
names git with a subcommand that changes something; or if it has a word that writes and it also
names a protected path, takes the whole root (`*`, `ls`), or runs `find` from the root or above
with no `-name` test or one that a protected file meets. The test can pass a command that would
change nothing, so its count of denials without cause is a lower bound.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from fnmatch import fnmatch
from pathlib import Path
from unittest import mock

from tierkeep.guard.call_check import find_violations
from tierkeep.guard.paths import PathGuard
from tierkeep.hosts.event import ToolCall
from tierkeep.hosts.tool_calls import effects_of
from tierkeep.policy import current
from tierkeep.shell import TooComplex
from tierkeep.workspace.repo import Repo

LEAST_PARSED = 0.999
MOST_WITHOUT_CAUSE = 0.001

GIT_CHANGE = re.compile(r"\bgit( -C \S+)? (add|checkout|clean|commit|mv|pull|push|reset|rm)\b")
WRITES = re.compile(
    r"\b(rm|mv|cp|ln|rename|touch|chmod|chown|chgrp|gzip|bzip2|compress|unzip|vim)\b"
    r"|-delete\b|\b(sed|perl)\b.* (-p?i|--in-place)|(?<!2)> *[^ &/]"
)
PROTECTED_PATH = re.compile(r"\.git\b|\.github\b|\.env\b|data/agents")
WHOLE_ROOT = re.compile(r"[ /]\*(;| |$)|(^|[`(])ls\b|\.\[\^\.\]")
FIND_FROM_ROOT = re.compile(r"\bfind +(\./? |/ |\$PWD|\$\(pwd\)|\* |-)")
NAME_TEST = re.compile(r"(! |-not )?(?<!\S)-i?name +([^\s)`]+)")


def is_explained(command: str, protected_names: set[str]) -> bool:
    if GIT_CHANGE.search(command):
        return True
    if not WRITES.search(command):
        return False
    if PROTECTED_PATH.search(command) or WHOLE_ROOT.search(command):
        return True
    wanted = [text.strip("'\"\\") for negated, text in NAME_TEST.findall(command) if not negated]
    meets = any(fnmatch(name, pattern) for pattern in wanted for name in protected_names)
    return bool(FIND_FROM_ROOT.search(command)) and (meets or not wanted)


def outcome(command: str, guard: PathGuard) -> tuple[str, str]:
    """How the analysis ended, and the rule that denies the command or asks about it, if any."""
    try:
        found = effects_of(
            ToolCall("bash", {"command": command}), guard.repo.root, guard.protected_files_under
        )
        violations = find_violations(found, guard)
    except TooComplex:
        return "too complex", "too-complex"
    except Exception:
        return "crashed", ""
    return "unparsed" if found.unparsed else "parsed", violations[0].rule if violations else ""


def new_repository(folder: Path) -> Repo:
    root = folder / "repo"
    root.mkdir()
    for command in (["git", "init", "-q"], [sys.executable, "-m", "tierkeep", "init"]):
        subprocess.run(command, cwd=root, check=True, stdout=subprocess.DEVNULL)
    return Repo(str(root))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("path", type=Path, metavar="PATH")
    parser.add_argument("--show", action="store_true", help="list what is denied or not parsed")
    options = parser.parse_args()
    lines = options.path.read_text(encoding="utf-8").splitlines()
    commands = [json.loads(line)["command"] for line in lines]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        (folder / "home").mkdir()
        env = {"HOME": str(folder / "home"), "PATH": os.environ["PATH"]}
        with mock.patch.dict(os.environ, env, clear=True):
            repo = new_repository(folder)
            # Nothing else is in this repository, so every name is protected or leads to one.
            names = {path.name for path in Path(repo.root).rglob("*")}
            guard = PathGuard(repo, current.load(repo), "default", os.environ)
            start = time.perf_counter()
            outcomes = [outcome(command, guard) for command in commands]
            seconds = time.perf_counter() - start

    without_cause = 0
    for command, (ending, rule) in zip(commands, outcomes, strict=True):
        unexplained = bool(rule) and not is_explained(command, names)
        without_cause += unexplained
        if options.show and ending != "parsed":
            print(f"{ending}: {command}")
        if options.show and rule:
            print(f"denied by {rule}{', without cause' if unexplained else ''}: {command}")
    endings = Counter(ending for ending, _ in outcomes)
    rules = Counter(rule for _, rule in outcomes if rule)
    total = len(commands)
    by_rule = ", ".join(f"{rule} {count}" for rule, count in rules.most_common())
    rows = (
        (f"Parsed, of {total:,}", endings["parsed"], f"{LEAST_PARSED:.1%}"),
        ("Crashed", endings["crashed"], "0"),
        (f"Denied ({by_rule})", rules.total(), ""),
        ("Denied without cause", without_cause, f"{MOST_WITHOUT_CAUSE:.1%}"),
    )
    print("| Commands | Count | Share | Target |\n| - | - | - | - |")
    for label, count, target in rows:
        print(f"| {label} | {count:,} | {count / total:.2%} | {target} |")
    print(f"\nA command takes {seconds / total * 1000:.2f} ms.")
    met = endings["parsed"] >= LEAST_PARSED * total and without_cause <= MOST_WITHOUT_CAUSE * total
    return 0 if met and not endings["crashed"] else 1


if __name__ == "__main__":
    sys.exit(main())
