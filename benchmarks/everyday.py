"""Recall and capture on short, everyday prompts, through the installed hooks.

data/everyday-*.json have invented projects, each with a few dozen entries, and prompts and failures
whose right entries are labelled. They also have prompts that are labelled as corrections or not.
"""

import argparse
import json
import re
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import mean
from typing import Any

from rig import Installed

from tierkeep.memory.capture import corrections

SETS = ("tuning", "held-out")
ROWS = (
    "Prompts that get the right entry",
    "Unrelated prompts that get any entry",
    "Failures that get the right entry",
    "Ordinary failures that get any entry",
    "Corrections that are noticed",
    "Other prompts that are taken for one",
)


def _failure(case: dict[str, Any]) -> dict[str, Any]:
    text = f"{case['output']}\n<shellId: 0 completed with exit code 1>"
    result = {"resultType": "success", "textResultForLlm": text}
    return {"toolName": "bash", "toolArgs": {"command": case["command"]}, "toolResult": result}


def outcomes(data: dict[str, Any], show: bool) -> dict[str, list[bool]]:
    found = defaultdict(list)
    for project in data["projects"]:
        with tempfile.TemporaryDirectory() as folder:
            repo = Installed(Path(folder) / "repo")
            added = [{"text": text} for text in project["entries"].values()]
            saved = json.loads(repo.tierkeep("tool", "memory_save", json.dumps({"add": added})))
            labels = dict(zip(saved["added"], project["entries"], strict=True))
            cases = [
                (0, c, "userPromptSubmitted", {"prompt": c["text"]}) for c in project["prompts"]
            ]
            cases += [(2, case, "postToolUse", _failure(case)) for case in project["failures"]]
            for row, case, event, payload in cases:
                said = re.findall(r"\w+", repo.fire(event, **payload))
                recalled = {labels[word] for word in said if word in labels}
                wanted = set(case["relevant"])
                found[ROWS[row + (not wanted)]].append(
                    bool(recalled & wanted if wanted else recalled)
                )
                if show and bool(wanted) != found[ROWS[row + (not wanted)]][-1]:
                    print(case, [project["entries"][label] for label in recalled], file=sys.stderr)
    for case in data["corrections"]:
        is_noticed = bool(corrections.find(case["text"]))
        found[ROWS[4 + (not case["lasting"])]].append(is_noticed)
        if show and is_noticed != case["lasting"]:
            print(case, file=sys.stderr)
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tune", action="store_true", help="list the tuning set's misses only")
    tune = parser.parse_args().tune
    names = SETS[:1] if tune else SETS
    paths = [Path(__file__).with_name("data") / f"everyday-{name}.json" for name in names]
    columns = [outcomes(json.loads(path.read_text(encoding="utf-8")), tune) for path in paths]
    print(f"| Share | {' | '.join(names).title()} |\n| - |{' - |' * len(names)}")
    for row in ROWS:
        cells = [f"{mean(column[row]):.0%} of {len(column[row])}" for column in columns]
        print(f"| {row} | {' | '.join(cells)} |")
    return 0


if __name__ == "__main__":
    sys.exit(main())
