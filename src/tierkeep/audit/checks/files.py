"""Checks that files exist, can be read, fit their limits and match the template, with fixes.

No fix changes Last Updated, which would hide that a tier is stale.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator

from tierkeep import features
from tierkeep.audit.model import AuditTarget, Finding, check, finding_at
from tierkeep.memory import edits, events, eviction, records, save, tiers
from tierkeep.memory.caller import Caller
from tierkeep.memory.document import MARKER, Document, Entry
from tierkeep.memory.draft import TierDraft
from tierkeep.memory.refresh import MemoryWriter
from tierkeep.memory.store import StoredTier
from tierkeep.workspace.journal import FileWrite
from tierkeep.workspace.repo import SCHEDULE
from tierkeep.workspace.text.sanitizer import one_line

_NEAR_LIMIT = 0.9
# Edits a draft, and returns the entries that it took out.
_Edit = Callable[[TierDraft], list[Entry]]


def _missing_sections(document: Document) -> list[str]:
    """Return the template's sections that a tier does not have."""
    present = {section.name for section in document.sections}
    if present.intersection(tiers.SUBSECTIONS):
        present.add(tiers.OWNERSHIP)
    return [s for s in document.tier.sections if s not in present and s not in tiers.SUBSECTIONS]


def _sections_and_texts(entries: list[Entry]) -> list[tuple[str, str]]:
    return sorted((entry.section.name, entry.text) for entry in entries)


def _write_edit(target: AuditTarget, tier: tiers.Tier, edit: _Edit) -> TierDraft | None:
    """Write an edit, but only if it loses no entry and leaves the tier within its limit."""
    memory, caller, now = target.memory, Caller(target.agent), target.now
    with MemoryWriter(memory, now) as writer:
        draft = TierDraft(memory, tier, now)
        stored = draft.stored
        if draft.document.has_conflict() or draft.document.is_newer:
            return None
        evicted = edit(draft)
        kept = draft.document.entries + evicted
        lossless = _sections_and_texts(kept) == _sections_and_texts(draft.original.entries)
        after = stored.encode(draft.document)
        if after == stored.data or not lossless or len(after) > stored.limit:
            return None
        writes = [FileWrite(stored.path, stored.data, after)]
        if evicted:  # The archive goes first, so that a crash loses no entry.
            archived = [records.Archived("evicted", tier.name, entry) for entry in evicted]
            writes.insert(0, records.append_to_archive(memory, caller, archived, now))
        for write in writes:
            memory.require_own_file(write.path)
        writer.commit("fix", memory.locate(writes), now, agent=target.agent)
    return draft


def _evict(draft: TierDraft) -> list[Entry]:
    evicted: list[Entry] = []
    while oldest := draft.oldest(draft.size - draft.stored.limit):
        draft.remove(oldest)
        evicted += oldest
    return evicted


def _add_headings(draft: TierDraft) -> list[Entry]:
    for name in _missing_sections(draft.document):
        draft.document = edits.add(draft.document, name, [])
    return []


def _fix_size(target: AuditTarget) -> list[str]:
    messages = []
    for stored in target.tiers.values():
        if stored.size > stored.limit and (
            draft := _write_edit(target, stored.document.tier, _evict)
        ):
            count = len(draft.original.entries) - len(draft.document.entries)
            messages.append(f"Moved the oldest entries of {stored.path} to the archive: {count}.")
    return messages


def _fix_headings(target: AuditTarget) -> list[str]:
    return [
        f"Added the missing headings to {path}."
        for path, document in target.documents()
        if _missing_sections(document) and _write_edit(target, document.tier, _add_headings)
    ]


def _fix_missing_files(target: AuditTarget) -> list[str]:
    for path in target.absent:
        target.memory.require_own_file(path)
    return [f"Created {path}." for path in save.create(target.memory, target.now)]


@check("unreadable", "high", "Fix the file by hand, or upgrade Tierkeep.", in_ci="problem")
def unreadable(target: AuditTarget) -> Iterator[Finding]:
    for path, message in target.unreadable.items():
        yield Finding(path, message)
    for path, document in target.documents():
        if document.is_newer:
            yield finding_at(path, "is in a newer format, so it cannot be saved to.")


@check("schedule", "low", "Fix the file by hand.")
def bad_schedule(target: AuditTarget) -> Iterator[Finding]:
    if not target.agent:
        try:
            features.scheduled_agents(target.memory.repo)
        except ValueError as error:
            yield finding_at(SCHEDULE, f"cannot be read, so no agent counts as scheduled: {error}.")


