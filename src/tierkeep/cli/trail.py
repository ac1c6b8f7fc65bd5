"""`tierkeep trail`: prints the audit log."""

from __future__ import annotations

import json
import time
from argparse import ArgumentParser

from tierkeep.approvals import audit_log
from tierkeep.cli.shared_arguments import Options
from tierkeep.workspace.repo import locate_pack
from tierkeep.workspace.text.sanitizer import one_line


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-n", type=int, default=30, metavar="N", help="the last N; 0 for all (30)")
    parser.add_argument("--json", action="store_true", help="report as JSON")


def run(options: Options) -> int:
    repo = locate_pack(options.launcher)
    lines = audit_log.read_events(repo, time.time())[-max(options.n, 0) :]
    if options.json:
        print(json.dumps({"events": lines}))
        return 0
    for line in lines:
        who = " ".join(filter(None, [line.get("agent"), line.get("request")]))
        summary = one_line(audit_log.describe(line), 400)
        print(f"{line['at']}  {line['kind']:<10}  {one_line(who)}  {summary}")
        if line.get("call"):
            print(f"    {one_line(line['call'], 400)}")
    if not lines:
        print("Nothing has been denied or restored.")
    return 0
