"""A decision under 50 Markdown rules and a full autonomy table. Exits 1 over the target."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from rig import Case, Installed, compare

from hooks import COMPOUND

TARGET = 3.5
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


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=60)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        repo = Installed(Path(folder) / "repo")
        (repo.root / "src").mkdir()
        configure(repo)
        return int(not compare(cases(repo), options.rounds))


if __name__ == "__main__":
    sys.exit(main())
