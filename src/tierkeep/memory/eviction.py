"""Choosing the entries that leave a tier for the archive."""

from __future__ import annotations

from tierkeep.memory import tiers
from tierkeep.workspace import clock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container

    from tierkeep.memory.document import Document, Entry

RUNS_KEPT = 3
# So that one long session's summaries do not push out all else.
ENTRIES_PER_RUN = 3
# A heading of a person's own that has one of these words is treated as Pending or Active Rules.
_PINNING = {"pending", "deferred", "rules", "todo", "blocked", "blockers", "waiting"}


def is_pinned(document: Document, entry: Entry) -> bool:
    if document.tier is tiers.CORE or entry.text.startswith("[ ]"):
        return True
    # A `###` heading must be that and no more: "Lint rules changed" is a piece of history.
    if entry.title and (
        tiers.section_named(entry.title) in (tiers.PENDING, tiers.RULES)
        or tiers.key(entry.title) in _PINNING
    ):
        return True
    return not _PINNING.isdisjoint(entry.section.key.split())


def past_runs(document: Document, fresh: Container[str]) -> list[Entry]:
    """The Recent Actions that are older than the last runs. An entry without a run is one."""
    section = document.section(tiers.RECENT)
    entries = section.entries if section else []
    listed = [e for e in entries if e.kind in ("item", "heading") and not is_pinned(document, e)]
    # Tools put the newest first. A person's list below theirs may run either way, so dates decide.
    ordered = max((index + 1 for index, entry in enumerate(listed) if entry.fields), default=0)
    counts: dict[str, int] = {}
    past = []
    for entry in listed[:ordered] + sorted(listed[ordered:], key=age, reverse=True):
        run = entry.fields.get("run") or entry.id
        if run in counts or len(counts) < RUNS_KEPT:
            counts[run] = counts.get(run, 0) + 1
        if not 0 < counts.get(run, 0) <= ENTRIES_PER_RUN and entry.id not in fresh:
            past.append(entry)
    return past


def age(entry: Entry) -> tuple[str, int]:
    """Its day, and its place among that day's. A hand-written entry goes by its first date."""
    if "at" in entry.fields:
        place = entry.fields.get("n", "")[:9]
        return entry.fields["at"][:10], int(place) if place.isdecimal() else 1
    found = clock.find_date(entry.text[:200])
    return clock.day(found[0]) if found else "", 0


def last_place(document: Document, day: str) -> int:
    """The highest place among the entries that tools wrote on a day."""
    return max((age(e)[1] for e in document.entries if e.fields.get("at") == day), default=0)


def oldest_first(document: Document, fresh: Container[str]) -> list[Entry]:
    """What may be moved, in the order of going. Sections of a person's own go last.

    An entry with no date is as old as the one that it was written next to, so that a line which a
    person has just added is not the first to go.
    """
    ranked = []
    for section in document.sections:
        entries = section.entries[::-1] if section.name == tiers.RECENT else section.entries
        known = ("", 0)
        for index, entry in enumerate(entries):
            own = age(entry)
            known = own if own[0] else known
            if entry.id not in fresh and not is_pinned(document, entry):
                ranked.append(
                    ((not section.known, known, index - len(entries), entry.start), entry)
                )
    return [entry for _, entry in sorted(ranked, key=lambda pair: pair[0])]
