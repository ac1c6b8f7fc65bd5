"""A session's start with 500 agents and 100,000 records, against one with one agent."""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from rig import Case, Installed, compare

from tierkeep.memory import records
from tierkeep.memory.caller import Caller
from tierkeep.workspace import clock

TARGET = 1.2


def repository(root: Path, agents: int, runs: int) -> Case:
    """Each agent has run once a day, in a session of its own."""
    repo = Installed(root)
    added = [{"section": "Current State", "text": f"Fact {n}, and why"} for n in range(40)]
    repo.tierkeep("tool", "memory_save", json.dumps({"summary": "Began", "add": added}))
    tiers = {path.name: path.read_bytes() for path in root.glob("data/agents/default/*.md")}
    for agent in ["default", *[f"agent-{number}" for number in range(1, agents)]]:
        folder = root / "data/agents" / agent
        folder.mkdir(exist_ok=True)
        for name, data in tiers.items():
            (folder / name).write_bytes(data)
        if agent != "default":
            (root / ".github/agents").mkdir(exist_ok=True)
            (root / f".github/agents/{agent}.agent.md").write_text("Work.\n")
        for number in range(1, runs + 1):
            then = time.time() - number * clock.DAY
            record = records.new("run", f"- Summary: Run {number}", Caller(agent), then)
            path = folder / f"runs/{clock.day(then)[:7]}/{clock.day(then)}-{number}.md"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(record.text)
    name = f"{agents} agent{'s' if agents > 1 else ''}, {agents * runs:,} records"
    return repo.case(name, "sessionStart", 4.0, "Fact 39")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=60)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as name:
        cases = [repository(Path(name) / "a", 1, 0), repository(Path(name) / "b", 500, 200)]
        met = compare(cases, rounds)
    small, large = (statistics.median(case.seconds[1:]) for case in cases)
    print(f"\nThe large one takes {large / small:.2f} times as long. The target is {TARGET}.")
    return int(not met or large / small > TARGET)


if __name__ == "__main__":
    sys.exit(main())