@check("conflict", "high", "Keep the lines that are right, and drop the markers.", in_ci="problem")
def conflict(target: AuditTarget) -> Iterator[Finding]:
    """One marker is enough, since a half-resolved conflict leaves just one."""
    for path, text in target.texts.items():
        places = [f"\n{text}".find(f"\n{mark} ") for mark in ("<" * 7, ">" * 7)]
        if found := [at for at in places if at >= 0]:
            line = text.count("\n", 0, min(found)) + 1
            yield finding_at(path, "holds a merge conflict marker.", line)


@check(
    "over-limit",
    "high",
    "`tierkeep audit --fix` archives the oldest entries. Shorten core, rules and pending by hand.",
    fix=_fix_size,
    in_ci="problem",
)
def over_limit(target: AuditTarget) -> Iterator[Finding]:
    for stored in target.tiers.values():
        if stored.size > stored.limit and not _overflows(stored):
            yield _over_limit_finding(stored)


def _over_limit_finding(stored: StoredTier) -> Finding:
    return finding_at(stored.path, f"is {stored.size:,} bytes, over its limit of {stored.limit:,}.")


def _overflows(stored: StoredTier) -> bool:
    """Whether it is over its limit only by evictable entries, as after merging two full tiers."""
    by_tools = all(entry.fields for entry in stored.document.entries)
    fits_without = stored.size - _evictable_bytes(stored) <= stored.limit
    return by_tools and fits_without and stored.limit < stored.size <= 2 * stored.limit


@check(
    "overflow",
    "medium",
    "The next save to it, or `tierkeep audit --fix`, archives the oldest entries.",
    fix=_fix_size,
    in_ci="note",
)
def overflow(target: AuditTarget) -> Iterator[Finding]:
    yield from map(_over_limit_finding, filter(_overflows, target.tiers.values()))


@check("over-budget", "medium", "Shorten it, or raise `memory.limits` in the policy.", in_ci="note")
def over_budget(target: AuditTarget) -> Iterator[Finding]:
    for path, (size, budget) in target.budgets.items():
        if size > budget:
            yield finding_at(path, f"is {size:,} bytes, over its budget of {budget:,}.")


def _evictable_bytes(stored: StoredTier) -> int:
    """Count the bytes that tools wrote and may evict. A tier in use is normally full of them."""
    document = stored.document
    entries = [e for e in document.entries if e.fields and not eviction.is_pinned(document, e)]
    text = "".join([line for e in entries for line in document.lines[e.start : e.end]])
    return len(stored.encoding.encode_fragment(text))


@check("near-limit", "low", "Remove or shorten entries, or raise `memory.limits` in the policy.")
def near_limit(target: AuditTarget) -> Iterator[Finding]:
    for stored in target.tiers.values():
        near = _NEAR_LIMIT * stored.limit
        if near <= stored.size <= stored.limit and stored.size - _evictable_bytes(stored) >= near:
            yield finding_at(
                stored.path, f"is {stored.size:,} bytes, near its limit of {stored.limit:,}."
            )


def _grew_from_saves(target: AuditTarget) -> bool:
    """Whether the agent was never set up, and so gets each file at its first save to it."""
    saved_to = all(d.entries and MARKER in d.text for _, d in target.documents())
    return saved_to and f"] {events.CREATED}: " not in target.log.partition("\n")[0]


@check(
    "missing",
    "medium",
    "Restore it from git, or `tierkeep audit --fix` creates an empty one.",
    fix=_fix_missing_files,
    in_ci="note",
)
def missing(target: AuditTarget) -> Iterator[Finding]:
    memory = target.memory
    local = [memory.path(tiers.WORKING.file), target.log_path]
    per_clone = target.agent in memory.policy.per_clone
    if target.absent and not _grew_from_saves(target):
        for path in target.absent:
            if not (per_clone and path in local) and not memory.policy.is_view(path):
                yield finding_at(path, "is missing.")


def template_differences(document: Document) -> Iterator[str]:
    """Describe how a tier differs from the template. Custom sections are allowed."""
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
    "`tierkeep audit --fix` adds missing headings, and a save the date. Fix the rest by hand.",
    fix=_fix_headings,
    in_ci="note",
)
def drift(target: AuditTarget) -> Iterator[Finding]:
    for path, document in target.documents():
        readable = not (document.is_newer or document.has_conflict())
        if readable and (found := list(template_differences(document))):
            yield finding_at(path, f"has drifted from the format: it has {'; '.join(found[:5])}.")


@check(
    "log-drift", "low", "Start each event with its time, as in [2026-05-06 07:30].", in_ci="note"
)
def log_drift(target: AuditTarget) -> Iterator[Finding]:
    undated = [
        number
        for number, line in enumerate(target.log.split("\n"), 1)
        if line[:1] not in " \t#" and not line.lstrip("-* [")[:4].isdecimal()
    ]
    if undated:
        yield finding_at(
            target.log_path, f"is an event with no time ({len(undated)} in all).", undated[0]
        )
