"""The repairs of `audit --fix`. None changes Last Updated, which would hide a stale tier."""

from __future__ import annotations

from collections.abc import Callable

from tierkeep.audit.subject import AuditTarget
from tierkeep.memory import edits, records, save, tiers
from tierkeep.memory.caller import Caller
from tierkeep.memory.document import Document, Entry
from tierkeep.memory.draft import TierDraft
from tierkeep.workspace.journal import FileWrite, Writer

# Edits a draft, and returns the entries that it took out.
_Edit = Callable[[TierDraft], list[Entry]]


def lacking(document: Document) -> list[str]:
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
            changes.insert(0, records.append(memory, caller, leaving, now))
        for change in changes:
            memory.check_own(change.path)
        writer.commit("fix", changes, now, agent=subject.agent)
    return draft


def _evict(draft: TierDraft) -> list[Entry]:
    gone: list[Entry] = []
    while going := draft.oldest(draft.size - draft.stored.limit):
        draft.document = edits.rewrite(draft.document, going, [])
        gone += going
    return gone


def _add_headings(draft: TierDraft) -> list[Entry]:
    for name in lacking(draft.document):
        draft.document = edits.add(draft.document, name, [])
    return []


def archive_oldest(subject: AuditTarget) -> list[str]:
    done = []
    for stored in subject.tiers.values():
        if stored.size > stored.limit and (draft := _apply(subject, stored.document.tier, _evict)):
            count = len(draft.original.entries) - len(draft.document.entries)
            done.append(f"Moved the oldest entries of {stored.path} to the archive: {count}.")
    return done


def add_headings(subject: AuditTarget) -> list[str]:
    return [
        f"Added the missing headings to {path}."
        for path, document in subject.documents()
        if lacking(document) and _apply(subject, document.tier, _add_headings)
    ]


def create_missing(subject: AuditTarget) -> list[str]:
    for path in subject.absent:
        subject.memory.check_own(path)
    return [f"Created {path}." for path in save.create(subject.memory, subject.now)]
