"""`tierkeep status`."""

from __future__ import annotations

import json
import shutil
import sys
import textwrap
import time
import unicodedata
from argparse import ArgumentParser
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from tierkeep.audit import payoff, statistics
from tierkeep.cli import terminal
from tierkeep.cli.shared_arguments import Options
from tierkeep.cli.terminal import progress
from tierkeep.memory import refresh
from tierkeep.memory.notes import outbox
from tierkeep.memory.store import AgentMemory
from tierkeep.policy import current
from tierkeep.policy.agents import DEFAULT
from tierkeep.workspace.repo import locate_pack
from tierkeep.workspace.text.sanitizer import one_line, printable

if TYPE_CHECKING:
    from tierkeep.cli.terminal.widgets import Cell, Screen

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
_LABEL_WIDTH = max(map(len, _SUMMARY))
_FACTS = ("updated", "stale", "log", "promoted", "template", "reads")
# A bar's width, whether bytes stand beside it, and how many of the facts follow.
_LAYOUTS = (
    (10, True, 6),
    (8, False, 6),
    (8, False, 3),
    (8, False, 2),
    (5, False, 2),
    (5, False, 0),
)
_CARD_BAR = 30
_LISTED = 5
# A longer name gets a line of its own, so that it does not cost every row its columns.
_LONG_NAME = 24


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--agent", metavar="NAME", help="show this agent only")
    parser.add_argument("--json", action="store_true", help="report as JSON")


def _row(agent: statistics.AgentMetrics) -> list[str]:
    sizes = [
        "-" if size is None else f"{'!' if tier in agent.over_limit else ''}{size}"
        for tier, size in agent.sizes.items()
    ]
    template = f"{agent.compliant_tiers}/{statistics.tier_count(agent)}"
    rest = (agent.stale, agent.promotions, template, agent.cross_agent_reads)
    name = printable(agent.agent)
    return [name, *sizes, str(agent.log_bytes), (agent.updated or "-")[:10], *map(str, rest)]


def _width(text: str) -> int:
    spacing = (char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in spacing)


def _plain_table(rows: list[list[str]]) -> str:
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
        print(f"tierkeep: {printable(policy.problem)}", file=sys.stderr)
    refresh.refresh_all(repo, policy, time.time())
    with progress.over_agents("Reading memory", repo, policy, options.agent) as shown:
        agents = statistics.measure_agents(repo, policy, time.time(), options.agent, shown.counting)
    totals = statistics.totals(agents)
    notes = outbox.waiting(AgentMemory(repo, policy, options.agent or DEFAULT))
    summary = {
        label: form.format(days=statistics.DAYS, **totals) for label, form in _SUMMARY.items()
    }
    if notes:
        summary["Team notes"] = f"{len(notes):,} not shared yet. See `tierkeep share --dry-run`."
    memories = [AgentMemory(repo, policy, agent.agent) for agent in agents]
    used = payoff.measure(memories, time.time(), only_theirs=bool(options.agent))
    summary |= _payoff_summary(used)
    if options.json:
        report = {"fleet": totals, "limits": policy.limits, "agents": [*map(vars, agents)]}
        print(json.dumps({**report, "notes_waiting": len(notes), "recall": used}))
        return 0
    if screen := terminal.screen():
        _draw(screen, agents, policy.limits)
        for label, value in summary.items():
            screen.row([(screen.text(label, "bold"), _LABEL_WIDTH)], [value])
    else:
        print(_plain_table([_HEADINGS.split(), *map(_row, agents)]), end="\n\n")
        for label, value in summary.items():
            print(f"{label:<{_LABEL_WIDTH}}  {value}")
    for line in _payoff_lists(used):
        print(printable(line))
    return 0


def _payoff_summary(used: payoff.Payoff) -> dict[str, str]:
    moments = ", ".join([f"{name} {count:,}" for name, count in used["recalled"].items() if count])
    recalled = f"{sum(used['recalled'].values()):,} in {payoff.DAYS} days"
    return {
        "Entries recalled": f"{recalled}; by {moments}" if moments else recalled,
        "Calls held": f"{used['held_count']:,} in {payoff.DAYS} days",
        "Never recalled": f"{used['never_recalled_count']:,} long-term entries and notes",
    }


