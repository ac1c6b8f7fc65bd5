"""Checks against the clock: dates in the future, and working memory that has gone stale."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import date, timedelta

from tierkeep.audit import entry_dates
from tierkeep.audit.model import AuditTarget, Finding, check, finding_at
from tierkeep.memory import expiry, tiers
from tierkeep.memory.document import Entry
from tierkeep.workspace import clock
from tierkeep.workspace.text.sanitizer import one_line

SCHEDULED_DAYS = 3
# A teammate's today may be our tomorrow.
_ZONES = timedelta(days=1)
_RELATIVE = re.compile(r"(?<![\w./-])(?:today|tonight|tomorrow|this\sweek)\b(?![(/_-]|\.\w)", re.I)
_ADVICE = "Bring the entry up to date, or remove it."


def _about(path: str, entry: Entry, predicate: str) -> Finding:
    return finding_at(path, f"{predicate}: {one_line(entry.text, 60)}", entry.start + 1, entry.id)


def _working(subject: AuditTarget) -> Iterator[tuple[str, Entry, date | None]]:
    """Each entry of working memory, with the file's own date, which no entry is younger than."""
    if stored := subject.tiers.get(tiers.WORKING.name):
        moment = stored.document.updated
        day = None if moment is None else entry_dates.day_of(moment)
        yield from ((stored.path, entry, day) for entry in stored.document.entries)


@check("future-date", "medium", "Correct the date, or the clock of the machine that wrote it.")
def future_date(subject: AuditTarget) -> Iterator[Finding]:
    """Only dates of writing count. A plan may well name a day to come."""
    latest = date.fromtimestamp(subject.now) + _ZONES
    for path, document in subject.documents():
        moment = document.updated
        if moment is not None and (day := entry_dates.day_of(moment)) and day > latest:
            line = (document.stamp_line or 0) + 1
            yield finding_at(path, f"says that it was updated in the future, on {day}.", line)
        for entry in document.entries:
            day = entry_dates.stamped(entry)
            if not day and entry.section.name == tiers.RECENT and not entry_dates.is_task(entry):
                day = entry_dates.leading_date(entry.text)
            if day and day > latest:
                yield _about(path, entry, f"is dated in the future, {day}")
    for number, event in enumerate(subject.log.split("\n"), 1):
        # Comparing the text first spares reading the time of every line of a long log.
        later = event.startswith("[") and event[1:11] > latest.isoformat()
        if (
            later
            and (found := clock.find_date(event[1:40]))
            and found[0] > subject.now + 2 * clock.DAY
        ):
            yield finding_at(subject.log_path, "is dated in the future.", number)
            break


@check("stale-working", "medium", "See whether its scheduled job still runs, and saves.")
def stale_working(subject: AuditTarget) -> Iterator[Finding]:
    stored = subject.tiers.get(tiers.WORKING.name)
    moment = stored.document.updated if stored and subject.scheduled else None
    if stored and moment is not None and subject.now - moment > SCHEDULED_DAYS * clock.DAY:
        age = clock.age(moment, subject.now)
        yield finding_at(stored.path, f"is stale: the agent is scheduled, and last saved {age}.")


@check("stale-wording", "low", "Write the date in its place, or remove the entry.")
def stale_wording(subject: AuditTarget) -> Iterator[Finding]:
    today = date.fromtimestamp(subject.now)
    monday = today - timedelta(days=today.weekday())
    for path, entry, file_day in _working(subject):
        lowered = entry.text.lower()
        if not any(word in lowered for word in ("today", "tonight", "tomorrow", "week")):
            continue
        # What was done is history, and its "today" is the day that stands beside it.
        history = entry.section.name == tiers.RECENT and bool(entry_dates.leading_date(entry.text))
        if expiry.is_done(entry) or (history and not entry_dates.is_task(entry)):
            continue
        written = entry_dates.leading_date(entry.text) or entry_dates.stamped(entry) or file_day
        # An entry that a tool has rewritten since is as young as that.
        written = entry_dates.stamped(entry) if "at" in entry.fields else written
        if written and written < monday and (word := _RELATIVE.search(entry_dates.prose(entry))):
            said = " ".join(word[0].lower().split())
            yield _about(path, entry, f'says "{said}", and is from {written} or before')


@check("stale-deadline", "medium", _ADVICE)
def stale_deadline(subject: AuditTarget) -> Iterator[Finding]:
    today = date.fromtimestamp(subject.now)
    for path, entry, _ in _working(subject):
        # The last one counts, so that a date which was put off is not held against it.
        if (due := max(entry_dates.deadlines(entry), default=today)) < today:
            yield _about(path, entry, f"is still open, and its date {due} has passed")


@check("stale-pending", "low", _ADVICE)
def stale_pending(subject: AuditTarget) -> Iterator[Finding]:
    today = date.fromtimestamp(subject.now)
    for path, entry, file_day in _working(subject):
        # One with a date of its own is waiting on purpose, or else is reported as overdue.
        if expiry.is_open(entry) and not entry_dates.deadlines(entry):
            days = (today - min(entry_dates.waiting_since(entry), default=file_day or today)).days
            nothing = entry.text.strip("()_*. ").lower() in ("none", "nothing", "n/a")
            if days >= expiry.DEFERRED_DAYS and not nothing:
                yield _about(path, entry, f"has been pending for {days} days")
