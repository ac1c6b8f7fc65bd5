"""Checks that the files are there, usable, within their limits and like the template."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator

from tierkeep.audit.model import AuditTarget, Finding, check, finding_at
from tierkeep.features.cron import cron_file
from tierkeep.memory import edits, events, eviction, records, save, tiers
from tierkeep.memory.caller import Caller
from tierkeep.memory.document import MARKER, Document, Entry
from tierkeep.memory.draft import TierDraft
from tierkeep.memory.store import StoredTier
from tierkeep.workspace.journal import FileWrite, Writer
from tierkeep.workspace.text.sanitizer import one_line

NEAR = 0.9
# Edits a draft, and returns the entries that it took out.
_Edit = Callable[[TierDraft], list[Entry]]


def _missing_sections(document: Document) -> list[str]:
    """The template's sections that a tier does not have."""
    there = {section.name for section in document.sections}
    if there.intersection(tiers.SUBSECTIONS):
        there.add(tiers.OWNERSHIP)
    return [s for s in document.tier.sections if s not in there and s not in tiers.SUBSECTIONS]


def _sections_and_texts(entries: list[Entry]) -> list[tuple[str, str]]:
    return sorted((entry.section.name, entry.text) for entry in entries)


def _apply(subject: AuditTarget, tier: tiers.Tier, edit: _Edit) -> TierDraft | None:
    """Write an edit if it keeps every entry, in the tier or the archive, and ends within limit."""
    memory, caller, now = subject.memory, Caller(subject.agent), subject.now
    with Writer(memory.repo) as writer:
        draft = TierDraft(memory, tier, now)
        stored = draft.stored
        if draft.document.has_conflict() or draft.document.is_newer:
            return None
        gone = edit(draft)
        whole = _sections_and_texts(draft.document.entries + gone) == _sections_and_texts(
            draft.original.entries
        )
        after = stored.encode(draft.document)
        if after == stored.data or not whole or len(after) > stored.limit:
            return None
        changes = [FileWrite(stored.path, stored.data, after)]
        if gone:  # first, so that no crash can leave an entry in neither place
            leaving = [records.Archived("evicted", tier.name, entry) for entry in gone]
            changes.insert(0, records.append_to_archive(memory, caller, leaving, now))
        for change in changes:
            memory.require_own_file(change.path)
        writer.commit("fix", changes, now, agent=subject.agent)
    return draft


def _evict(draft: TierDraft) -> list[Entry]:
    gone: list[Entry] = []
    while going := draft.oldest(draft.size - draft.stored.limit):
        draft.document = edits.rewrite(draft.document, going, [])
        gone += going
    return gone


def _add_headings(draft: TierDraft) -> list[Entry]:
    for name in _missing_sections(draft.document):
        draft.document = edits.add(draft.document, name, [])
    return []


def _fix_size(subject: AuditTarget) -> list[str]:
    done = []
    for stored in subject.tiers.values():
        if stored.size > stored.limit and (draft := _apply(subject, stored.document.tier, _evict)):
            count = len(draft.original.entries) - len(draft.document.entries)
            done.append(f"Moved the oldest entries of {stored.path} to the archive: {count}.")
    return done


def _fix_headings(subject: AuditTarget) -> list[str]:
    return [
        f"Added the missing headings to {path}."
        for path, document in subject.documents()
        if _missing_sections(document) and _apply(subject, document.tier, _add_headings)
    ]


def _fix_missing_files(subject: AuditTarget) -> list[str]:
    for path in subject.absent:
        subject.memory.require_own_file(path)
    return [f"Created {path}." for path in save.create(subject.memory, subject.now)]


@check("unreadable", "high", "Mend the file by hand, or upgrade Tierkeep.", in_ci="problem")
def unreadable(subject: AuditTarget) -> Iterator[Finding]:
    for path, message in subject.unreadable.items():
        yield Finding(path, message)
    for path, document in subject.documents():
        if document.is_newer:
            yield finding_at(path, "is in a newer format, so it cannot be saved to.")


@check("schedule", "low", "Mend the file by hand.")
def bad_schedule(subject: AuditTarget) -> Iterator[Finding]:
    if not subject.agent:
        try:
            cron_file.scheduled_agents(subject.memory.repo)
        except ValueError as error:
            yield finding_at(
                cron_file.FILE, f"cannot be read, so no agent counts as scheduled: {error}."
            )


@check("conflict", "high", "Keep the lines that are right, and drop the markers.", in_ci="problem")
def conflict(subject: AuditTarget) -> Iterator[Finding]:
    """One marker is enough, since a half-resolved conflict leaves just one."""
    for path, text in subject.texts.items():
        places = [f"\n{text}".find(f"\n{mark} ") for mark in ("<" * 7, ">" * 7)]
        if found := [at for at in places if at >= 0]:
            yield finding_at(
                path, "holds a merge conflict marker.", text.count("\n", 0, min(found)) + 1
            )


