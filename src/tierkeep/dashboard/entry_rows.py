"""Entries and team notes as the pages list them, each with its place, origin and findings."""

from __future__ import annotations

from dataclasses import dataclass, field

from tierkeep.audit.model import AuditTarget
from tierkeep.audit.runner import AuditFinding
from tierkeep.dashboard.entry_changes import ChangeCache
from tierkeep.memory import citations, command_lessons, file_names, model_view
from tierkeep.memory.document import Entry
from tierkeep.memory.history import JournalWrite
from tierkeep.memory.notes import default_branch, note, queue, selection

NOTES = "notes"


@dataclass
class EntryRow:
    """`agent` is empty for a project fact. `group` is a tier's name, or NOTES."""

    agent: str
    group: str
    path: str
    entry: Entry
    remarks: list[str]
    findings: list[AuditFinding] = field(default_factory=list)
    write: JournalWrite | None = None
    sharing: str = ""
    can_share: bool = False

    @property
    def lesson(self) -> tuple[str, str]:
        return command_lessons.of(self.entry.fields)


def _located(target: AuditTarget) -> list[tuple[str, str, Entry]]:
    memory = target.memory
    found = [
        (name, stored.path, entry)
        for name, stored in target.tiers.items()
        for entry in stored.document.entries
    ]
    if not target.agent:
        path = f"{memory.policy.memory_root}/{file_names.PROJECT}"
        found += [("project", path, entry) for entry in selection.local_entries(memory, "", ())]
    notes = selection.beside_local(memory) if memory.policy.local_memory else []
    for one in notes:
        if one.owner == target.agent:
            found += [(NOTES, one.path, entry) for entry in note.as_document([one]).entries[:1]]
    return found


def _add_sharing(target: AuditTarget, rows: list[EntryRow]) -> None:
    repo, policy = target.memory.repo, target.memory.policy
    merged = default_branch.load(repo, policy).all()
    queued = {item.note.key: item for item in queue.items(repo)}
    for row in rows:
        key = row.agent, row.entry.id
        if key in queued and not queued[key].written:
            row.sharing, row.can_share = "queued for the team", policy.shares_notes
        elif key in merged:
            row.sharing = "team note"
        elif key in queued:
            row.sharing = "note not merged yet"
        else:
            row.can_share = policy.shares_notes and note.is_durable(row.entry)


def read(target: AuditTarget, findings: list[AuditFinding], changes: ChangeCache) -> list[EntryRow]:
    """The entries of an agent or, if the target has none, the project's facts."""
    sources, rows = citations.CitedFiles(target.memory.repo), []
    for group, path, entry in _located(target):
        remarks = [
            model_view.injection_warning(entry.text),
            *model_view.labels_for(entry, sources, target.now),
        ]
        rows.append(EntryRow(target.agent, group, path, entry, list(filter(None, remarks))))
    local = [row for row in rows if row.group != NOTES]
    origins = changes.origins({r.path for r in local}, {r.entry.id: r.entry.text for r in local})
    for row in rows:
        row.write = origins.get(row.entry.id)
        row.findings = [finding for finding in findings if finding.detail.entry == row.entry.id]
    if target.memory.policy.local_memory:
        _add_sharing(target, rows)
    return rows


def by_section(rows: list[EntryRow]) -> dict[str, list[EntryRow]]:
    sections: dict[str, list[EntryRow]] = {}
    for row in rows:
        sections.setdefault(row.entry.section.name, []).append(row)
    return sections
