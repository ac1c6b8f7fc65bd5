"""What the check around a call costs with many agents or many files. Exits 1 over a target."""

import argparse
import statistics
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from rig import Case, Installed, compare

# Two medians of one cost differ by about this much from run to run.
NOISE = 1.1


def repository(root: Path, agents: int, files: int) -> Installed:
    repo = Installed(root)
    tiers = {path.name: path.read_text() for path in (root / "data/agents/default").iterdir()}
    for number in range(1, agents):
        folder = root / f"data/agents/agent-{number}"
        (folder / "archive").mkdir(parents=True)
        for name, text in {**tiers, "archive/2026-01-01-a.md": "Old\n"}.items():
            (folder / name).write_text(f"{text}{number}\n")
        (root / ".github/agents").mkdir(exist_ok=True)
        (root / f".github/agents/agent-{number}.agent.md").write_text(f"Agent {number}\n")
    for number in range(files):
        folder = root / f"src/{number // 10_000}/{number // 100}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.py").touch()
    return repo


def cases(repo: Installed, size: str, target: float) -> list[Case]:
    before, after = repo.call(size, target, "", "bash", command="cd src && make test | tail")
    first = replace(before, seconds=[])
    return [
        replace(before, name=f"before, {size}", target=None, last=after, seconds=[]),
        replace(after, name=f"after, {size}", first=first, seconds=[]),
        replace(after, name=f"after a new file, {size}", first=first, touches="new", seconds=[]),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=40)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small = cases(repository(folder / "a", 50, 100), "50 agents", 3.5)
        many = cases(repository(folder / "b", 500, 100), "500 agents", 6.0)
        large = cases(repository(folder / "c", 50, 100_000), "50 agents, 100,000 files", 3.5)
        met = compare([*small, *many, *large], rounds)
    growth = statistics.median(large[1].seconds) / statistics.median(small[1].seconds)
    print(f"\nWith 100,000 files the check takes {growth:.2f} times as long as with 100.")
    print(f"A session's first check there, which walks the tree: {large[0].seconds[0]:.2f} s.")
    return int(not met or growth > NOISE)


if __name__ == "__main__":
    sys.exit(main())
