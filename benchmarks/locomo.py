"""Turn recall on LoCoMo conversations, through the tools. Exits 1 under a target.

Each conversation is a scope and each turn a record. A question scores the share of its evidence
turns among the first k results, and the figure is the mean over questions of categories 1 to 4.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from datetime import datetime
from pathlib import Path
from statistics import mean
from typing import Any

from rig import Installed, clean_environment

TARGETS = {5: 67, 10: 75}


def calls(repo: Installed, tool: str, arguments: list[dict[str, Any]]) -> list[dict[str, Any]]:
    done = subprocess.run(
        [sys.executable, "-I", "-S", ".github/tierkeep/run.py", "tool", tool],
        input="\n".join(map(json.dumps, arguments)),
        cwd=repo.root,
        env=clean_environment(repo.root),
        capture_output=True,
        text=True,
        check=False,
    )
    if done.stderr:
        sys.exit(done.stderr)
    return [json.loads(line) for line in done.stdout.splitlines()]


def record(repo: Installed, scope: str, talk: dict[str, Any]) -> dict[str, str]:
    """Returns each record's turn. Image captions are left out."""
    calls(repo, "scope_open", [{"scope": scope, "brief": "A conversation"}])
    turns = {}
    for session in [key for key in talk if re.fullmatch(r"session_\d+", key)]:
        at = datetime.strptime(talk[f"{session}_date_time"], "%I:%M %p on %d %B, %Y").isoformat()
        for turn in talk[session]:
            said = {"role": turn["speaker"], "text": turn["text"]}
            turns[turn["dia_id"]] = {"scope": scope, "at": at, **said}
    answers = dict(zip(turns, calls(repo, "scope_record", list(turns.values())), strict=True))
    for name, answer in answers.items():
        if "error" in answer:
            print(f"{scope} {name}: {answer['error']}", file=sys.stderr)
    return {answer["id"]: name for name, answer in answers.items() if "id" in answer}


def questions(talk: dict[str, Any]) -> list[tuple[str, set[str]]]:
    asked = [
        (one["question"], set(re.findall(r"D\d+:\d+", " ".join(one["evidence"]))))
        for one in talk["qa"]
        if one["category"] <= 4
    ]
    return [(question, evidence) for question, evidence in asked if evidence]


def scores(repo: Installed, path: Path) -> list[list[float]]:
    talk = json.loads(path.read_text(encoding="utf-8"))
    turn_of, asked = record(repo, path.stem, talk), questions(talk)
    searches = [{"query": query, "scope": path.stem, "limit": max(TARGETS)} for query, _ in asked]
    found = []
    for (_, evidence), answer in zip(asked, calls(repo, "memory_recall", searches), strict=True):
        turns = [turn_of.get(result["id"]) for result in answer["results"]]
        found.append([100 * len(evidence.intersection(turns[:k])) / len(evidence) for k in TARGETS])
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="one JSON file for each conversation")
    parser.add_argument(
        "--tuned-on",
        nargs="*",
        default=["26", "41", "43"],
        metavar="NAME",
        help="the conversations on which the ranking's weights were chosen",
    )
    options = parser.parse_args()
    if not (paths := sorted(options.folder.glob("*.json"))):
        parser.error(f"{options.folder} holds no JSON file")
    with tempfile.TemporaryDirectory() as folder:
        repo = Installed(Path(folder) / "repo")
        each = {path.stem: scores(repo, path) for path in paths}
    groups = {
        "tuned on": [s for name in each if name in options.tuned_on for s in each[name]],
        "held out": [s for name in each if name not in options.tuned_on for s in each[name]],
        "all": [s for name in each for s in each[name]],
    }
    print("| Conversations | Questions | At 5 | At 10 |\n| - | - | - | - |")
    for name, rows in {**each, **groups}.items():
        means = [mean(column) for column in zip(*rows, strict=True)]
        print(f"| {name} | {len(rows)} | {' | '.join(f'{m:.1f}' for m in means)} |")
    return int(any(m < target for m, target in zip(means, TARGETS.values(), strict=True)))


if __name__ == "__main__":
    sys.exit(main())
