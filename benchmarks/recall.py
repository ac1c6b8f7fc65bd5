"""What a search costs with 500 agents and 100,000 records. Exits 1 over a target.

The text is drawn from 20,000 made-up words by Zipf's law, so that some are in most records.
"""

import argparse
import itertools
import json
import os
import random
import shutil
import sys
import tempfile
from pathlib import Path

from rig import Case, Installed, compare

from tierkeep.memory import records
from tierkeep.memory.caller import Caller

AGENTS, RECORDS = 500, 100_000
TARGET = 10.0
# Sorting and B-trees add a logarithm, and two runs differ.
LINEAR_SLACK = 1.2
WORDS = [f"w{n}x" for n in range(20_000)]
WEIGHTS = list(itertools.accumulate(1 / (n + 1) for n in range(len(WORDS))))
QUERIES = {
    "rare words": {"query": "why did w4000x break w9000x in w700x"},
    "common and rare words": {"query": "how does w3x w40x relate to w300x w2500x and w12x"},
    "twelve words": {"query": " ".join(f"w{2**n}x" for n in range(12))},
    "the commonest words": {"query": "w0x w1x w2x"},
    "one agent": {"query": "w3x w40x w300x", "agent": "agent-7"},
    "one scope": {"query": "w3x w40x w300x", "scope": "scope-1"},
}


def fill(root: Path, agents: int, count: int, in_a_file: int) -> None:
    """A fifth of the records are in scopes, and the rest are the agents' archives and runs."""
    chance = random.Random(0)

    def sentence() -> str:
        return " ".join(chance.choices(WORDS, cum_weights=WEIGHTS, k=chance.randint(8, 30)))

    def write(folder: Path, agent: str, kind: str, many: int) -> None:
        folder.mkdir(parents=True)
        for start in range(0, many, in_a_file):
            size = min(in_a_file, many - start)
            made = [records.new(kind, sentence(), Caller(agent), 1.78e9) for _ in range(size)]
            (folder / f"2026-05-28-{start}.md").write_text("\n".join(r.text for r in made))

    for agent in [f"agent-{n}" for n in range(agents)]:
        write(root / agent / "archive", agent, "evicted", count * 2 // 5 // agents)
        write(root / agent / "runs/2026-05", agent, "run", count * 2 // 5 // agents)
        for name in ("core.md", "working.md", "long-term.md"):
            entries = "".join(f"- {sentence()}\n" for _ in range(5))
            (root / agent / name).write_text(f"## Notes\n\n{entries}")
        (root / agent / "events.log").write_text(f"[2026-05-28T07:30:00Z] fix: {sentence()}\n")
    for number in range(count // 5 // 1000):
        write(root / f"_scopes/scope-{number}", "default", "message", 1000)


def searching(repo: Installed, name: str, target: float | None) -> Case:
    argv = [sys.executable, "-I", "-S", ".github/tierkeep/run.py", "tool", "memory_recall"]
    return Case(name, argv, repo.root, QUERIES[name], target, '"id"')


def index_seconds(repo: Installed) -> float:
    """The processor's time, since the disk's and other programs' would drown the comparison."""
    repo.tierkeep("tool", "memory_load", json.dumps({}))
    shutil.rmtree(repo.root / ".git/tierkeep/recall", ignore_errors=True)
    before = os.times()
    searching(repo, "rare words", None).run()
    return sum(os.times()[2:4]) - sum(before[2:4])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("--records-in-a-file", type=int, default=20, metavar="N")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        seconds = []
        for part in (10, 1):
            repo = Installed(Path(folder) / f"repo{part}", "--tracked")
            size = (AGENTS // part, RECORDS // part)
            fill(repo.root / "data/agents", *size, options.records_in_a_file)
            seconds.append(index_seconds(repo))
            print(f"Indexing {size[0]} agents and {size[1]:,} records takes {seconds[-1]:.2f} s.")
        growth = seconds[1] / seconds[0]
        print(f"Ten times the memory takes {growth:.1f} times as long.\n")
        met = compare([searching(repo, name, TARGET) for name in QUERIES], options.rounds)
    return int(not met or growth > 10 * LINEAR_SLACK)


if __name__ == "__main__":
    sys.exit(main())
