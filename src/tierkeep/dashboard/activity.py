"""What has happened, from the trail, the journal's writes and the agents' logs, and by day."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

from tierkeep.audit import trail
from tierkeep.dashboard.survey import Report
from tierkeep.memory import history
from tierkeep.memory.events import CREATED
from tierkeep.workspace import clock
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


def _of_trail(repo: Repo, now: float) -> Iterator[Event]:
    for line in trail.lines(repo, now):
        group, label = _KINDS.get(line["kind"], ("events", line["kind"]))
        text = trail.words(line) or f"request {line.get('request', '')}"
        is_write = line["kind"] in (history.ROLLBACK, history.REPORT) and "request" in line
        at, agent = clock.parse(line.get("at", "")) or 0, line.get("agent", "")
        yield Event(at, group, label, agent, text, line.get("call", ""), line["id"] * is_write)


def _of_writes(repo: Repo) -> Iterator[Event]:
    """A write to a log is left to the line that it wrote."""
    for write in reversed(history.writes(repo)):
        if not write.request and write.kind != "log":
            names = [path.rpartition("/")[2] for path in write.paths if "/runs/" not in path]
            scope = write.line.get("scope")
            listed = ", ".join(names[:4]) + " and more" * (len(names) > 4)
            text = f"in {scope}" if scope else listed or "a record of its run"
            at = clock.parse(write.line["at"]) or 0
            yield Event(at, "writes", write.kind, write.agent, text, write=write.id)


def journalled(repo: Repo, now: float) -> list[Event]:
    return [*_of_writes(repo), *_of_trail(repo, now)]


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
