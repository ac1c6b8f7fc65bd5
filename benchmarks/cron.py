"""`cron tick` with 100 jobs and nothing due, against a bare interpreter."""

import json
import sys
import tempfile
import time
from pathlib import Path

from rig import Case, Installed, compare

TARGET = 15
ZONES = ("UTC", "America/Chicago", "Europe/London", "Asia/Tokyo", "Australia/Sydney")


def main() -> int:
    far_month = (time.gmtime().tm_mon + 5) % 12 + 1
    jobs = [
        {
            "id": f"job-{n}",
            "schedule": f"{n % 60} {n % 24} * {far_month} *",
            "timezone": ZONES[n % len(ZONES)],
            "agent": "default",
            "prompt": "Look for news, and say what needs doing. " * 10,
        }
        for n in range(100)
    ]
    with tempfile.TemporaryDirectory() as folder:
        root = Installed(Path(folder) / "repo").root
        (root / "cron.json").write_text(json.dumps({"jobs": jobs}, indent=2))
        starts = {
            "by the launcher": [".github/tierkeep/run.py"],
            "installed": ["-m", "tierkeep"],
        }
        cases = [
            Case(f"cron tick, {name}", [sys.executable, *start, "cron", "tick"], root, {}, TARGET)
            for name, start in starts.items()
        ]
        return int(not compare(cases, int(sys.argv[1]) if sys.argv[1:] else 30))


if __name__ == "__main__":
    sys.exit(main())
