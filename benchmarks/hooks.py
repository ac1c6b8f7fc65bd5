"""What a hook costs, as a ratio to a bare interpreter in the same run. Exits 1 over a target.

Each sample is the whole installed entry as the host starts it: bash, Python and our code.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

MOST_MEGABYTES = 30
MEMORY = "data/agents/default"
COMPOUND = "cd src && python3 -m pytest -q 2>&1 | tail -20 > /tmp/out.txt; git status --short"


@dataclass
class Case:
    name: str
    argv: list[str]
    payload: dict[str, Any]
    target: float | None = None
    expected: str = ""
    seconds: list[float] = field(default_factory=list)


class Bench:
    def __init__(self, folder: Path) -> None:
        self.root = folder / "repo"
        self.env = {"PATH": "/usr/bin:/bin", "HOME": str(folder)}
        subprocess.run(["git", "init", "-q", self.root], check=True)
        self.tierkeep("init")
        for section in ("Key Context", "Current State", "Decisions Made"):
            texts = [f"Fact {n} about src/part{n}.py, and why it is so" for n in range(40)]
            added = [{"section": section, "text": text} for text in texts]
            self.tierkeep("tool", "memory_save", json.dumps({"add": added}))
        self.hooks = json.loads((self.root / ".github/hooks/tierkeep.json").read_text())["hooks"]

    def tierkeep(self, *words: str) -> None:
        argv = [sys.executable, "-m", "tierkeep", *words]
        subprocess.run(argv, cwd=self.root, env=self.env, check=True, capture_output=True)

    def case(self, name: str, event: str, target: float | None, expected: str, **call: Any) -> Case:
        entry = self.hooks[event][call.get("toolName") == "view"]
        payload = {"sessionId": name, "cwd": str(self.root), **call}
        return Case(name, ["bash", "-c", entry["bash"]], payload, target, expected)

    def run(self, case: Case, wrapper: tuple[str, ...] = ()) -> subprocess.CompletedProcess[str]:
        started = time.perf_counter()
        done = subprocess.run(
            [*wrapper, *case.argv],
            input=json.dumps(case.payload).replace("UNIQUE", str(len(case.seconds))),
            cwd=self.root,
            env=self.env,
            capture_output=True,
            text=True,
            check=True,
        )
        case.seconds.append(time.perf_counter() - started)
        if case.expected not in done.stdout or (done.stdout and not case.expected):
            sys.exit(f"{case.name} answered: {done.stdout}")
        return done

    def megabytes(self, case: Case) -> float:
        """Through a small parent, since a child's peak starts at the size of its parent."""
        script = "import os,sys;p=os.posix_spawnp(sys.argv[1],sys.argv[1:],os.environ);"
        script += "print(os.wait4(p,0)[2].ru_maxrss,file=sys.stderr)"
        peak = int(self.run(case, (sys.executable, "-I", "-S", "-c", script)).stderr)
        return peak / (1 << (20 if sys.platform == "darwin" else 10))


def cases(bench: Bench) -> list[Case]:
    def before(name: str, expected: str, tool: str, **arguments: str) -> Case:
        return bench.case(name, "preToolUse", 3.0, expected, toolName=tool, toolArgs=arguments)

    edit = {"toolName": "edit", "toolArgs": {"path": "src/app.py"}}
    return [
        Case("bare interpreter", [sys.executable, "-I", "-S", "-c", "pass"], {}),
        before("a read", "", "view", path="README.md"),
        before("an edit, allowed", "", "edit", path="src/app.py"),
        before("an edit, denied", '"deny"', "edit", path=f"{MEMORY}/core.md", new_str="UNIQUE"),
        before("a compound command, allowed", "", "bash", command=COMPOUND),
        before("a redirect, denied", '"deny"', "bash", command=f"echo UNIQUE > {MEMORY}/core.md"),
        before("git commit, denied", '"deny"', "bash", command="git add . && git commit -m UNIQUE"),
        before("a PowerShell pipeline, allowed", "", "powershell", command="ls src | Out-File a"),
        before("memory_save, stamped", '"allow"', "tierkeep-memory_save", summary="Done"),
        bench.case("session start, full tiers", "sessionStart", 4.0, "Fact 39"),
        bench.case("after an edit", "postToolUse", None, "", **edit, sessionId="UNIQUE"),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=60)
    rounds = parser.parse_args().rounds
    if shutil.which("bash") is None or os.name == "nt":
        sys.exit("This times the bash entries, on Linux or macOS.")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        every = cases(bench)
        for _ in range(rounds + 1):  # in turn, so that a busy moment falls on all alike
            for case in every:
                bench.run(case)
        medians = [statistics.median(case.seconds[1:]) for case in every]
        peaks = [bench.megabytes(case) for case in every]
    print(f"Python {sys.version.split()[0]}, median of {rounds} rounds\n")
    print("| Hook | ms | Ratio | Target | Peak MB |\n| - | - | - | - | - |")
    missed = False
    for case, median, peak in zip(every, medians, peaks, strict=True):
        ratio = median / medians[0]
        missed |= peak >= MOST_MEGABYTES or ratio > (case.target or ratio)
        print(
            f"| {case.name} | {median * 1000:.1f} | {ratio:.2f} | {case.target or ''} | {peak:.0f} |"
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
