"""Chooses which entries are evicted from a tier to the archive."""

from __future__ import annotations

from tierkeep.memory import expiry, tiers
from tierkeep.workspace import clock
from tierkeep.workspace.text.sanitizer import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container

    from tierkeep.memory.document import Document, Entry

RUNS_KEPT = 3
# This keeps one long session's summaries from pushing out everything else.
ENTRIES_PER_RUN = 3
# The archive's kinds for an entry that had to make room: any entry, a rule, and a Pending item.
KINDS = EVICTED, OVERFLOW, ABANDONED = "evicted", "overflow", "abandoned"
# The last two go to files with these endings, so that a session's start sees them in a listing.
FILE_SUFFIXES = {OVERFLOW: "-rules", ABANDONED: "-pending"}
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


def kind_of(entry: Entry) -> str:
    if entry.section.name == tiers.RULES:
        return OVERFLOW
    return ABANDONED if expiry.is_open(entry) else EVICTED


def notice(kind: str, entry: Entry) -> str:
    what = "rule" if kind == OVERFLOW else "Pending item"
    return (
        f'The {what} {entry.id}, "{one_line(entry.text, 80)}", has gone to the archive, where '
        "memory_recall finds it. Tell the person, and add it again if it still matters."
    )


def _in_use(
    document: Document, entries: list[Entry], used: dict[str, str], room: int
) -> list[Entry]:
    """The entries that were used most recently, and then those that cite a file, within `room`."""
    cite = document.tier is tiers.LONG_TERM
    wanted = [
        entry for entry in entries[::-1] if entry.id in used or (cite and "sum" in entry.fields)
    ]
    kept = []
    for entry in sorted(wanted, key=lambda entry: used.get(entry.id, ""), reverse=True):
        room -= len("".join(document.lines[entry.start : entry.end]).encode())
        if room >= 0:
            kept.append(entry)
    return kept


def order(
    document: Document, keep_ids: Container[str], used: dict[str, str], limit: int
) -> list[Entry]:
    """Return what may be evicted, first to last. `used` has the day of each id's last use.

    Entries go by age, but up to half of the tier is kept for those in use. Only then do the Pending
    items and rules that tools wrote go, so that a save is not refused.
    """
    entries = oldest_first(document, keep_ids)
    evictable, kept = set(entries), _in_use(document, entries, used, limit // 2)
    pinned = [
        entry
        for entry in (document.entries if document.tier is tiers.WORKING else ())
        if "at" in entry.fields and entry.id not in keep_ids and entry not in evictable
    ]
    pinned.sort(key=lambda e: (e.section.name == tiers.RULES, used.get(e.id, ""), age_key(e)))
    return [*[entry for entry in entries if entry not in kept], *kept[::-1], *pinned]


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
            # A Pending item that has been raised as overdue takes its turn like any other entry.
            is_evictable = "raised" in entry.fields or not is_pinned(document, entry)
            if is_evictable and entry.id not in keep_ids:
                rank = (not section.known, inherited_age, index - len(entries), entry.start)
                ranked.append((rank, entry))
    return [entry for _, entry in sorted(ranked, key=lambda pair: pair[0])]