@check(
    "over-limit",
    "high",
    "`tierkeep audit --fix` archives the oldest entries. Shorten core, rules and pending by hand.",
    mend=_fix_size,
    in_ci="problem",
)
def over_limit(subject: AuditTarget) -> Iterator[Finding]:
    for stored in subject.tiers.values():
        if stored.size > stored.limit and not _overflows(stored):
            yield _over(stored)


def _over(stored: StoredTier) -> Finding:
    return finding_at(stored.path, f"is {stored.size:,} bytes, over its limit of {stored.limit:,}.")


def _overflows(stored: StoredTier) -> bool:
    """Whether it is over as a merge of two full tiers is: by tools' entries that may be moved."""
    by_tools = all(entry.fields for entry in stored.document.entries)
    fits_without = stored.size - _passing_through(stored) <= stored.limit
    return by_tools and fits_without and stored.limit < stored.size <= 2 * stored.limit


@check(
    "overflow",
    "medium",
    "The next save to it, or `tierkeep audit --fix`, archives the oldest entries.",
    mend=_fix_size,
    in_ci="note",
)
def overflow(subject: AuditTarget) -> Iterator[Finding]:
    yield from map(_over, filter(_overflows, subject.tiers.values()))


@check("over-budget", "medium", "Shorten it, or raise `memory.limits` in the policy.", in_ci="note")
def over_budget(subject: AuditTarget) -> Iterator[Finding]:
    for path, (size, budget) in subject.budgets.items():
        if size > budget:
            yield finding_at(path, f"is {size:,} bytes, over its budget of {budget:,}.")


def _passing_through(stored: StoredTier) -> int:
    """The bytes that tools wrote and will archive. A tier in use is full of them, by design."""
    document = stored.document
    entries = [e for e in document.entries if e.fields and not eviction.is_pinned(document, e)]
    text = "".join([line for e in entries for line in document.lines[e.start : e.end]])
    return len(stored.encoding.encode_fragment(text))


@check("near-limit", "low", "Remove or shorten entries, or raise `memory.limits` in the policy.")
def near_limit(subject: AuditTarget) -> Iterator[Finding]:
    for stored in subject.tiers.values():
        near = NEAR * stored.limit
        if near <= stored.size <= stored.limit and stored.size - _passing_through(stored) >= near:
            yield finding_at(
                stored.path, f"is {stored.size:,} bytes, near its limit of {stored.limit:,}."
            )


def _grew_from_saves(subject: AuditTarget) -> bool:
    """An agent that nobody set up gets each file only when it first saves to it."""
    saved_to = all(d.entries and MARKER in d.text for _, d in subject.documents())
    return saved_to and f"] {events.CREATED}: " not in subject.log.partition("\n")[0]


@check(
    "missing",
    "medium",
    "Restore it from git, or `tierkeep audit --fix` creates an empty one.",
    mend=_fix_missing_files,
    in_ci="note",
)
def missing(subject: AuditTarget) -> Iterator[Finding]:
    memory = subject.memory
    local = [memory.path(tiers.WORKING.file), subject.log_path]
    per_clone = subject.agent in memory.policy.per_clone
    if subject.absent and not _grew_from_saves(subject):
        for path in subject.absent:
            if not (per_clone and path in local):
                yield finding_at(path, "is missing.")


def departures(document: Document) -> Iterator[str]:
    """How a tier differs from the template. Sections of a person's own are no departure."""
    if document.updated is None:
        yield f"no date under {tiers.LAST_UPDATED}"
    if names := _missing_sections(document):
        yield f"no section {', '.join(names)}"
    sections = Counter(section.name for section in document.sections if section.known)
    yield from (f"{name} more than once" for name, count in sections.items() if count > 1)
    ids = Counter(entry.fields["id"] for entry in document.entries if entry.fields.get("id"))
    yield from (f"the id {one_line(id_, 20)} more than once" for id_, n in ids.items() if n > 1)


@check(
    "drift",
    "low",
    "`tierkeep audit --fix` adds missing headings, and a save the date. Mend the rest by hand.",
    mend=_fix_headings,
    in_ci="note",
)
def drift(subject: AuditTarget) -> Iterator[Finding]:
    for path, document in subject.documents():
        readable = not (document.is_newer or document.has_conflict())
        if readable and (found := list(departures(document))):
            yield finding_at(path, f"has drifted from the format: it has {'; '.join(found[:5])}.")


@check(
    "log-drift", "low", "Start each event with its time, as in [2026-05-06 07:30].", in_ci="note"
)
def log_drift(subject: AuditTarget) -> Iterator[Finding]:
    odd = [
        number
        for number, line in enumerate(subject.log.split("\n"), 1)
        if line[:1] not in " \t#" and not line.lstrip("-* [")[:4].isdecimal()
    ]
    if odd:
        yield finding_at(subject.log_path, f"is an event with no time ({len(odd)} in all).", odd[0])