def _payoff_lists(used: payoff.Payoff) -> Iterator[str]:
    """The first few of each list. `--json` has more."""
    width = max(shutil.get_terminal_size((100, 0)).columns, 30)
    lists = {
        "Most recalled": [
            f"{e['id']}  {e['times']:,}x  {e['text']}" for e in used["most_recalled"]
        ],
        "Latest calls held": [
            f"{call['id']}  {call['day']}  {call['command']}"
            + (f"  (worked anyway: {call['overridden']:,})" if call["overridden"] else "")
            for call in used["held"]
        ],
        "Never recalled, oldest first": [f"{e['id']}  {e['text']}" for e in used["never_recalled"]],
    }
    for heading, rows in lists.items():
        if rows:
            yield from ["", heading, *[f"  {one_line(row, width - 2)}" for row in rows[:_LISTED]]]
    if used["held"]:
        yield from [
            "",
            *textwrap.wrap("To deny one for good: tierkeep rules --from-lesson ID", width),
        ]


def _facts(screen: Screen, agent: statistics.AgentMetrics) -> list[Cell]:
    tiers = statistics.tier_count(agent)
    template = f"{agent.compliant_tiers}/{tiers}"
    return [
        (agent.updated or "-")[:10],
        screen.graded("note", f"{agent.stale:,}") if agent.stale else "0",
        f"{agent.log_bytes:,}",
        f"{agent.promotions:,}",
        screen.graded("note", template) if agent.compliant_tiers < tiers else template,
        f"{agent.cross_agent_reads:,}",
    ]


def _usage(
    screen: Screen,
    agent: statistics.AgentMetrics,
    tier: str,
    limit: int,
    width: int,
    with_bytes: bool,
) -> Cell:
    size = agent.sizes[tier]
    if size is None:
        return screen.graded("problem", "unreadable") if tier in agent.unreadable else "-"
    share: Cell = f"{100 * size // limit:>3}%"
    if tier in agent.over_limit:
        share = screen.graded("problem", f"!{-(-100 * size // limit)}%")
    usage = screen.joined(screen.bar(size, limit, width), share)
    return screen.joined(usage, f"{size:>6,}") if with_bytes else usage


def _card(screen: Screen, agent: statistics.AgentMetrics, limits: Mapping[str, int]) -> None:
    width = max(min(_CARD_BAR, screen.width - 38), 5)
    rows: list[list[Cell]] = []
    for tier, size in agent.sizes.items():
        usage = _usage(screen, agent, tier, limits[tier], width, False)
        if size is not None and screen.width >= 40:
            usage = screen.joined(usage, f"{size:>6,} of {limits[tier]:,}")
        rows.append([f"  {tier}", usage])
    rows += [[f"  {name}", fact] for name, fact in zip(_FACTS, _facts(screen, agent), strict=True)]
    screen.print(screen.text(agent.agent, "bold"), *screen.table((), rows, left=2), screen.text(""))


def _table(
    screen: Screen, agents: Sequence[statistics.AgentMetrics], limits: Mapping[str, int]
) -> bool:
    """Draw the widest layout that fits, and return whether there was one."""
    names = [screen.text(agent.agent) for agent in agents]
    short = [name if name.cell_len <= _LONG_NAME else screen.text("") for name in names]
    facts, tiers = [_facts(screen, agent) for agent in agents], list(agents[0].sizes)
    for width, with_bytes, count in _LAYOUTS:
        headings = ["agent", *tiers, *_FACTS[:count]]
        rows = [
            [
                name,
                *[_usage(screen, a, t, limits[t], width, with_bytes) for t in tiers],
                *f[:count],
            ]
            for a, name, f in zip(agents, short, facts, strict=True)
        ]
        if screen.table_width(headings, rows) > screen.width:
            continue
        heading, rule, *body = screen.table(headings, rows, left=1 + len(tiers))
        lines = [heading, rule]
        for name, line in zip(names, body, strict=True):
            lines += [line] if name.cell_len <= _LONG_NAME else [name, line]
        if len(lines) > screen.height:  # The heading has scrolled off, so repeat it.
            lines += [rule, heading]
        screen.print(*lines)
        screen.say(f"Limits in bytes: {', '.join(f'{t} {limits[t]:,}' for t in tiers)}.", "dim")
        if left_out := ", ".join(_FACTS[count:]):
            screen.say(f"A wider terminal, or `--agent NAME`, also shows: {left_out}.", "dim")
        screen.say("")
        return True
    return False


def _draw(
    screen: Screen, agents: Sequence[statistics.AgentMetrics], limits: Mapping[str, int]
) -> None:
    if len(agents) < 2 or not _table(screen, agents, limits):
        for agent in agents:
            _card(screen, agent, limits)
