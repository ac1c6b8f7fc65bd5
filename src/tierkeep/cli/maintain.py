"""`tierkeep maintain`."""

from __future__ import annotations

import json
import time
from argparse import ArgumentParser
from typing import Any

from tierkeep.approvals.human_check import require_human
from tierkeep.cli.shared_arguments import Options
from tierkeep.guard.rollback import trusted_writes
from tierkeep.memory import refresh, store
from tierkeep.memory.caller import Caller
from tierkeep.policy import current
from tierkeep.tools import dispatch, maintenance_handlers
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo, locate_pack
from tierkeep.workspace.text.sanitizer import one_line

_LABELS = {
    "expired": "archived, as expired",
    "completed": "archived, as completed",
    "abandoned": "archived, as overdue for long",
    "evicted": "archived, to fit the limit",
    "collapsed": "collapsed from {times} repeats",
    "dated": "given a date to age from",
    "events": "{lines} old event(s) archived",
    "deferred": "deferred for {days} days",
    "doubtful": "doubtful, as {reason}",
    "similar": "much like {to}; merge them?",
    "in-core": "already in core; remove it?",
    "in-skill": "already in the skill {skill}; remove it?",
    "made-task": "made a task, as overdue",
    "notified": "sent to the notify command, as overdue",
    "proposed": "proposed for core",
}


def arguments(parser: ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group()
    which.add_argument("name", metavar="AGENT", nargs="?", help="one agent; none means all")
    which.add_argument("--agent", metavar="AGENT", help="the same")
    parser.add_argument("--dry-run", action="store_true", help="report, and change nothing")
    parser.add_argument("--json", action="store_true", help="report as JSON")


def _report(repo: Repo, agent: str, dry_run: bool, now: float) -> dict[str, Any]:
    call = dispatch.ToolContext(repo, Caller(agent), now)
    try:
        return maintenance_handlers.run_maintenance(call, dry_run=dry_run)
    except Refusal as refusal:  # The other agents are still maintained.
        empty = {"agent": agent, "dry_run": dry_run, "actions": [], "attention": []}
        return {**empty, "problems": [str(refusal)]}


def _lines(report: dict[str, Any]) -> list[str]:
    lines = []
    for item in report["actions"] + report["attention"]:
        line = _LABELS[item["action"]].format(**item)
        if "id" in item:
            line = f"{item['id']}  {line}: {item['text']}"
        if "request" in item:
            line += f" (tierkeep approve {item['request']})"
        lines.append(line)
    return [one_line(line, 1000) for line in lines + report["problems"]]


def run(options: Options) -> int:
    repo, now = locate_pack(options.launcher), time.time()
    if not options.dry_run:
        # An agent writes only its own memory, and this command does not know who is calling.
        own = repo.command("tool", "memory_maintain", "{}")
        instead = f"Inside Copilot, use --dry-run or memory_maintain, or run: {own}"
        require_human("maintains every agent's memory", instead)
        trusted_writes.check_before_write(repo, now)
    refresh.refresh_all(repo, current.load(repo), now)
    one = options.name or options.agent
    names = [one] if one else store.agents_with_memory(repo, current.load(repo))
    reports = [_report(repo, name, options.dry_run, now) for name in names]
    if options.json:
        print(json.dumps({"dry_run": options.dry_run, "agents": reports}))
    else:
        by_agent = {report["agent"]: lines for report in reports if (lines := _lines(report))}
        for agent, lines in by_agent.items():
            print("\n  ".join([agent, *lines]))
        if not by_agent:
            print("Nothing needs upkeep.")
        elif options.dry_run:
            print("This was a dry run: nothing was changed or proposed.")
    return int(any(report["problems"] for report in reports))
