"""Chooses which entries are evicted from a tier to the archive."""

from __future__ import annotations

from tierkeep.memory import tiers
from tierkeep.workspace import clock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container

    from tierkeep.memory.document import Document, Entry

RUNS_KEPT = 3
# This keeps one long session's summaries from pushing out everything else.
ENTRIES_PER_RUN = 3
# A custom heading with one of these words is pinned, like Pending or Active Rules.
_PINNED_WORDS = {"pending", "deferred", "rules", "todo", "blocked", "blockers", "waiting"}


def is_pinned(document: Document, entry: Entry) -> bool:
    if document.tier is tiers.CORE or entry.text.startswith("[ ]"):
        return True
    # A `###` heading must match as a whole: "Lint rules changed" is only history.
    if entry.title and (
        tiers.section_named(entry.title) in (tiers.PENDING, tiers.RULES)
        or tiers.key(entry.title) in _PINNED_WORDS
    ):
        return True
    return not _PINNED_WORDS.isdisjoint(entry.section.key.split())


def past_runs(document: Document, keep_ids: Container[str]) -> list[Entry]:
    """Return the Recent Actions beyond the latest runs. An entry with no run counts as one."""
    section = document.section(tiers.RECENT)
    entries = section.entries if section else []
    listed = [e for e in entries if e.kind in ("item", "heading") and not is_pinned(document, e)]
    # Tools put the newest first. A hand-written list may run either way, so it is sorted by date.
    ordered = max((index + 1 for index, entry in enumerate(listed) if entry.fields), default=0)
    counts: dict[str, int] = {}
    past = []
    for entry in listed[:ordered] + sorted(listed[ordered:], key=age_key, reverse=True):
        run = entry.fields.get("run") or entry.id
        if run in counts or len(counts) < RUNS_KEPT:
            counts[run] = counts.get(run, 0) + 1
        if not 0 < counts.get(run, 0) <= ENTRIES_PER_RUN and entry.id not in keep_ids:
            past.append(entry)
    return past


def age_key(entry: Entry) -> tuple[str, int]:
    """Return the entry's day and its number in that day. A hand-written one uses its first date."""
    if "at" in entry.fields:
        number = entry.fields.get("n", "")[:9]
        return entry.fields["at"][:10], int(number) if number.isdecimal() else 1
    found = clock.find_date(entry.text[:200])
    return clock.day(found[0]) if found else "", 0


def last_number(document: Document, day: str) -> int:
    """Return the highest number among the entries that tools wrote on a day."""
    return max((age_key(e)[1] for e in document.entries if e.fields.get("at") == day), default=0)


def oldest_first(document: Document, keep_ids: Container[str]) -> list[Entry]:
    """Return the evictable entries in order of eviction. Custom sections go last.

    An undated entry takes the age of the entry before it, so that a line which a person has just
    added is not evicted first.
    """
    ranked = []
    for section in document.sections:
        entries = section.entries[::-1] if section.name == tiers.RECENT else section.entries
        inherited_age = ("", 0)
        for index, entry in enumerate(entries):
            own_age = age_key(entry)
            inherited_age = own_age if own_age[0] else inherited_age
            if entry.id not in keep_ids and not is_pinned(document, entry):
                rank = (not section.known, inherited_age, index - len(entries), entry.start)
                ranked.append((rank, entry))
    return [entry for _, entry in sorted(ranked, key=lambda pair: pair[0])]
