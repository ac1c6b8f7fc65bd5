"""Reads dates from an entry's text: when it was written, its deadlines, and how long it waited."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import date

from tierkeep.memory import expiry, tiers
from tierkeep.memory.document import Entry
from tierkeep.workspace import clock

# Text beyond this length is a pasted document, and is not searched for dates.
_MAX_LENGTH = 2000
_VERBATIM = re.compile(r"```.*?```|`[^`\n]*`|\"[^\"\n]*\"|“[^”\n]*”|~~.*?~~|://\S+", re.DOTALL)
_DEADLINE = re.compile(r"\b(?:due|deadline|by|before|until)(?: (?:on|is|date))?\W*\Z", re.I)
_DUE = re.compile(r"\b(?:due|deadline)(?: (?:on|by|is|date))?\W*\Z", re.I)
_SINCE = re.compile(r"\b(?:since|added|opened|deferred|asked|created)(?: on)?\W*\Z", re.I)
# A past-tense verb near the date means that it is history, not a deadline.
_HAPPENED = re.compile(
    r"\b(?:since|from|of|after|was|were|sent|seen|met|began|broke|found"
    r"|(?!scheduled|planned|expected|promised|needed)\w{2,}[^e\W]ed)\b(?:\W+\w+){0,3}\W*\Z",
    re.I,
)


def day_of(timestamp: float) -> date | None:
    try:
        return date.fromtimestamp(timestamp)
    except (ValueError, OverflowError, OSError):
        return None


def prose(entry: Entry) -> str:
    """Return the entry's text without code, quotations and URLs."""
    return "" if entry.kind == "fence" else _VERBATIM.sub(" ", entry.text[:_MAX_LENGTH])


def dates_in(text: str) -> Iterator[tuple[date, str]]:
    """Yield each date that is not part of a name, with the text that leads up to it."""
    end = 0
    while found := clock.find_date(text[end:]):
        start, end = end + found[1], end + found[2]
        before = text[max(0, start - 80) : start]
        if not before.endswith(("-", "_", "/", "=", "@")) and (day := day_of(found[0])):
            yield day, before


def leading_date(text: str) -> date | None:
    day, before = next(dates_in(text[:60]), (None, ""))
    return None if before.strip("#*_[]xX( ") else day


def recorded_day(entry: Entry) -> date | None:
    """Return the day on which a tool wrote the entry, or maintenance first saw it."""
    day = entry.fields.get("at") or entry.fields.get("since")
    timestamp = clock.parse(day[:10]) if day else None
    return None if timestamp is None else day_of(timestamp)


def is_task(entry: Entry) -> bool:
    return entry.text.startswith("[ ]")


def deadlines(entry: Entry) -> list[date]:
    """Return the dates by which the entry says that something must happen."""
    is_open, lowered = expiry.is_open(entry), entry.text.lower()
    may_be_due = ("due" in lowered or "deadline" in lowered) and entry.section.name != tiers.RECENT
    if not is_open and (not may_be_due or expiry.is_done(entry)):
        return []
    written = recorded_day(entry) if "at" in entry.fields else None
    found = []
    for day, before in dates_in(prose(entry)):
        if not is_open:
            is_deadline = bool(_DUE.search(before))
        elif _DEADLINE.search(before):
            is_deadline = True
        elif written:
            is_deadline = day > written
        else:  # A note's leading date is when it was written, but a task's is a deadline.
            is_deadline = bool(before.strip("#*_( ")) and not _HAPPENED.search(before)
        if is_deadline:
            found.append(day)
    return found


def waiting_since(entry: Entry) -> list[date]:
    text = prose(entry)
    mentioned = [day for day, before in dates_in(text) if _SINCE.search(before)]
    return [day for day in (*mentioned, leading_date(text), recorded_day(entry)) if day]
