"""Checks against the clock: dates in the future, stale working memory, and notes that go unused."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import date, timedelta

from tierkeep.audit import entry_dates, payoff
from tierkeep.audit.model import AuditTarget, Finding, check, finding_at
from tierkeep.memory import expiry, tiers
from tierkeep.memory.document import Entry
from tierkeep.workspace import clock
from tierkeep.workspace.text.sanitizer import one_line

SCHEDULED_DAYS = 3
# A teammate's today may be our tomorrow.
_TIME_ZONE_SLACK = timedelta(days=1)
_RELATIVE = re.compile(r"(?<![\w./-])(?:today|tonight|tomorrow|this\sweek)\b(?![(/_-]|\.\w)", re.I)
_ADVICE = "Bring the entry up to date, or remove it."


def _entry_finding(path: str, entry: Entry, predicate: str) -> Finding:
    return finding_at(path, f"{predicate}: {one_line(entry.text, 60)}", entry.start + 1, entry.id)


def _working_entries(target: AuditTarget) -> Iterator[tuple[str, Entry, date | None]]:
    """Yield each working entry with the file's date, which is the latest the entry can have."""
    if stored := target.tiers.get(tiers.WORKING.name):
        updated = stored.document.updated
        day = None if updated is None else entry_dates.day_of(updated)
        yield from ((stored.path, entry, day) for entry in stored.document.entries)


@check("future-date", "medium", "Correct the date, or the clock of the machine that wrote it.")
def future_date(target: AuditTarget) -> Iterator[Finding]:
    """Only dates of writing are checked, since a plan may well name a future day."""
    latest = date.fromtimestamp(target.now) + _TIME_ZONE_SLACK
    for path, document in target.documents():
        updated = document.updated
        if updated is not None and (day := entry_dates.day_of(updated)) and day > latest:
            line = (document.stamp_line or 0) + 1
            yield finding_at(path, f"says that it was updated in the future, on {day}.", line)
        for entry in document.entries:
            day = entry_dates.recorded_day(entry)
            if not day and entry.section.name == tiers.RECENT and not entry_dates.is_task(entry):
                day = entry_dates.leading_date(entry.text)
            if day and day > latest:
                yield _entry_finding(path, entry, f"is dated in the future, {day}")
    for number, event in enumerate(target.log.split("\n"), 1):
        # Comparing the text first avoids parsing the time of every line of a long log.
        later = event.startswith("[") and event[1:11] > latest.isoformat()
        found = clock.find_date(event[1:40]) if later else None
        if found and found[0] > target.now + 2 * clock.DAY:
            yield finding_at(target.log_path, "is dated in the future.", number)
            break


@check("stale-working", "medium", "See whether its scheduled job still runs, and saves.")
def stale_working(target: AuditTarget) -> Iterator[Finding]:
    stored = target.tiers.get(tiers.WORKING.name)
    updated = stored.document.updated if stored and target.scheduled else None
    if stored and updated is not None and target.now - updated > SCHEDULED_DAYS * clock.DAY:
        age = clock.age(updated, target.now)
        yield finding_at(stored.path, f"is stale: the agent is scheduled, and last saved {age}.")


@check("unused-note", "low", "Delete the file, unless it guards against something rare.")
def unused_note(target: AuditTarget) -> Iterator[Finding]:
    """Rules and facts are loaded at every start, so only the other notes can go unused."""
    notes = {
        n.id: (path, n) for path, n in target.notes.items() if n.section in tiers.LONG_TERM.sections
    }
    days = {name: note.fields.get("at", "") for name, (_, note) in notes.items()}
    for name in payoff.unused_for_long(target.memory, days, target.now):
        path, note = notes[name]
        unused = f"has not come up in this clone for {payoff.DAYS} days or more"
        yield finding_at(path, f"{unused}: {one_line(note.text, 60)}", entry=name)


@check("stale-wording", "low", "Write the date in its place, or remove the entry.")
def stale_wording(target: AuditTarget) -> Iterator[Finding]:
    today = date.fromtimestamp(target.now)
    monday = today - timedelta(days=today.weekday())
    for path, entry, file_day in _working_entries(target):
        lowered = entry.text.lower()
        if not any(word in lowered for word in ("today", "tonight", "tomorrow", "week")):
            continue
        # A completed or dated action is history, and its "today" means the date beside it.
        history = entry.section.name == tiers.RECENT and bool(entry_dates.leading_date(entry.text))
        if expiry.is_done(entry) or (history and not entry_dates.is_task(entry)):
            continue
        written = (
            entry_dates.leading_date(entry.text) or entry_dates.recorded_day(entry) or file_day
        )
        # If a tool has rewritten the entry since, that date counts.
        written = entry_dates.recorded_day(entry) if "at" in entry.fields else written
        if written and written < monday and (word := _RELATIVE.search(entry_dates.prose(entry))):
            phrase = " ".join(word[0].lower().split())
            yield _entry_finding(path, entry, f'says "{phrase}", and is from {written} or before')


@check("stale-deadline", "medium", _ADVICE)
def stale_deadline(target: AuditTarget) -> Iterator[Finding]:
    today = date.fromtimestamp(target.now)
    for path, entry, _ in _working_entries(target):
        # The latest date counts, so that a postponed deadline is not reported.
        if (due := max(entry_dates.deadlines(entry), default=today)) < today:
            yield _entry_finding(path, entry, f"is still open, and its date {due} has passed")


@check("stale-pending", "low", _ADVICE)
def stale_pending(target: AuditTarget) -> Iterator[Finding]:
    today = date.fromtimestamp(target.now)
    for path, entry, file_day in _working_entries(target):
        # An entry with a deadline is waiting on purpose, or is reported by `stale-deadline`.
        if expiry.is_open(entry) and not entry_dates.deadlines(entry):
            days = (today - min(entry_dates.waiting_since(entry), default=file_day or today)).days
            is_placeholder = entry.text.strip("()_*. ").lower() in ("none", "nothing", "n/a")
            if days >= expiry.DEFERRED_DAYS and not is_placeholder:
                yield _entry_finding(path, entry, f"has been pending for {days} days")
