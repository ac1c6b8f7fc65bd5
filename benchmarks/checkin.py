"""A check-in over 30 agents through the real Copilot CLI, against a scripted model."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rig import Installed

from tierkeep.hosts import scripted_model
from tierkeep.hosts.copilot import offline

AGENTS = 30


def answer(request: scripted_model.ModelRequest) -> scripted_model.Reply:
    """Every tenth agent adds the same task, one is urgent, one rambles, and most are quiet."""
    number = int(re.findall(r"You are the agent area-(\d+)", request.text)[0])
    if number % 10 == 0:
        if not any(message["role"] == "tool" for message in request.body["messages"]):
            return "tierkeep-add_task", {"title": "Renew the certificate"}
        return "STATUS: updates\nREPORT: The certificate expires soon."
    special = {7: "**STATUS:** urgent\n**REPORT:** The disk is full.", 8: "Hello there."}
    return special.get(number, "STATUS: nothing\nURGENT_SENT: no\nTASKS_CREATED: none\nREPORT:")


def main(folder: Path) -> bool:
    pack = Installed(folder / "repo")
    (folder / "home").mkdir()
    with offline.serving(
        scripted_model.ScriptedModel([], answer), str(folder / "home")
    ) as settings:

        def check_in() -> tuple[float, str]:
            started = time.perf_counter()
            argv = [sys.executable, "-m", "tierkeep", "checkin", "--json"]
            env = {**os.environ, **settings}
            done = subprocess.run(argv, cwd=pack.root, env=env, stdout=subprocess.PIPE, text=True)
            return time.perf_counter() - started, done.stdout

        pack.tierkeep("agent", "new", "area-1", "--kind", "domain")
        check_in()  # which fills the caches
        one, _ = check_in()
        for number in range(2, AGENTS + 1):
            pack.tierkeep("agent", "new", f"area-{number}", "--kind", "domain")
        every, output = check_in()
    report = json.loads(output)
    statuses = [reply["status"] for reply in report["replies"]]
    counts = {status: statuses.count(status) for status in sorted(set(statuses))}
    tasks = json.loads((pack.root / "data/agents/tasks.json").read_text())["tasks"]
    replies = ", ".join(f"{count} `{status}`" for status, count in counts.items())
    print(f"Replies: {replies}. Tasks, where three agents add the same one: {len(tasks)}.\n")
    print("| Agents | Seconds | Ratio |\n| - | - | - |")
    print(f"| 1 | {one:.1f} | 1.0 |\n| {AGENTS} | {every:.1f} | {every / one:.1f} |")
    wanted = {"malformed": 1, "nothing": AGENTS - 5, "updates": 3, "urgent": 1}
    return counts == wanted and len(tasks) == 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(Path(scratch)))
