"""`tierkeep status`."""

from __future__ import annotations

import json
import sys
import time
import unicodedata
from argparse import ArgumentParser

from tierkeep.audit import statistics
from tierkeep.cli import terminal
from tierkeep.cli.parser import Options
from tierkeep.cli.terminal import budgets, progress
from tierkeep.policy import current
from tierkeep.workspace import journal
from tierkeep.workspace.repo import locate_pack

_HEADINGS = "agent core working long-term log updated stale promoted template reads"
_SUMMARY = {
    "Agents": "{agents:,}",
    "Tiers": "{tier_bytes:,} bytes; over a limit (!): {over_limit:,}",
    "Unreadable files": "{unreadable:,}",
    "Stale": "{stale:,}; agents with any: {stale_agents:,}",
    "Promotion rate": "{promotions_per_week} a week; in {days} days: {promotions:,}",
    "Log size": "{log_bytes:,} bytes",
    "Template compliance": "{template_compliance}%",
    "Cross-agent reads": "{cross_agent_reads:,} in {days} days; "
    "references: {cross_agent_references:,}",
}
_LABEL = max(map(len, _SUMMARY))


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--agent", metavar="NAME", help="show this agent only")
    parser.add_argument("--json", action="store_true", help="report as JSON")


def _row(agent: statistics.AgentMetrics) -> list[str]:
    sizes = [
        "-" if size is None else f"{'!' * (tier in agent.over_limit)}{size}"
        for tier, size in agent.sizes.items()
    ]
    template = f"{agent.compliant_tiers}/{statistics.tier_count(agent)}"
    rest = (agent.stale, agent.promotions, template, agent.cross_agent_reads)
    name = terminal.printable(agent.agent)
    return [name, *sizes, str(agent.log_bytes), (agent.updated or "-")[:10], *map(str, rest)]


def _width(text: str) -> int:
    spacing = (char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in spacing)


def _table(rows: list[list[str]]) -> str:
    first = max(_width(row[0]) for row in rows)
    widths = [max(map(len, column)) for column in list(zip(*rows, strict=True))[1:]]
    return "\n".join(
        "  ".join([name + " " * (first - _width(name)), *map(str.rjust, cells, widths)])
        for name, *cells in rows
    )


def run(options: Options) -> int:
    repo = locate_pack(options.launcher)
    policy = current.load(repo)
    if policy.problem:  # so the limits may not be those in the file
        print(f"tierkeep: {terminal.printable(policy.problem)}", file=sys.stderr)
    journal.recover(repo)
    with progress.over_agents("Reading memory", repo, policy, options.agent) as shown:
        agents = statistics.measure_agents(repo, policy, time.time(), options.agent, shown.counting)
    fleet = statistics.totals(agents)
    summary = {
        label: form.format(days=statistics.DAYS, **fleet) for label, form in _SUMMARY.items()
    }
    if options.json:
        print(json.dumps({"fleet": fleet, "limits": policy.limits, "agents": [*map(vars, agents)]}))
    elif screen := terminal.screen():
        budgets.draw(screen, agents, policy.limits)
        for label, value in summary.items():
            screen.row([(screen.text(label, "bold"), _LABEL)], [value])
    else:
        print(_table([_HEADINGS.split(), *map(_row, agents)]), end="\n\n")
        for label, value in summary.items():
            print(f"{label:<{_LABEL}}  {value}")
    return 0
