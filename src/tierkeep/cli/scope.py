"""`tierkeep scope list` and `tierkeep scope report`."""

from __future__ import annotations

import json
import sys
from argparse import ArgumentParser
from typing import Any

from tierkeep.cli import shared_arguments
from tierkeep.cli.shared_arguments import Options
from tierkeep.memory import scope_report, scopes
from tierkeep.memory.store import AgentMemory
from tierkeep.policy import current
from tierkeep.policy.agents import DEFAULT
from tierkeep.workspace import journal
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import locate_pack
from tierkeep.workspace.text.sanitizer import one_line

_ACTIONS = {
    "list": "show each scope, its size and its brief (the default)",
    "report": "print a scope's summary, its decisions and who said what, as Markdown",
}


def arguments(parser: ArgumentParser) -> None:
    report = shared_arguments.actions(parser, _ACTIONS)["report"]
    report.add_argument("name", metavar="SCOPE", help="the scope's name")


def _row(scope: scopes.Scope) -> dict[str, Any]:
    history = scope_report.ScopeHistory(scope.require().read())
    return {
        "scope": scope.name,
        "records": len(history.records),
        "decisions": len(history.decisions),
        "summary_due": history.needs_summary(),
        "brief": one_line(history.brief.body if history.brief else "", 80),
    }


def _list(memory: AgentMemory, as_json: bool) -> list[str]:
    rows, skipped = [], []
    for name in scopes.names(memory):
        try:
            scope = scopes.Scope(memory, name)
            if scope.exists():
                rows.append(_row(scope))
            skipped += scope.skipped
        except Refusal as refusal:
            skipped.append(str(refusal))
    if as_json:
        print(json.dumps({"scopes": rows, "skipped": skipped}, indent=2))
    else:
        form = "{scope}  records: {records:,}  decisions: {decisions:,}  {brief}"
        print("\n".join([form.format(**row) for row in rows]) or "There are no scopes.")
    return skipped


def _report(memory: AgentMemory, name: str, as_json: bool) -> list[str]:
    scope = scopes.Scope(memory, name).require()
    history = scope_report.ScopeHistory(scope.read())
    if as_json:
        data = scope_report.as_data(scope.name, history)
        print(json.dumps({**data, "skipped": scope.skipped}, indent=2))
    else:
        print(scope_report.report(scope.name, history), end="")
    return scope.skipped


def run(options: Options) -> int:
    repo = locate_pack(options.launcher)
    journal.recover(repo)
    memory = AgentMemory(repo, current.load(repo), DEFAULT)
    if options.action == "report":
        skipped = _report(memory, options.name, options.json)
    else:
        skipped = _list(memory, options.json)
    for problem in () if options.json else skipped:
        print(f"Left out: {problem}", file=sys.stderr)
    return int(bool(skipped))
