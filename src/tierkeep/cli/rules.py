"""`tierkeep rules`."""

from __future__ import annotations

import json
import time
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
    parser.add_argument(
        "--from-lesson",
        metavar="ID",
        help="make a rule that denies the command which this entry avoids",
    )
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


def _add_from_lesson(options: Options) -> int:
    from tierkeep.approvals.human_check import require_human
    from tierkeep.cli import install_libraries
    from tierkeep.guard.rollback import trusted_writes
    from tierkeep.install import manifest
    from tierkeep.memory import refresh
    from tierkeep.workspace import libraries

    repo = locate_pack(options.launcher)
    require_human("makes a rule", repo=repo)
    manifest.refuse_newer(repo, "rules", "--from-lesson", options.from_lesson)
    install_libraries.ensure(libraries.POLICY, repo, options.argv)
    from tierkeep.install import new_rule

    trusted_writes.check_before_write(repo, time.time())
    refresh.refresh_all(repo, current.load(repo), time.time())
    path = new_rule.from_lesson(repo, options.from_lesson)
    if options.json:
        print(json.dumps({"written": [path, current.COMPILED]}))
    else:
        print(f"Wrote {path}, which is in force now. Commit it with {current.COMPILED}.")
    return 0


def run(options: Options) -> int:
    if options.from_lesson is not None:
        return _add_from_lesson(options)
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
