"""`tierkeep trail`."""

from __future__ import annotations

import json
from argparse import ArgumentParser
from typing import Any

from tierkeep.cli.parser import Options
from tierkeep.secrets.quoting import one_line
from tierkeep.workspace import journal
from tierkeep.workspace.repo import locate_pack

_KINDS = ("denial", "ask", "rollback", "report", "git-report", "answer", "grant-used", "fault")


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-n", type=int, default=30, metavar="N", help="the last N; 0 for all (30)")
    parser.add_argument("--json", action="store_true", help="report as JSON")


def _words(line: dict[str, Any]) -> str:
    parts = [f"{subject} ({rule})" for rule, subject in line.get("rules", {}).items()]
    parts += [*line.get("changes", ()), line.get("answer", ""), line.get("cause", "")]
    return ", ".join(filter(None, parts))


def run(options: Options) -> int:
    every = journal.lines(locate_pack(options.launcher))
    lines = [line for line in every if line.get("kind") in _KINDS][-max(options.n, 0) :]
    if options.json:
        print(json.dumps({"events": lines}))
        return 0
    for line in lines:
        who = " ".join(filter(None, [line.get("agent"), line.get("request")]))
        print(f"{line['at']}  {line['kind']:<10}  {one_line(who)}  {one_line(_words(line), 400)}")
        if line.get("call"):
            print(f"    {one_line(line['call'], 400)}")
    if not lines:
        print("Nothing has been denied or put back.")
    return 0
