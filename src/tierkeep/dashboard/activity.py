"""What has happened, from the trail, the journal's writes and the agents' logs, and by day."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, NamedTuple

from tierkeep.audit import trail
from tierkeep.dashboard.survey import Report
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
# Each kind of line in the trail, with its group and its label. Any other is an event.
_KINDS = {
    "denial": ("denials", "denied"),
    "rollback": ("rollbacks", "put back"),
    "report": ("rollbacks", "reported"),
    "git-report": ("rollbacks", "git moved"),
    "ask": ("requests", "asked"),
    "request": ("requests", "asked"),
    "answer": ("requests", "answered"),
    "grant-used": ("requests", "grant used"),
    "fallback": ("requests", "timed out"),
    "reopened": ("requests", "reopened"),
    "withdrawn": ("requests", "cleared up"),
    "tampering": ("denials", "tampering"),
}


class Event(NamedTuple):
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


def _of_trail(line: dict[str, Any], at: float) -> Event:
    group, label = _KINDS.get(line["kind"], ("events", line["kind"]))
    text = trail.words(line) or f"request {line.get('request', '')}"
    write = line["id"] if history.is_write(line) else ""
    return Event(at, group, label, line.get("agent", ""), text, line.get("call", ""), write)


def _of_write(write: history.Write, at: float) -> Event:
    names = [path.rpartition("/")[2] for path in write.paths if "/runs/" not in path]
    listed = ", ".join(names[:4]) + " and more" * (len(names) > 4)
    scope = write.line.get("scope")
    text = f"in {scope}" if scope else listed or "a record of its run"
    return Event(at, "writes", write.kind, write.agent, text, write=write.id)


def _of_line(raw: bytes) -> Event | None:
    """A write to a log is left to the line that it wrote."""
    line = journal.parse(raw)
    at = clock.parse(str(line.get("at"))) or 0
    if trail.belongs(line):
        return _of_trail(line, at)
    is_shown = history.is_write(line) and line["kind"] != "log"
    return _of_write(history.Write(line), at) if is_shown else None


class Feed:
    """The journal's events. It has tens of thousands of lines, so each is understood only once."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._known: dict[bytes, Event | None] = {}

    def events(self) -> list[Event]:
        known, lines = self._known, journal.raw_lines(self._repo)
        self._known = {raw: known[raw] if raw in known else _of_line(raw) for raw in lines}
        return list(filter(None, self._known.values()))


def logged(reports: list[Report]) -> list[Event]:
    return [
        Event(at, "events", "log", report.agent, text)
        for report in reports
        for at, text in report.events
        if not text.startswith(f"{CREATED}: ")  # which is among the writes
    ]


def by_day(events: list[Event], now: float) -> list[Series]:
    days = [date.fromtimestamp(now) - timedelta(days=n) for n in reversed(range(DAYS))]
    near = [e for e in events if e.group in _CHARTED and abs(now - e.at) < (DAYS + 1) * clock.DAY]
    counts = Counter((event.group, date.fromtimestamp(event.at)) for event in near)
    return [Series(g, GROUPS[g], {day: counts[g, day] for day in days}) for g in _CHARTED]
