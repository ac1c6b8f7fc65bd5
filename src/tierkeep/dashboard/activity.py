"""Recent events, from the audit log, the journal's writes and the agents' logs."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, NamedTuple

from tierkeep.approvals import audit_log
from tierkeep.dashboard.status_cache import AgentStatus
from tierkeep.memory import history
from tierkeep.memory.events import CREATED
from tierkeep.workspace import clock, journal
from tierkeep.workspace.repo import Repo

DAYS = 14
GROUPS = {
    "denials": "Denials",
    "rollbacks": "Rollbacks",
    "requests": "Requests",
    "writes": "Memory writes",
    "events": "Events",
}
_CHARTED = ("writes", "denials", "rollbacks")
# Each kind of line in the audit log, with its group and its label. Any other is an event.
_KINDS = {
    "denial": ("denials", "denied"),
    "rollback": ("rollbacks", "restored"),
    "report": ("rollbacks", "reported"),
    "git-report": ("rollbacks", "git moved"),
    "ask": ("requests", "asked"),
    "request": ("requests", "asked"),
    "answer": ("requests", "answered"),
    "grant-used": ("requests", "approval used"),
    "fallback": ("requests", "timed out"),
    "reopened": ("requests", "reopened"),
    "withdrawn": ("requests", "cleared up"),
    "tampering": ("denials", "tampering"),
}


class ActivityEvent(NamedTuple):
    at: float
    group: str
    label: str
    agent: str
    text: str
    call: str = ""
    write: str = ""


@dataclass(frozen=True)
class Series:
    group: str
    title: str
    days: dict[date, int]


def _from_audit_log(line: dict[str, Any], at: float) -> ActivityEvent:
    group, label = _KINDS.get(line["kind"], ("events", line["kind"]))
    text = audit_log.describe(line) or f"request {line.get('request', '')}"
    write = line["id"] if history.is_write(line) else ""
    return ActivityEvent(at, group, label, line.get("agent", ""), text, line.get("call", ""), write)


def _from_write(write: history.JournalWrite, at: float) -> ActivityEvent:
    names = [path.rpartition("/")[2] for path in write.paths if "/runs/" not in path]
    listed = ", ".join(names[:4]) + (" and more" if len(names) > 4 else "")
    scope = write.line.get("scope")
    text = f"in {scope}" if scope else listed or "a record of its run"
    return ActivityEvent(at, "writes", write.kind, write.agent, text, write=write.id)


def _from_journal_line(raw: bytes) -> ActivityEvent | None:
    """Writes to an agent's log are skipped, since the logged line is shown instead."""
    line = journal.parse(raw)
    at = clock.parse(str(line.get("at"))) or 0
    if audit_log.is_audit_event(line):
        return _from_audit_log(line, at)
    is_shown = history.is_write(line) and line["kind"] != "log"
    return _from_write(history.JournalWrite(line), at) if is_shown else None


class Feed:
    """The journal's events. It has tens of thousands of lines, so each is parsed only once."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._known: dict[bytes, ActivityEvent | None] = {}

    def events(self) -> list[ActivityEvent]:
        known, lines = self._known, journal.raw_lines(self._repo)
        self._known = {
            raw: known[raw] if raw in known else _from_journal_line(raw) for raw in lines
        }
        return list(filter(None, self._known.values()))


def logged(reports: list[AgentStatus]) -> list[ActivityEvent]:
    return [
        ActivityEvent(at, "events", "log", report.agent, text)
        for report in reports
        for at, text in report.events
        if not text.startswith(f"{CREATED}: ")  # which is among the writes
    ]


def by_day(events: list[ActivityEvent], now: float) -> list[Series]:
    days = [date.fromtimestamp(now) - timedelta(days=n) for n in reversed(range(DAYS))]
    near = [e for e in events if e.group in _CHARTED and abs(now - e.at) < (DAYS + 1) * clock.DAY]
    counts = Counter((event.group, date.fromtimestamp(event.at)) for event in near)
    return [Series(g, GROUPS[g], {day: counts[g, day] for day in days}) for g in _CHARTED]
