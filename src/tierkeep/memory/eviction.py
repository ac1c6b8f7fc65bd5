"""Choosing the entries that leave a tier for the archive."""

from __future__ import annotations

from tierkeep.memory import stamps, tiers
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
    heading = entry.lines[0] if entry.kind == "heading" else ""
    if tiers.section_named(heading.strip("# ")) in (tiers.PENDING, tiers.RULES):
        return True
    return not _PINNING.isdisjoint(tiers.key(entry.section.name).split())


def past_runs(document: Document, fresh: Container[str]) -> list[Entry]:
    """The Recent Actions that are older than the last runs. An entry without a run is one."""
    section = document.section(tiers.RECENT)
    entries = section.entries if section else []
    listed = [e for e in entries if e.kind in ("item", "heading") and not is_pinned(document, e)]
    newest_first = sorted(listed, key=_recency, reverse=True)
    counts: dict[str, int] = {}
    past = []
    for entry in newest_first:
        run = entry.fields.get("run") or entry.id
        if run in counts or len(counts) < RUNS_KEPT:
            counts[run] = counts.get(run, 0) + 1
        if not 0 < counts.get(run, 0) <= ENTRIES_PER_RUN and entry.id not in fresh:
            past.append(entry)
    return past


def _recency(entry: Entry) -> tuple[bool, str, int]:
    """Tools put the newest first. A person's list may run either way, so its dates decide."""
    return bool(entry.fields), "" if entry.fields else _day(entry), -entry.start


def _day(entry: Entry) -> str:
    """When it was written. A hand-written entry goes by its first date, and without one is old."""
    if "at" in entry.fields:
        return entry.fields["at"][:10]
    found = stamps.find(entry.text[:200])
    return clock.day(found[0]) if found else ""


def oldest_first(document: Document, fresh: Container[str]) -> list[Entry]:
    """What may be moved, in the order of going.

    Sections of a person's own go last. Of one day's entries, each section loses its earliest, the
    longest section first.
    """
    ranked = []
    for section in document.sections:
        movable = [e for e in section.entries if e.id not in fresh and not is_pinned(document, e)]
        for newer, entry in enumerate(movable if section.name == tiers.RECENT else movable[::-1]):
            ranked.append(((not section.known, _day(entry), -newer, entry.start), entry))
    return [entry for _, entry in sorted(ranked, key=lambda pair: pair[0])]
