"""Recent events, from the audit log, the journal's writes and the agents' logs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, NamedTuple

from tierkeep.approvals import audit_log
from tierkeep.dashboard.entry_changes import ChangeCache, EntryChanges
from tierkeep.dashboard.status_cache import AgentStatus
from tierkeep.memory import history
from tierkeep.memory.events import CREATED
from tierkeep.policy.agents import DEFAULT
from tierkeep.workspace import clock, journal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import list_names, one_line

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
    write: history.JournalWrite | None = None
    request: str = ""
    answer: str = ""  # What a person said to the request. `text` is then the reply.
    by_person: bool = False


@dataclass(frozen=True)
class Series:
    group: str
    title: str
    days: dict[date, int]


def _from_audit_log(line: dict[str, Any], at: float) -> ActivityEvent:
    kind = line["kind"]
    group, label = _KINDS.get(kind, ("events", kind))
    return ActivityEvent(
        at,
        group,
        label,
        line.get("agent", ""),
        text=line.get("reply", "") if kind == "answer" else audit_log.describe(line),
        call=line.get("call", ""),
        write=history.JournalWrite(line) if history.is_write(line) else None,
        request=line.get("request", ""),
        answer=line.get("answer", "") if kind == "answer" else "",
        by_person=kind in ("answer", "reopened"),
    )


def agent_of(write: history.JournalWrite) -> str:
    """Empty if `default` only stands in: for a write to a scope or a note, outside a session."""
    is_shared = write.kind == "share" or "scope" in write.line
    stands_in = is_shared and write.agent == DEFAULT and not write.line.get("session")
    return "" if stands_in else write.agent


def _from_write(write: history.JournalWrite, at: float) -> ActivityEvent:
    """Its text only names the files. `Feed.described` reads them, for the events that are shown."""
    names = [path.rpartition("/")[2] for path in write.paths if "/runs/" not in path]
    text = list_names(names, 4) or "a record of its run"
    by_person = write.line.get("by") == "person"
    agent = agent_of(write)
    return ActivityEvent(at, "writes", write.kind, agent, text, write=write, by_person=by_person)


def _in_words(changes: EntryChanges) -> str:
    parts = [
        f"{record.facts.get('kind', 'message').capitalize()}: {record.body}".removeprefix(
            "Message: "
        )
        for record in changes.scope_records
    ]
    parts += changes.summaries or [
        *[f"Saved: {text}" for text in changes.written.values()],
        *[f"Removed: {text}" for text in changes.removed.values()],
    ]
    more = f" (and {len(parts) - 2} more)" if len(parts) > 2 else ""
    return " · ".join([one_line(part, 160) for part in parts[:2]]) + more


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
        self.changes = ChangeCache(repo)
        self._known: dict[bytes, ActivityEvent | None] = {}

    def events(self) -> list[ActivityEvent]:
        known, lines = self._known, journal.raw_lines(self._repo)
        self._known = {
            raw: known[raw] if raw in known else _from_journal_line(raw) for raw in lines
        }
        return list(filter(None, self._known.values()))

    def described(self, events: Sequence[ActivityEvent]) -> list[tuple[ActivityEvent, str]]:
        """Each event with what it wrote as its text, and with what its request was about."""
        subjects: dict[str, str] = {}
        for event in filter(None, self._known.values()):
            if event.request and not event.by_person and (event.call or event.text):
                subjects.setdefault(event.request, event.text or event.call)
        found = []
        for event in events:
            if event.write and event.group == "writes":
                event = event._replace(text=_in_words(self.changes.of(event.write)) or event.text)
            subject = subjects.get(event.request, "")
            found.append((event, "" if subject == event.text else subject))
        return found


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
