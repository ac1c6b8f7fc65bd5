"""What a journalled write did to entries and records, worked out from the versions it kept."""

from __future__ import annotations

from dataclasses import dataclass, field

from tierkeep.memory import file_names, history, records, tiers
from tierkeep.memory.document import Document, Entry
from tierkeep.workspace import text_files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo

_TIER_OF_FILE = {tier.file: tier for tier in tiers.TIERS.values()} | {
    file_names.PROJECT: tiers.LONG_TERM
}


@dataclass
class EntryChanges:
    """Entries' texts by their ids. A corrected entry is `written`, and a moved one is neither."""

    written: dict[str, str] = field(default_factory=dict)
    removed: dict[str, str] = field(default_factory=dict)
    summaries: list[str] = field(default_factory=list)
    scope_records: list[records.Record] = field(default_factory=list)


def _compare(repo: Repo, write: history.JournalWrite) -> EntryChanges:
    changes = EntryChanges()
    before: dict[str, str] = {}
    after: dict[str, Entry] = {}
    for file in write.versions(repo):
        if tier := _TIER_OF_FILE.get(file.path.rpartition("/")[2]):
            old, new = (
                Document(tier, text_files.decode(data or b"")[0]).entries
                for data in (file.before, file.after)
            )
            before |= {entry.id: entry.text for entry in old}
            after |= {entry.id: entry for entry in new}
        elif "scope" in write.line and records.is_record_file(file.after):
            changes.scope_records += records.parse(file.after or b"")
    for name, entry in after.items():
        if before.get(name) != entry.text:
            changes.written[name] = entry.text
            if entry.section.name == tiers.RECENT:  # Its text begins with the time of the save.
                changes.summaries.append(entry.text.partition(": ")[2] or entry.text)
    changes.removed = {name: text for name, text in before.items() if name not in after}
    return changes


class ChangeCache:
    """A write never changes, so each is compared only once."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._known: dict[str, EntryChanges] = {}

    def of(self, write: history.JournalWrite) -> EntryChanges:
        if write.id not in self._known:
            try:
                self._known[write.id] = _compare(self._repo, write)
            except (Refusal, ValueError):  # Its versions are gone, or are not text.
                self._known[write.id] = EntryChanges()
        return self._known[write.id]

    def origins(self, paths: set[str], texts: dict[str, str]) -> dict[str, history.JournalWrite]:
        """For each id, the last write to these files that gave the entry its present text."""
        found: dict[str, history.JournalWrite] = {}
        for write in history.writes(self._repo) if texts else ():
            if len(found) < len(texts) and not paths.isdisjoint(write.paths):
                written = self.of(write).written
                found = {
                    name: write for name in written if texts.get(name) == written[name]
                } | found
        return found
