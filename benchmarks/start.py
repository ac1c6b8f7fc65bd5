"""A session's start with 500 agents and 100,000 records, and with 5,000 team notes."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from rig import Case, Installed, clean_environment, compare

from tierkeep.memory import records
from tierkeep.memory.caller import Caller
from tierkeep.memory.notes.note import SHARED_SECTIONS, Note
from tierkeep.workspace import clock

TARGET = 1.2
NOTES = 5000
GIT = ["git", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid"]


def commit(root: Path) -> None:
    for words in (["add", "-A"], ["commit", "-qm", "Work"]):
        subprocess.run([*GIT, *words], cwd=root, env=clean_environment(root), check=True)


def repository(root: Path, agents: int, runs: int) -> Case:
    """Each agent has run once a day, in a session of its own."""
    repo = Installed(root)
    commit(root)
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


def commit_notes(root: Path, numbers: range) -> None:
    """The notes are spread evenly over the sections that are shared."""
    for number in numbers:
        section = SHARED_SECTIONS[number % len(SHARED_SECTIONS)]
        text = f"Part {number} reads its settings from the file part{number}.toml, and why it does"
        fields = {"id": f"n{number:07}", "at": clock.day(time.time() - number * clock.HOUR)}
        note = Note(f"data/agents/default/notes/part-{number}.md", "default", section, text, fields)
        (root / note.path).parent.mkdir(exist_ok=True)
        (root / note.path).write_bytes(note.render())
    commit(root)


def with_notes(root: Path) -> tuple[Case, str]:
    """Also time the two starts that have to read notes from git."""
    case = replace(repository(root, 1, 0), name=f"{NOTES:,} team notes", expected="did not fit")
    replace(case, expected="Fact 39", seconds=[]).run()  # This compiles the engine.
    timed = replace(case, seconds=[])
    for numbers in (range(NOTES - 1), range(NOTES - 1, NOTES)):
        commit_notes(root, numbers)
        timed.run()
    first, changed = timed.seconds
    return case, (
        f"The start that first reads all those notes takes {first:.2f} s, and the first after a "
        f"note has been merged {changed:.2f} s."
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=60)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as name:
        cases = [repository(Path(name) / "a", 1, 0), repository(Path(name) / "b", 500, 200)]
        notes, remark = with_notes(Path(name) / "c")
        met = compare([*cases, notes], rounds)
    small, large = (statistics.median(case.seconds[1:]) for case in cases)
    print(f"\nThe large one takes {large / small:.2f} times as long. The target is {TARGET}.")
    print(remark)
    return int(not met or large / small > TARGET)


if __name__ == "__main__":
    sys.exit(main())
