"""What dev_git adds to git's own time, in a repository of 10,000 files. Exits 1 over the target."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rig import Installed, clean_environment

FILES, TARGET = 10_000, 15
# One round, after an edit of one file. It ends where it began.
STEPS = (
    "status --short", "switch -c fix", "add -A", "commit -m Fix", "rebase topic",
    "reset --soft HEAD~1", "stash", "switch main", "stash pop", "reset --hard", "branch -D fix",
)  # fmt: skip


def timed(root: Path, *argv: str) -> float:
    started = time.perf_counter()
    done = subprocess.run(argv, cwd=root, env=clean_environment(root), capture_output=True)
    seconds = time.perf_counter() - started
    if done.returncode or (b'"exit_code"' in done.stdout and json.loads(done.stdout)["exit_code"]):
        sys.exit(f"{argv} failed: {done.stdout!r} {done.stderr!r}")
    return seconds


def repository(root: Path) -> None:
    repo = Installed(root)
    for number in range(FILES):
        path = root / f"src/p{number % 200}/m{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number}\n")
    script = """git config user.name Test; git config user.email test@example.com
        git config gc.auto 0; git checkout -qB main; git add -A; git commit -qm Start
        git switch -qc topic; echo t > t.txt; git add t.txt; git commit -qm T; git switch -q main
        sleep 1; git status"""
    timed(root, "sh", "-ec", script)
    repo.fire("sessionStart")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    rounds = parser.parse_args().rounds
    seconds: dict[tuple[str, bool], list[float]] = {}
    bare = []
    with tempfile.TemporaryDirectory() as folder:
        repository(root := Path(folder) / "repo")
        tool = (sys.executable, "-I", ".github/tierkeep/run.py", "tool", "dev_git")
        for governed in (False, True) * (rounds + 1):
            (root / "src/p0/m0.py").write_text("value = None\n")
            for step in STEPS:
                call = (*tool, json.dumps({"args": step.split()}))
                argv = call if governed else ("git", *step.split())
                seconds.setdefault((step, governed), []).append(timed(root, *argv))
                bare.append(timed(root, sys.executable, "-I", "-S", "-c", "pass"))
    unit, ratios = statistics.median(bare), []
    print(f"The median of {rounds} rounds. A bare interpreter starts in {unit * 1000:.1f} ms.\n")
    print("| Command | git, ms | dev_git, ms | Added, in starts | Target |\n| - | - | - | - | - |")
    for step in STEPS:
        plain, ours = (statistics.median(seconds[step, side][1:]) for side in (False, True))
        ratios.append((ours - plain) / unit)
        print(
            f"| `{step}` | {plain * 1000:.0f} | {ours * 1000:.0f} | {ratios[-1]:.1f} | {TARGET} |"
        )
    return max(ratios) > TARGET


if __name__ == "__main__":
    sys.exit(main())
