"""Timing the installed hook entries as the host starts them: bash, Python and our code."""

import json
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

MOST_MEGABYTES = 30


@dataclass
class Case:
    """`first` and `last` are the other hook of its call, which runs around it and is not timed."""

    name: str
    argv: list[str]
    root: Path
    payload: dict[str, Any] | str = field(default_factory=dict)
    target: float | None = None
    expected: str = ""
    first: "Case | None" = None
    last: "Case | None" = None
    touches: str | None = None
    seconds: list[float] = field(default_factory=list)

    def run(self, wrapper: tuple[str, ...] = ()) -> str:
        if self.first:
            self.first.run()
        if self.touches:
            (self.root / f"{self.touches}{len(self.seconds)}").touch()
        text = self.payload if isinstance(self.payload, str) else json.dumps(self.payload)
        started = time.perf_counter()
        done = subprocess.run(
            [*wrapper, *self.argv],
            input=text.replace("UNIQUE", str(len(self.seconds))),
            cwd=self.root,
            env=clean_environment(self.root),
            capture_output=True,
            text=True,
            check=True,
        )
        self.seconds.append(time.perf_counter() - started)
        if self.expected not in done.stdout or (done.stdout and not self.expected):
            sys.exit(f"{self.name} answered: {done.stdout}")
        if self.last:
            self.last.run()
        return done.stderr

    def megabytes(self) -> float:
        """Through a small parent, since a child's peak starts at the size of its parent."""
        script = "import os,sys;p=os.posix_spawnp(sys.argv[1],sys.argv[1:],os.environ);"
        script += "print(os.wait4(p,0)[2].ru_maxrss,file=sys.stderr)"
        peak = int(self.run((sys.executable, "-I", "-S", "-c", script)))
        return peak / (1 << (20 if sys.platform == "darwin" else 10))


def clean_environment(root: Path) -> dict[str, str]:
    return {"PATH": os.defpath, "HOME": str(root.parent)}


class Installed:
    """A new repository with the pack in it."""

    def __init__(self, root: Path, *flags: str) -> None:
        self.root = root
        subprocess.run(["git", "init", "-q", root], check=True)
        self.tierkeep("init", *flags)
        self.hooks = json.loads((root / ".github/hooks/tierkeep.json").read_text())["hooks"]

    def _run(self, argv: list[str], stdin: str = "") -> str:
        env = clean_environment(self.root)
        done = subprocess.run(
            argv, input=stdin, cwd=self.root, env=env, check=True, capture_output=True, text=True
        )
        return done.stdout

    def tierkeep(self, *words: str) -> str:
        return self._run([sys.executable, "-m", "tierkeep", *words])

    def fire(self, event: str, **fields: Any) -> str:
        """Run a hook in a new session, and return its answer."""
        payload = {"sessionId": os.urandom(8).hex(), "cwd": str(self.root), **fields}
        return self._run(["bash", "-c", self.hooks[event][0]["bash"]], json.dumps(payload))

    def case(self, name: str, event: str, target: float | None, expected: str, **call: Any) -> Case:
        entry = self.hooks[event][call.get("toolName") == "view"]
        payload = {"sessionId": name, "cwd": str(self.root), **call}
        return Case(name, ["bash", "-c", entry["bash"]], self.root, payload, target, expected)

    def call(self, name: str, target: float, expected: str, tool: str, **args: str) -> list[Case]:
        """The hook before a call and the hook after it."""
        call: dict[str, Any] = {"toolName": tool, "toolArgs": args}
        before = self.case(name, "preToolUse", target, expected, **call)
        if tool == "view" or "deny" in expected:
            return [before]
        return [before, self.case(name, "postToolUse", target, "", **call)]


def compare(cases: list[Case], rounds: int) -> bool:
    """Print each case's ratio to a bare interpreter, and return whether all meet their targets."""
    bare = Case("bare interpreter", [sys.executable, "-I", "-S", "-c", "pass"], cases[0].root)
    every, met = [bare, *cases], True
    for _ in range(rounds + 1):  # in turn, so that a busy moment falls on all alike
        for case in every:
            case.run()
    print(f"The median of {rounds} rounds:\n")
    print("| Case | ms | Ratio | Target | Peak MB |\n| - | - | - | - | - |")
    medians = [statistics.median(case.seconds[1:]) for case in every]
    for case, median in zip(every, medians, strict=True):
        ratio, peak = median / medians[0], case.megabytes()
        met &= case.target is None or (ratio <= case.target and peak < MOST_MEGABYTES)
        row = (case.name, f"{median * 1000:.1f}", f"{ratio:.2f}", case.target or "", f"{peak:.0f}")
        print(f"| {' | '.join(map(str, row))} |")
    return met
