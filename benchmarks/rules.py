"""A decision, and `skill lint`, under 50 Markdown rules and a full autonomy table.

Exits 1 over a target.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rig import Case, Installed, clean_environment, compare

from hooks import COMPOUND

TARGET = 3.5
# Linting 400 skills beside 50 agents, against linting only the skills that we ship.
LINT_TARGET = 20
# Each is written five times, with another number.
RULES = [
    ("bash", "block", [("command", "regex_match", r"npm\s+(i|install)\b.*--forceN")]),
    ("bash", "block", [("command", "regex_match", r"\b(curl|wget)\b[^|]*\|\s*(ba)?shN")]),
    ("bash", "warn", [("command", "regex_match", r"^\s*(sudo|doas)\s+toolN\b")]),
    ("bash", "warn", [("command", "contains", "pytest"), ("command", "contains", "--slowN")]),
    ("bash", "block", [("command", "starts_with", "terraformN destroy")]),
    ("file", "block", [("file_path", "regex_match", r"\.(pem|key)N$")]),
    ("file", "warn", [("file_path", "ends_with", ".py"), ("new_text", "regex_match", r"dbgN\(")]),
    ("file", "warn", [("old_text", "contains", "keepN"), ("new_text", "not_contains", "keepN")]),
    ("all", "block", [("content", "regex_match", r"(?i)secretN\s*=\s*\S{8,}")]),
    ("all", "warn", [("content", "regex_match", r"\b\d{3}-\d{2}-\d{N,9}\b")]),
]
CLASSES = [
    {"action": "ask", "tool": "shopN-*", "where": "amount > 200"},
    {"action": "ask", "tool": ["*send_mailN", "postN-*"], "unless": {"agent": "secretary"}},
    {"action": "never", "effect": "delete", "paths": ["ledgerN/", "**/*.dbN"]},
    {"action": "never", "command": ["kubectlN delete", "npm publishN"]},
    {"action": "act", "agent": "helperN", "effect": "write", "paths": "docs/"},
]
SOURCE = "def total(items):\n    return sum(item.price - item.discount for item in items)\n" * 20

SKILL = """\
---
name: task-{n}
description: Looks after part {n}. Use it when someone says "service part{n}".
---
"""
STEP = """
## Step {step}

Read the settings of part {n} before you change them, and compare them with **last week's**. If the
two differ, find out who changed them and why. The [overview](SKILL.md) says what each one is for.

| Setting | Means |
| - | - |
| `retries` | How often a failed call is made again |
| `timeout` | How long a call may take, in seconds |

- Keep the report short, and put what failed first.
- Never run `git push --force` here.

```sh
{command}
```
"""
COMMANDS = ["npm test -- part{n}", "cat logs/{n}.txt | grep ERROR", "git commit -m 'Part {n}'"]


def configure(repo: Installed) -> None:
    folder = repo.root / ".github/hookflows"
    folder.mkdir()
    table = {}
    for number in "12345":
        for index, (event, action, tests) in enumerate(RULES):
            conditions = [
                dict(zip(("field", "operator", "pattern"), t, strict=True)) for t in tests
            ]
            front = json.dumps({"event": event, "action": action, "conditions": conditions})
            text = f"---\n{front.replace('N', number)}\n---\nDo it the way that the team agreed.\n"
            (folder / f"rule-{number}-{index}.md").write_text(text)
        for index, rule in enumerate(CLASSES):
            table[f"class-{number}-{index}"] = json.loads(json.dumps(rule).replace("N", number))
    policy = {"autonomy": table, "safety": {"spending": 500, "medical": True}}
    (repo.root / ".github/tierkeep/policy.yml").write_text(json.dumps(policy))
    repo.tierkeep("init")
    repo.tierkeep("rules")  # which fails if a rule is not in force


def cases(repo: Installed) -> list[Case]:
    def before(name: str, expected: str, tool: str, **arguments: str) -> Case:
        case, *after = repo.call(name, TARGET, expected, tool, **arguments)
        case.last = after[0] if after and tool != "edit" else None
        return case

    return [
        before("a read", "", "view", path="README.md"),
        before("an edit, allowed", "", "edit", path="src/app.py", old_str="a", new_str=SOURCE),
        before("an edit, warned", "agreed", "edit", path="src/app.py", new_str="dbg3(x)"),
        before("a compound command, allowed", "", "bash", command=COMPOUND),
        before("a command, blocked", '"deny"', "bash", command="npm install --force3 UNIQUE"),
        before("a purchase, allowed", "", "shop3-purchase", amount="$19.99"),
        before("a purchase, put to a person", '"deny"', "shop3-purchase", amount="300UNIQUE"),
    ]


def lint_is_fast(repo: Installed) -> bool:
    def seconds() -> float:
        started = time.perf_counter()
        argv = [sys.executable, "-m", "tierkeep", "skill", "lint", "--json"]
        done = subprocess.run(
            argv, cwd=repo.root, env=clean_environment(repo.root), capture_output=True, check=False
        )
        if "linted" not in json.loads(done.stdout):
            sys.exit(f"skill lint answered: {done.stdout!r}")
        return time.perf_counter() - started

    few = statistics.median(seconds() for _ in range(3))
    for n in range(400):
        commands = [command.format(n=n) for command in COMMANDS] * 4
        steps = [STEP.format(n=n, step=at, command=one) for at, one in enumerate(commands, 1)]
        path = repo.root / f".github/skills/task-{n}/SKILL.md"
        path.parent.mkdir()
        path.write_text(SKILL.format(n=n) + "".join(steps))
    (repo.root / ".github/agents").mkdir(exist_ok=True)
    for n in range(50):
        (repo.root / f".github/agents/agent-{n}.agent.md").write_text(f"Own area {n}. " * 300)
    many = statistics.median(seconds() for _ in range(3))
    print("\n| `skill lint` of | Seconds | Ratio | Target |\n| - | - | - | - |")
    print(f"| Our own skills | {few:.1f} | 1.0 | |")
    print(f"| 400 more, beside 50 agents | {many:.1f} | {many / few:.1f} | {LINT_TARGET} |")
    return many / few <= LINT_TARGET


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=60)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        repo = Installed(Path(folder) / "repo")
        (repo.root / "src").mkdir()
        configure(repo)
        met = compare(cases(repo), options.rounds)
        return int(not (lint_is_fast(repo) and met))


if __name__ == "__main__":
    sys.exit(main())
