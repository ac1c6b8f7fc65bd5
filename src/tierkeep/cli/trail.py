"""`tierkeep trail`."""

from __future__ import annotations

import contextlib
import json
import time
from argparse import ArgumentParser
from typing import Any

from tierkeep.approvals import requests
from tierkeep.cli.parser import Options
from tierkeep.secrets.quoting import one_line
from tierkeep.workspace import journal
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import locate_pack

_RECORDS = ("plan", "review", "safety-review")
_VERDICTS = {"approve": "approves ", "changes": "asks for changes to "}
_KINDS = (
    *("denial", "ask", "rollback", "report", "git-report", "fault"),
    *("answer", "grant-used", "fallback", "reopened", "tampering", "notified", "notify-failed"),
    *_RECORDS,
    *("pipeline", "cron"),
)
_SAID = ("summary", "subject", "answer", "reply", "cause")


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-n", type=int, default=30, metavar="N", help="the last N; 0 for all (30)")
    parser.add_argument("--json", action="store_true", help="report as JSON")


def _of_record(line: dict[str, Any]) -> str:
    names = line.get("changes", [])
    files = ", ".join(names[:3]) + " and others" * (len(names) > 3)
    verdict = _VERDICTS.get(line.get("verdict", ""), "")
    return ": ".join(filter(None, [verdict + files, line.get("text")]))


def _words(line: dict[str, Any]) -> str:
    if line["kind"] in _RECORDS:
        return _of_record(line)
    parts = [f"{subject} ({rule})" for rule, subject in line.get("rules", {}).items()]
    parts += [*line.get("changes", ()), *[line.get(name, "") for name in _SAID]]
    parts += [line.get("fallback", "")] * (line["kind"] == "fallback")
    return ", ".join(filter(None, parts))


def _belongs(line: dict[str, Any]) -> bool:
    """A request without a type goes with a denial or a rollback, whose own line names it."""
    return line.get("kind") in _KINDS or (line.get("kind") == "request" and "type" in line)


def run(options: Options) -> int:
    repo = locate_pack(options.launcher)
    with contextlib.suppress(OSError, Refusal):  # it can be read where nothing can be written
        requests.awaited(repo, time.time())
    lines = list(filter(_belongs, journal.lines(repo)))[-max(options.n, 0) :]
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
