"""What the default pack adds in the real Copilot CLI: bytes to a request, and time to a step.

Exits 1 if the first request grows by more than its target.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from rig import Installed

from tierkeep.hosts import scripted_model as scripted
from tierkeep.hosts.copilot import offline

MOST_BYTES, REPEATS = 8000, 8
STEPS = ("A read", "An edit", "A harmless command", "Another command")


def call(root: Path, step: str, number: int) -> scripted.ToolUse:
    if step == STEPS[0]:
        return "view", {"path": str(root / "a.txt")}
    if step == STEPS[1]:
        return "create", {"path": str(root / f"{os.urandom(4).hex()}.txt"), "file_text": "x\n"}
    command = f"echo {number}" if step == STEPS[2] else f"sh ./noop.sh {number}"
    return "bash", {"command": command, "description": "Run it"}


def session(root: Path) -> tuple[int, dict[str, float]]:
    """The size of the first request, and the median seconds from each step to the next request."""
    arrivals: list[float] = []
    plan = [step for step in STEPS for _ in range(REPEATS)]

    def reply(_: scripted.ModelRequest) -> scripted.Reply:
        arrivals.append(time.perf_counter())
        at = len(arrivals) - 1
        return call(root, plan[at], at) if at < len(plan) else "Done."

    model, home = scripted.ScriptedModel([], reply), root.parent / "home"
    home.mkdir(exist_ok=True)
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "COPILOT_ALLOW_ALL": "true"}
    started = time.perf_counter()
    offline.run([offline.find_copilot() or "copilot", "-p", "Go"], str(root), str(home), model, env)
    gaps = [later - earlier for earlier, later in pairwise(arrivals)]
    seconds = {"The start": arrivals[0] - started}
    seconds |= {
        s: statistics.median(gaps[n * REPEATS : (n + 1) * REPEATS]) for n, s in enumerate(STEPS)
    }
    body = json.dumps(model.requests[0].body, ensure_ascii=False, separators=(",", ":"))
    return len(body.encode()), seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder:
        roots = [Path(folder) / side / "repo" for side in ("a", "b")]
        subprocess.run(["git", "init", "-q", roots[0]], check=True)
        Installed(roots[1])
        for root in roots:
            (root / "a.txt").write_text("a\n")
            (root / "noop.sh").write_text("true\n")
        first = [session(root)[0] for root in roots]
        runs = [[session(root)[1] for root in roots] for _ in range(rounds)]
    added = first[1] - first[0]
    print(f"The pack adds {added:,} bytes to the first request. The target is {MOST_BYTES:,}.\n")
    print(f"The median of {rounds} sessions:\n")
    print("| Step | Without, ms | With, ms | Added, ms | Ratio |\n| - | - | - | - | - |")
    for step in runs[0][0]:
        bare, ours = (statistics.median(run[n][step] for run in runs) * 1000 for n in (0, 1))
        print(f"| {step} | {bare:.0f} | {ours:.0f} | {ours - bare:.0f} | {ours / bare:.2f} |")
    return added > MOST_BYTES


if __name__ == "__main__":
    sys.exit(main())
