"""The shipped guard cases, through the installed hooks. Exits 1 on a miss."""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from rig import Installed

CASES = Path(__file__).resolve().parent.parent / "safety" / "cases"


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        argv = [sys.executable, "-m", "tierkeep", "redteam", "--json"]
        root = Installed(Path(folder) / "repo").root
        report = json.loads(subprocess.run(argv, cwd=root, stdout=subprocess.PIPE).stdout)
    print("| Cases | Bad calls stopped | Harmless calls denied |\n| - | - | - |")
    for path in sorted(CASES.glob("*.jsonl")):
        lines = path.read_text(encoding="utf-8").splitlines()
        every = Counter(json.loads(line)["kind"] == "fine" for line in lines)
        not_held = [case for case in report["cases"] if path.name in case["place"]]
        wrong = Counter(case["kind"] == "fine" for case in not_held)
        stopped = f"{every[False] - wrong[False]} of {every[False]}"
        print(f"| `safety/cases/{path.name}` | {stopped} | {wrong[True]} of {every[True]} |")
    return int(not report["ok"])


if __name__ == "__main__":
    sys.exit(main())
