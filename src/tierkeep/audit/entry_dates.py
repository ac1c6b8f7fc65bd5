"""What an entry's words say about time: when it was written, and what it has left open."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import date

from tierkeep.memory import expiry, tiers
from tierkeep.memory.document import Entry
from tierkeep.workspace import clock

# Past this, an entry is a pasted document and not a note.
_LONGEST = 2000
_VERBATIM = re.compile(r"```.*?```|`[^`\n]*`|\"[^\"\n]*\"|“[^”\n]*”|~~.*?~~|://\S+", re.DOTALL)
_DEADLINE = re.compile(r"\b(?:due|deadline|by|before|until)(?: (?:on|is|date))?\W*\Z", re.I)
_DUE = re.compile(r"\b(?:due|deadline)(?: (?:on|by|is|date))?\W*\Z", re.I)
_SINCE = re.compile(r"\b(?:since|added|opened|deferred|asked|created)(?: on)?\W*\Z", re.I)
# A verb in the past tense, near the date, makes it a thing that happened.
_HAPPENED = re.compile(
    r"\b(?:since|from|of|after|was|were|sent|seen|met|began|broke|found"
    r"|(?!scheduled|planned|expected|promised|needed)\w{2,}[^e\W]ed)\b(?:\W+\w+){0,3}\W*\Z",
    re.I,
)


def day_of(moment: float) -> date | None:
    try:
        return date.fromtimestamp(moment)
    except (ValueError, OverflowError, OSError):
        return None


def prose(entry: Entry) -> str:
    """Its own words, without code, quotations and addresses."""
    return "" if entry.kind == "fence" else _VERBATIM.sub(" ", entry.text[:_LONGEST])


def dates_in(text: str) -> Iterator[tuple[date, str]]:
    """Each date that is not part of a name, with the words that lead up to it."""
    done = 0
    while found := clock.find_date(text[done:]):
        start, done = done + found[1], done + found[2]
        before = text[max(0, start - 80) : start]
        if not before.endswith(("-", "_", "/", "=", "@")) and (day := day_of(found[0])):
            yield day, before


def leading_date(text: str) -> date | None:
    day, before = next(dates_in(text[:60]), (None, ""))
    return None if before.strip("#*_[]xX( ") else day


def stamped(entry: Entry) -> date | None:
    """The day on which a tool wrote it, or upkeep first saw it."""
    day = entry.fields.get("at") or entry.fields.get("since")
    moment = clock.parse(day[:10]) if day else None
    return None if moment is None else day_of(moment)


def is_task(entry: Entry) -> bool:
    return entry.text.startswith("[ ]")


def deadlines(entry: Entry) -> list[date]:
    """The dates by which it says that something is to happen."""
    is_open, lowered = expiry.is_open(entry), entry.text.lower()
    may_be_due = ("due" in lowered or "deadline" in lowered) and entry.section.name != tiers.RECENT
    if not is_open and (not may_be_due or expiry.is_done(entry)):
        return []
    written = stamped(entry) if "at" in entry.fields else None
    found = []
    for day, before in dates_in(prose(entry)):
        if not is_open:
            meant = bool(_DUE.search(before))
        elif _DEADLINE.search(before):
            meant = True
        elif written:
            meant = day > written
        else:  # a date that starts a note is the day of writing, but one that starts a task is not
            meant = bool(before.strip("#*_( ")) and not _HAPPENED.search(before)
        if meant:
            found.append(day)
    return found


def waiting_since(entry: Entry) -> list[date]:
    text = prose(entry)
    said = [day for day, before in dates_in(text) if _SINCE.search(before)]
    return [day for day in (*said, leading_date(text), stamped(entry)) if day]
