"""The figures of `tierkeep status`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any

from tierkeep.audit import entry_dates, runner
from tierkeep.audit.checks.files import departures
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
    """An observation that still lacks confirmations is journalled too, and is no promotion."""
    paths = [str(file.get("path")) for file in line.get("files", ())]
    return any(path.endswith(f"/{tiers.LONG_TERM.file}") for path in paths)


def _journalled(repo: Repo, since: date) -> tuple[Counter[str], Counter[str]]:
    """Each agent's promotions, and its reads of others' memory."""
    promotions: Counter[str] = Counter()
    reads: Counter[str] = Counter()
    for line in journal.lines(repo):
        agent, kind = line.get("agent"), line.get("kind")
        if isinstance(agent, str) and str(line.get("at", "")) >= since.isoformat():
            promotions[agent] += kind == "promote" and _wrote_long_term(line)
            reads[agent] += kind == "read" and line.get("of") != agent
    return promotions, reads


def _reached_long_term(subject: AuditTarget, since: date) -> int:
    stored = subject.tiers.get(tiers.LONG_TERM.name)
    entries = stored.document.entries if stored else []
    days = (entry_dates.stamped(entry) or entry_dates.leading_date(entry.text) for entry in entries)
    return sum(day >= since for day in days if day)


def _references(subject: AuditTarget) -> int:
    """How many other agents' memory files its tiers name."""
    pattern = re.escape(subject.memory.policy.memory_root) + r"/([\w.-]+)/"
    named = {name for _, d in subject.documents() for name in re.findall(pattern, d.text)}
    return len({name for name in named if name != subject.agent and not name.startswith("_")})


def _last_update(subject: AuditTarget) -> str | None:
    moments = [document.updated for _, document in subject.documents()]
    known = [moment for moment in moments if moment is not None and entry_dates.day_of(moment)]
    return clock.stamp(max(known)) if known else None


def _since(now: float) -> date:
    return date.fromtimestamp(now) - timedelta(days=DAYS)


def measure_files(s: AuditTarget, findings: Iterable[runner.AuditFinding]) -> AgentMetrics:
    """Without what only the journal knows. `findings` are its own, with those of staleness."""
    return AgentMetrics(
        agent=s.agent,
        sizes={name: s.tiers[name].size if name in s.tiers else None for name in tiers.TIERS},
        over_limit=[name for name, stored in s.tiers.items() if stored.size > stored.limit],
        unreadable=list(s.unreadable),
        updated=_last_update(s),
        scheduled=s.scheduled,
        stale=len({f.flaw.line for f in findings if f.check.name.startswith(_STALE)}),
        promotions=_reached_long_term(s, _since(s.now)),
        log_bytes=s.log_size,
        compliant_tiers=sum(not any(departures(d)) for _, d in s.documents()),
        cross_agent_reads=0,
        cross_agent_references=_references(s),
    )


def with_journal(repo: Repo, now: float, agents: Iterable[AgentMetrics]) -> list[AgentMetrics]:
    promotions, reads = _journalled(repo, _since(now))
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
    through: Callable[[Iterable[AuditTarget]], Iterable[AuditTarget]] = iter,
) -> list[AgentMetrics]:
    """Each subject passes `through`, for a caller that shows progress."""
    staleness = [check for check in runner.all_checks() if check.name.startswith(_STALE)]
    subjects = (s for s in through(runner.subjects(repo, policy, now, agent)) if s.agent)
    return with_journal(
        repo, now, [measure_files(s, runner.run_checks([s], staleness)) for s in subjects]
    )


def tier_count(agent: AgentMetrics) -> int:
    return sum(size is not None for size in agent.sizes.values())


def totals(agents: Iterable[AgentMetrics]) -> dict[str, float]:
    every = list(agents)
    there, promotions = sum(map(tier_count, every)), sum(a.promotions for a in every)
    return {
        "agents": len(every),
        "tier_bytes": sum(size or 0 for a in every for size in a.sizes.values()),
        "over_limit": sum(len(a.over_limit) for a in every),
        "unreadable": sum(len(a.unreadable) for a in every),
        "stale": sum(a.stale for a in every),
        "stale_agents": sum(a.stale > 0 for a in every),
        "promotions": promotions,
        "promotions_per_week": round(promotions * 7 / DAYS, 1),
        "log_bytes": sum(a.log_bytes for a in every),
        # Rounded down, so that 100 means all.
        "template_compliance": 100 * sum(a.compliant_tiers for a in every) // there
        if there
        else 100,
        "cross_agent_reads": sum(a.cross_agent_reads for a in every),
        "cross_agent_references": sum(a.cross_agent_references for a in every),
    }
