"""Computes the figures that `tierkeep status` shows."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any

from tierkeep.audit import entry_dates, runner
from tierkeep.audit.checks.files import template_differences
from tierkeep.audit.model import AuditTarget
from tierkeep.memory import tiers
from tierkeep.policy.model import Policy
from tierkeep.workspace import clock, journal
from tierkeep.workspace.repo import Repo

DAYS = 30
_STALE = "stale-"


@dataclass(frozen=True)
class AgentMetrics:
    """A size is None where the tier is missing or unreadable."""

    agent: str
    sizes: dict[str, int | None]
    over_limit: list[str]
    unreadable: list[str]
    updated: str | None
    scheduled: bool
    stale: int
    promotions: int
    log_bytes: int
    compliant_tiers: int
    cross_agent_reads: int
    cross_agent_references: int


def _wrote_long_term(line: dict[str, Any]) -> bool:
    """An unconfirmed observation is journalled as `promote` too, but is not a promotion."""
    paths = [str(file.get("path")) for file in line.get("files", ())]
    return any(path.endswith(f"/{tiers.LONG_TERM.file}") for path in paths)


def _count_journal(repo: Repo, since: date) -> tuple[Counter[str], Counter[str]]:
    """Count each agent's promotions, and its reads of other agents' memory."""
    promotions: Counter[str] = Counter()
    reads: Counter[str] = Counter()
    for line in journal.lines(repo):
        agent, kind = line.get("agent"), line.get("kind")
        if isinstance(agent, str) and str(line.get("at", "")) >= since.isoformat():
            if kind == "promote" and _wrote_long_term(line):
                promotions[agent] += 1
            elif kind == "read" and line.get("of") != agent:
                reads[agent] += 1
    return promotions, reads


def _count_new_long_term(target: AuditTarget, since: date) -> int:
    stored = target.tiers.get(tiers.LONG_TERM.name)
    entries = stored.document.entries if stored else []
    days = (
        entry_dates.recorded_day(entry) or entry_dates.leading_date(entry.text) for entry in entries
    )
    return sum(day >= since for day in days if day)


def _count_references(target: AuditTarget) -> int:
    """Count the other agents whose memory files this agent's tiers mention."""
    pattern = re.escape(target.memory.policy.memory_root) + r"/([\w.-]+)/"
    named = {name for _, d in target.documents() for name in re.findall(pattern, d.text)}
    return len({name for name in named if name != target.agent and not name.startswith("_")})


def _last_update(target: AuditTarget) -> str | None:
    times = [document.updated for _, document in target.documents()]
    known = [time for time in times if time is not None and entry_dates.day_of(time)]
    return clock.stamp(max(known)) if known else None


def _since(now: float) -> date:
    return date.fromtimestamp(now) - timedelta(days=DAYS)


def measure_files(target: AuditTarget, findings: Iterable[runner.AuditFinding]) -> AgentMetrics:
    """Measure all but the journal's figures. `findings` must include the `stale-` checks."""
    return AgentMetrics(
        agent=target.agent,
        sizes={
            name: target.tiers[name].size if name in target.tiers else None for name in tiers.TIERS
        },
        over_limit=[name for name, stored in target.tiers.items() if stored.size > stored.limit],
        unreadable=list(target.unreadable),
        updated=_last_update(target),
        scheduled=target.scheduled,
        stale=len({f.detail.line for f in findings if f.check.name.startswith(_STALE)}),
        promotions=_count_new_long_term(target, _since(target.now)),
        log_bytes=target.log_size,
        compliant_tiers=sum(not any(template_differences(d)) for _, d in target.documents()),
        cross_agent_reads=0,
        cross_agent_references=_count_references(target),
    )


def with_journal(repo: Repo, now: float, agents: Iterable[AgentMetrics]) -> list[AgentMetrics]:
    promotions, reads = _count_journal(repo, _since(now))
    # The two counts of promotions overlap, and the journal knows only this clone.
    return [
        replace(
            a, promotions=max(promotions[a.agent], a.promotions), cross_agent_reads=reads[a.agent]
        )
        for a in agents
    ]


def measure_agents(
    repo: Repo,
    policy: Policy,
    now: float,
    agent: str | None = None,
    progress: Callable[[Iterable[AuditTarget]], Iterable[AuditTarget]] = iter,
) -> list[AgentMetrics]:
    """The targets pass through `progress`, for a caller that shows how far it has got."""
    staleness = [check for check in runner.all_checks() if check.name.startswith(_STALE)]
    targets = (
        target for target in progress(runner.targets(repo, policy, now, agent)) if target.agent
    )
    metrics = [measure_files(target, runner.run_checks([target], staleness)) for target in targets]
    return with_journal(repo, now, metrics)


def tier_count(agent: AgentMetrics) -> int:
    return sum(size is not None for size in agent.sizes.values())


def totals(agents: Iterable[AgentMetrics]) -> dict[str, float]:
    metrics = list(agents)
    compliant = sum(a.compliant_tiers for a in metrics)
    total_tiers, promotions = sum(map(tier_count, metrics)), sum(a.promotions for a in metrics)
    return {
        "agents": len(metrics),
        "tier_bytes": sum(size or 0 for a in metrics for size in a.sizes.values()),
        "over_limit": sum(len(a.over_limit) for a in metrics),
        "unreadable": sum(len(a.unreadable) for a in metrics),
        "stale": sum(a.stale for a in metrics),
        "stale_agents": sum(a.stale > 0 for a in metrics),
        "promotions": promotions,
        "promotions_per_week": round(promotions * 7 / DAYS, 1),
        "log_bytes": sum(a.log_bytes for a in metrics),
        # This is rounded down, so that 100 means every tier.
        "template_compliance": 100 * compliant // total_tiers if total_tiers else 100,
        "cross_agent_reads": sum(a.cross_agent_reads for a in metrics),
        "cross_agent_references": sum(a.cross_agent_references for a in metrics),
    }
