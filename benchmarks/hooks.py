"""What a decision and a start cost, as ratios to a bare interpreter. Exits 1 over a target."""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

from rig import Case, Installed, compare

CORE = "data/agents/default/core.md"
COMPOUND = "cd src && python3 -m pytest -q 2>&1 | tail -20 > /tmp/out.txt; git status --short"


def cases(repo: Installed) -> list[Case]:
    for section in ("Key Context", "Current State", "Decisions Made"):
        texts = [f"Fact {n} about src/part{n}.py, and why it is so" for n in range(40)]
        added = [{"section": section, "text": text} for text in texts]
        repo.tierkeep("tool", "memory_save", json.dumps({"add": added}))

    def before(name: str, expected: str, tool: str, **arguments: str) -> Case:
        case, *after = repo.call(name, 3.0, expected, tool, **arguments)
        case.last = after[0] if after and tool != "edit" else None
        return case

    edit = {"toolName": "edit", "toolArgs": {"path": "src/app.py"}}
    return [
        before("a read", "", "view", path="README.md"),
        before("an edit, allowed", "", "edit", path="src/app.py"),
        before("an edit, denied", '"deny"', "edit", path=CORE, new_str="UNIQUE"),
        before("a compound command, allowed", "", "bash", command=COMPOUND),
        before("a redirect, denied", '"deny"', "bash", command=f"echo UNIQUE > {CORE}"),
        before("git commit, denied", '"deny"', "bash", command="git add . && git commit -m UNIQUE"),
        before("a PowerShell pipeline, allowed", "", "powershell", command="ls src | Out-File a"),
        before("memory_save, stamped", '"allow"', "tierkeep-memory_save", summary="Done"),
        repo.case("session start, full tiers", "sessionStart", 4.0, "Fact 39"),
        repo.case("after an edit", "postToolUse", None, "", **edit, sessionId="UNIQUE"),
    ]


def safety_net(command: str, repo: Installed) -> list[Case]:
    """The same calls through cc-safety-net, started by node alone to spare it a shell."""
    argv = [shutil.which("node") or "node", str(Path(command).resolve()), "hook", "--copilot-cli"]
    calls = {"allowed": (COMPOUND, ""), "denied": ("cd src && git reset --hard", '"deny"')}
    found = []
    for outcome, (text, expected) in calls.items():
        call = {"toolName": "bash", "toolArgs": json.dumps({"command": text})}
        payload = {"sessionId": "s", "timestamp": 1, "cwd": str(repo.root), **call}
        found.append(Case(f"cc-safety-net, {outcome}", argv, repo.root, payload, None, expected))
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=60)
    parser.add_argument("--safety-net", metavar="PATH", help="node_modules/.bin/cc-safety-net")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        repo = Installed(Path(folder) / "repo")
        (repo.root / "src").mkdir()
        beside = safety_net(options.safety_net, repo) if options.safety_net else []
        return int(not compare(cases(repo) + beside, options.rounds))


if __name__ == "__main__":
    sys.exit(main())
