"""Applies a save to drafts of the tiers and returns the file writes, without touching the disk."""

from __future__ import annotations

from tierkeep.memory import citations, edits, entry_text, eviction, expiry, metadata, records, tiers
from tierkeep.memory.draft import TierDraft
from tierkeep.memory.records import Archived
from tierkeep.memory.store import MAX_TIER_LINES
from tierkeep.workspace import clock
from tierkeep.workspace.digests import new_id
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import FileWrite
from tierkeep.workspace.text.sanitizer import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.memory.arguments import EntryChange
    from tierkeep.memory.caller import Caller
    from tierkeep.memory.document import Entry
    from tierkeep.memory.store import AgentMemory

_LOOKUP_ORDER = (tiers.WORKING, tiers.LONG_TERM, tiers.CORE)
# An entry loses these fields when it moves to another section.
_DROPPED_ON_MOVE = ("id", "run", "auto", "expires", "since", "times")


class SavePlan:
    """Call the editing methods, then `finish`. An unreadable tier fails only saves that use it."""

    def __init__(self, memory: AgentMemory, caller: Caller, now: float) -> None:
        self.memory = memory
        self.caller = caller
        self.now = now
        self.drafts: dict[str, TierDraft] = {}
        self.unreadable: dict[str, Refusal] = {}
        self.archived: list[Archived] = []
        self.records: list[records.Record] = []  # Other records for the archive.
        self.notes: list[str] = []
        self.cited_files = citations.CitedFiles(memory.repo)
        # Outside a session, each save is a run.
        self._run = metadata.encode(caller.run) or new_id()
        for tier in tiers.TIERS.values():
            try:
                self.drafts[tier.name] = TierDraft(memory, tier, now)
            except Refusal as refusal:
                self.unreadable[tier.name] = refusal

    @property
    def evicted(self) -> list[Entry]:
        return [archived.entry for archived in self.archived if archived.kind == "evicted"]

    def draft(self, tier: tiers.Tier) -> TierDraft:
        if tier.name in self.unreadable:
            raise self.unreadable[tier.name]
        return self.drafts[tier.name]

    def rewrite(self, remove: list[str], replace: list[EntryChange]) -> None:
        remove = list(dict.fromkeys(remove))
        found = self._find_entries([*remove, *[change["id"] for change in replace]])
        for name, draft in self.drafts.items():
            own = {entry.id: entry for owner, entry in found if owner is draft}
            removed = [own[entry_id] for entry_id in remove if entry_id in own]
            changes = (self._replacement(draft, own[c["id"]], c) for c in replace if c["id"] in own)
            replaced = [change for change in changes if change]
            draft.document = edits.rewrite(draft.document, removed, replaced)
            self.archived += [Archived("removed", name, entry) for entry in removed]
            self.archived += [Archived("replaced", name, entry) for entry, _, _ in replaced]

    def add(self, additions: list[EntryChange], **extra: str) -> list[str]:
        """Add entries and return their ids. Text that its section already has is not repeated."""
        ids: list[str] = []
        # Each edit parses the tier again, so additions are batched by section.
        batches: dict[tuple[TierDraft, str], dict[str, dict[str, str]]] = {}
        restated: dict[TierDraft, dict[Entry, EntryChange]] = {}
        for addition in additions:
            draft, name = self._find_section(addition["section"])
            text, cites = entry_text.clean(addition["text"]), addition.get("cites", [])
            section = draft.document.section(name)
            existing = (
                next((e for e in section.entries if e.text == text), None) if section else None
            )
            expires = self._expiry_field(draft, addition)
            if existing:
                change = restated.setdefault(draft, {}).setdefault(
                    existing, {"cites": existing.cites}
                )
                change.update({"text": existing.text, "cites": change["cites"] + cites})
                if expires:
                    change["expires"] = expires["expires"]
                self.notes.append(f"{name} already says that, in entry {existing.id}.")
                ids.append(existing.id)
                continue
            batch = batches.setdefault((draft, name), {})
            if text not in batch:
                run = {"run": self._run} if name == tiers.RECENT else {}
                fields = {"id": new_id(), **run, **extra, **self._fast_ageing_field(name, text)}
                batch[text] = draft.register_entry(fields)
            batch[text].update(
                self.cited_files.cites_field(metadata.cites_of(batch[text]) + cites), **expires
            )
            batch[text] = self.cited_files.with_checksums(batch[text])
            ids.append(batch[text]["id"])
        for draft, entry_changes in restated.items():
            changes = (
                self._replacement(draft, entry, change) for entry, change in entry_changes.items()
            )
            draft.document = edits.rewrite(draft.document, [], [c for c in changes if c])
        for (draft, name), batch in batches.items():
            draft.document = edits.add(draft.document, name, list(batch.items()))
        return ids

    def confirm(self, ids: list[str]) -> None:
        """Mark entries as still true, by taking new checksums of the files that they cite."""
        found = self._find_entries(list(dict.fromkeys(ids)))
        for draft in self.drafts.values():
            own = [entry for owner, entry in found if owner is draft]
            draft.written_ids.update([entry.id for entry in own])
            new_fields = [(entry, self.cited_files.with_checksums(entry.fields)) for entry in own]
            new_fields = [(entry, fields) for entry, fields in new_fields if fields != entry.fields]
            draft.document = edits.annotate(draft.document, new_fields)

    def move(self, moves: list[EntryChange]) -> None:
        """Move each entry to its new `section`, if its `text` is still what was approved."""
        for move in moves:
            entry = self._find_entries([move["id"]])[0][1]
            if entry.text != move["text"]:
                raise Refusal(f"Entry {entry.id} has been changed since, so it was not moved.")
            self.place(entry, entry.id, move["section"], entry_text.clean(entry.text), [])

    def place(
        self, entry: Entry | None, entry_id: str, section: str, text: str, cites: list[str]
    ) -> None:
        """Write cleaned text to a section. If `entry` is given, it is moved or replaced."""
        draft, name = self._find_section(section)
        old = entry.fields if entry else {}
        fields = {"id": entry_id, **{k: v for k, v in old.items() if k not in _DROPPED_ON_MOVE}}
        if cites:
            fields.update(self.cited_files.cites_field(metadata.cites_of(old) + cites))
            fields = self.cited_files.with_checksums(fields)
        if "noted" not in fields and self._fast_ageing_field(
            name, text
        ):  # A move does not make a fact new.
            fields["noted"] = old.get("at", "unknown")
        if entry is None:
            draft.document = edits.add(draft.document, name, [(text, draft.register_entry(fields))])
            return
        owner = next(d for d in self.drafts.values() if entry in d.document.entries)
        if owner is draft and entry.section.name == name:
            if text != entry.text or cites:
                replaced = [(entry, text, draft.register_entry(fields))]
                draft.document = edits.rewrite(draft.document, [], replaced)
                self.archived.append(Archived("replaced", draft.document.tier.name, entry))
            return
        owner.remove([entry])
        if text != entry.text:
            self.archived.append(Archived("replaced", owner.document.tier.name, entry))
        draft.document = edits.add(draft.document, name, [(text, draft.register_entry(fields))])

    def remove_automatic_note(self) -> None:
        """Remove the hook's note of this run. The next note repeats it, so it is not archived."""
        draft = self.draft(tiers.WORKING)
        entries = draft.document.entries
        ours = [e for e in entries if "auto" in e.fields and e.fields.get("run") == self._run]
        draft.remove(ours[:1])

    def finish(self) -> list[FileWrite]:
        """Evict what no longer fits, and return the writes to the tiers and the archive."""
        writes = [self._finish_tier(draft) for draft in self.drafts.values() if draft.changed]
        if self.archived or self.records:  # The archive goes first, so that a crash loses no entry.
            archive = records.append_to_archive(
                self.memory, self.caller, self.archived, self.now, self.records
            )
            writes.insert(0, archive)
        return writes

    def _finish_tier(self, draft: TierDraft) -> FileWrite:
        stored = draft.stored
        stored.check_writable()
        if draft.updates_timestamp:
            draft.document = edits.set_last_updated(draft.document, clock.stamp(self.now))
        draft.check_nothing_hidden()
        recent = draft.document.section(tiers.RECENT)
        if recent and any(entry.id in draft.written_ids for entry in recent.entries):
            past = eviction.past_runs(draft.document, draft.written_ids)
            draft.remove(past)
            self._archive_evicted(draft, past)
        self.make_room(draft)
        if len(draft.document.lines) > MAX_TIER_LINES:
            raise Refusal(
                f"Nothing was saved: {stored.path} would have more than {MAX_TIER_LINES:,} lines. "
                "Save fewer lines, or `remove` some entries."
            )
        if not stored.keeps_encoding(draft.document.text):
            self.notes.append(f"{stored.path} is now in UTF-8, which can hold the new text.")
        return FileWrite(stored.path, stored.data, stored.encode(draft.document))

    def _find_entries(self, ids: list[str]) -> list[tuple[TierDraft, Entry]]:
        """Find entries by id. If an id was copied to several tiers, working's entry wins."""
        drafts = [self.drafts[t.name] for t in _LOOKUP_ORDER[::-1] if t.name in self.drafts]
        known = {e.id: (draft, e) for draft in drafts for e in draft.document.entries}
        for entry_id in ids:
            if entry_id not in known:
                reason = (
                    f"{self.memory.agent} has no entry '{one_line(entry_id, 40)}', so nothing was "
                    "saved. memory_load shows the ids. An agent changes only its own memory."
                )
                raise Refusal(" ".join([reason, *map(str, self.unreadable.values())]))
            if ids.count(entry_id) > 1:
                raise Refusal(f"Entry {entry_id} is named twice. Replace it once, or remove it.")
        return [known[entry_id] for entry_id in ids]

    def _find_section(self, given: str) -> tuple[TierDraft, str]:
        name = tiers.section_named(given)
        if name and (tier := tiers.tier_of(name)):
            return self.draft(tier), name
        for tier in _LOOKUP_ORDER:
            draft = self.drafts.get(tier.name)
            if draft and (own := draft.document.section(given)) and not own.known:
                return draft, own.name
        listed = "; ".join(f"{t.name}: {', '.join(t.sections)}" for t in tiers.TIERS.values())
        raise Refusal(f"There is no section '{one_line(given, 60)}'. Use one of these. {listed}.")

    def _fast_ageing_field(self, section: str, text: str) -> dict[str, str]:
        if not self.memory.policy.fast_ageing:
            return {}
        from tierkeep.memory import fast_ageing

        return fast_ageing.time_field(self.memory.policy, section, text, self.now)

    def _expiry_field(self, draft: TierDraft, addition: EntryChange) -> dict[str, str]:
        if "expires" not in addition:
            return {}
        if draft.document.tier is tiers.CORE:
            raise Refusal("Nothing was saved: core does not expire. Put this in Active Rules.")
        return {"expires": expiry.parse_expires(addition["expires"], self.now)}

    def _replacement(
        self, draft: TierDraft, entry: Entry, change: EntryChange
    ) -> tuple[Entry, str, dict[str, str]] | None:
        """Return the entry with its new text and fields, or None if nothing would change."""
        text = entry_text.clean(change["text"])
        fields = {**entry.fields, "id": entry.id}
        if text != entry.text:
            fields.pop("noted", None)
        fields.update(self._fast_ageing_field(entry.section.name, text))
        if change.get("cites", entry.cites) != entry.cites:
            fields.pop("cites", None)
            fields.update(self.cited_files.cites_field(change["cites"]))
        fields = self.cited_files.with_checksums(fields)
        if "expires" in change:
            fields["expires"] = change["expires"]
        elif expiry.has_expired(fields, self.now):
            del fields["expires"]  # Restating an entry renews it.
        if fields == {**entry.fields, "id": entry.id} and entry.text in (text, change["text"]):
            draft.written_ids.add(entry.id)
            return None
        for name in ("auto", "since", "times"):
            fields.pop(name, None)
        return entry, text, draft.register_entry(fields)

    def _archive_evicted(self, draft: TierDraft, entries: list[Entry]) -> None:
        self.archived += [Archived("evicted", draft.document.tier.name, e) for e in entries]

    def make_room(self, draft: TierDraft) -> None:
        self._archive_evicted(draft, draft.make_room())
        stored = draft.stored
        if draft.size > stored.limit:
            self.notes.append(f"{stored.path} is still over its limit of {stored.limit:,} bytes.")
