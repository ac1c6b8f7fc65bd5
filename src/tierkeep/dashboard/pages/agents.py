"""All agents, the audit, one agent's memory, and the shared files."""

from __future__ import annotations

from collections import Counter

from tierkeep.audit import payoff, runner, statistics
from tierkeep.audit.model import SEVERITIES
from tierkeep.dashboard import activity, entry_rows
from tierkeep.dashboard.error_boundary import attempt
from tierkeep.dashboard.request import PageRequest, page
from tierkeep.dashboard.status_cache import AgentStatus
from tierkeep.memory import events, metadata, store, tiers
from tierkeep.policy import agents
from tierkeep.workspace.errors import Refusal

# Far more than a tier holds within its limit.
MAX_ENTRIES = 1000
_LOG_LINES = 20


def _severities(findings: list[runner.AuditFinding]) -> dict[str, int]:
    counts = Counter(finding.check.severity for finding in findings)
    return {severity: counts[severity] for severity in SEVERITIES if counts[severity]}


def _worst_first(report: AgentStatus) -> list[bool]:
    found = _severities(report.findings)
    return [not report.problem, *[severity not in found for severity in SEVERITIES]]


def _overview(req: PageRequest) -> dict[str, object]:
    snapshot, wanted = req.status_cache.snapshot(req.policy), req.query("q").lower()
    own = [report for report in snapshot.reports if report.agent]
    listed = sorted((r for r in own if wanted in r.agent.lower()), key=_worst_first)
    stateless = [a for a in snapshot.defined.values() if not a.has_memory]
    default = store.AgentMemory(req.repo, req.policy, agents.DEFAULT)
    return {
        "rows": [(report, _severities(report.findings)) for report in listed],
        "stateless": [agent for agent in stateless if wanted in agent.name.lower()],
        "unread": [name for name in snapshot.unread if wanted in name.lower()],
        "count": len(own) + len(snapshot.unread) + len(stateless),
        "defined": snapshot.defined,
        "behind": snapshot.behind,
        "limits": req.policy.limits,
        "fleet": statistics.totals(report.figures for report in own if report.figures),
        "severities": _severities([f for report in snapshot.reports for f in report.findings]),
        "payoff": attempt(lambda: payoff.measure([default], req.now, only_theirs=False)),
        "days": payoff.DAYS,
        "series": attempt(lambda: activity.by_day(req.feed.events(), req.now)),
    }


def _audit(req: PageRequest) -> dict[str, object]:
    snapshot, wanted = req.status_cache.snapshot(req.policy), req.query("severity")
    every = [finding for report in snapshot.reports for finding in report.findings]
    chosen = [f for s in SEVERITIES if wanted in ("", s) for f in every if f.check.severity == s]
    return {
        "findings": req.slice(chosen, 50),
        "severities": _severities(every),
        "problems": [f"{r.agent}: {r.problem}" for r in snapshot.reports if r.problem],
        "behind": snapshot.behind,
    }


def _agent(req: PageRequest) -> dict[str, object]:
    memory = store.for_agent(req.repo, req.policy, req.name)
    defined = agents.find_by_name(req.repo, req.name)
    if defined and not defined.has_memory:
        raise Refusal(f"{req.name} is of the kind {defined.kind}, which keeps no memory.")
    target, report = req.status_cache.refresh(req.policy, req.name)
    if target is None or report.figures is None:
        raise Refusal(report.problem)
    rows = entry_rows.read(target, report.findings, req.feed.changes)
    shown = [
        {
            "name": name,
            "path": (path := memory.path(tier.file)),
            "problem": target.unreadable.get(path),
            "stored": target.tiers.get(name),
            "sections": entry_rows.by_section([r for r in rows if r.group == name][:MAX_ENTRIES]),
        }
        for name, tier in tiers.TIERS.items()
    ]
    return {
        "name": req.name,
        "defined": defined,
        "figures": statistics.with_journal(req.repo, req.now, [report.figures])[0],
        "findings": report.findings,
        "shares_notes": req.policy.local_memory and req.policy.shares_notes,
        "tiers": shown,
        "notes": entry_rows.by_section([row for row in rows if row.group == entry_rows.NOTES]),
        "limits": req.policy.limits,
        "most_entries": MAX_ENTRIES,
        "log": report.events[: -_LOG_LINES - 1 : -1],
        "log_path": memory.path(events.FILE),
        "log_problem": target.unreadable.get(target.log_path),
    }


def _for_people(text: str) -> str:
    kept = [metadata.split(line)[0] for line in text.split("\n")]
    lines = [line for line in kept if line not in tiers.UNFORMATTED]
    return "\n".join([a for a, b in zip(lines, ["", *lines], strict=False) if a or b]).strip()


def _shared(req: PageRequest) -> dict[str, object]:
    target, report = req.status_cache.refresh(req.policy, "")
    if target is None:
        raise Refusal(report.problem)
    rows = entry_rows.read(target, report.findings, req.feed.changes)
    return {
        "facts": entry_rows.by_section(rows[:MAX_ENTRIES]),
        "shares_notes": req.policy.local_memory and req.policy.shares_notes,
        "left_out": len(rows[MAX_ENTRIES:]),
        "findings": report.findings,
        "budgets": target.budgets,
        "texts": {path: _for_people(text) for path, text in target.texts.items()},
        "unreadable": target.unreadable,
    }


ROUTES = [
    page("/", "agents", _overview),
    page("/audit", "audit", _audit),
    page("/agents/{name}", "agent", _agent),
    page("/shared", "shared", _shared),
]
