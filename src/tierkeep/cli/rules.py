"""`tierkeep rules`."""

from __future__ import annotations

import json
from argparse import ArgumentParser

from tierkeep.cli.shared_arguments import Options
from tierkeep.policy import current
from tierkeep.rules import descriptions
from tierkeep.workspace.repo import locate_pack
from tierkeep.workspace.text.sanitizer import one_line

_HEADINGS = {
    "path": "Paths",
    "owner": "Owners",
    "git": "Git",
    "autonomy": "Autonomy",
    "markdown": "Markdown rules",
    "workflow": "Workflows",
}
_MAX_CHARS = 600


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="report as JSON")


def _print(rows: list[dict[str, str]], unsupported: list[str]) -> None:
    for kind, heading in _HEADINGS.items():
        chosen = [row for row in rows if row["kind"] == kind]
        if chosen:
            print(heading)
        for row in chosen:
            name, match, source = (
                one_line(row[k], _MAX_CHARS) for k in ("name", "match", "source")
            )
            print(f"  {row['action']:<14} {name}: {match} ({source})")
    if unsupported:
        print("Not supported")
    for text in unsupported:
        print(f"  {one_line(text, _MAX_CHARS)}")


def run(options: Options) -> int:
    policy = current.load(locate_pack(options.launcher), retry=True)
    rows = descriptions.list_rules(policy)
    if options.json:
        report = {"rules": rows, "unsupported": policy.unsupported, "problem": policy.problem}
        print(json.dumps(report))
    else:
        _print(rows, policy.unsupported)
        if policy.problem:
            print(policy.problem)
    return int(bool(policy.problem or policy.unsupported))
