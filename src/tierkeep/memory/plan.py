"""Applies a save to drafts of the tiers and returns the file writes, without touching the disk."""

from __future__ import annotations

from tierkeep.memory import (
    citations,
    command_lessons,
    edits,
    entry_text,
    eviction,
    expiry,
    file_names,
    metadata,
    records,
    tiers,
)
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
    from tierkeep.memory.arguments import EntryChange, SaveArguments
    from tierkeep.memory.caller import Caller
    from tierkeep.memory.document import Entry
    from tierkeep.memory.notes.note import Note
    from tierkeep.memory.notes.queue import NoteQueue
    from tierkeep.memory.store import AgentMemory

_LOOKUP_ORDER = (tiers.WORKING, tiers.LONG_TERM, tiers.CORE)
# An entry loses these fields when it moves to another section.
_DROPPED_ON_MOVE = ("id", "run", "auto", "expires", "since", "times", "branch", "raised", "told")
_FILE_SUFFIXES = {**eviction.FILE_SUFFIXES, records.FORGOTTEN: records.FORGOTTEN_SUFFIX}
# What is written in these sections may be true of one branch only.
_BRANCH_SECTIONS = (tiers.STATE, tiers.PENDING)


def named_ids(arguments: SaveArguments) -> list[str]:
    """The ids of the entries that a save replaces, removes or confirms."""
    replaced = [change["id"] for change in arguments.get("replace", [])]
    return [*replaced, *arguments.get("remove", []), *arguments.get("confirm", [])]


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
        self.notices: list[str] = []  # These name the rules and Pending items that were archived.
        self.saved_ids: list[str] = []  # What was added, restated, replaced or moved.
        self._repeated_ids: set[str] = set()
        self._removal = records.FORGOTTEN if caller.is_person else "removed"
        self._queue: NoteQueue | None = None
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
        return [archived.entry for archived in self.archived if archived.kind in eviction.KINDS]

    @property
    def queue(self) -> NoteQueue:
        from tierkeep.memory.notes.queue import NoteQueue

        self._queue = self._queue or NoteQueue(self.memory)
        return self._queue

    def entries(self) -> dict[str, Entry]:
        """The entries of all drafts. If an id was copied to several tiers, working's entry wins."""
        drafts = [self.drafts[t.name] for t in _LOOKUP_ORDER[::-1] if t.name in self.drafts]
        return {entry.id: entry for draft in drafts for entry in draft.document.entries}

    def queue_notes(self) -> None:
        """Queue team notes for what has been saved and removed. Call this before any eviction."""
        removed = [one.entry.id for one in self.archived if one.kind == self._removal]
        if not (self.memory.policy.local_memory and (self.saved_ids or removed)):
            return
        for entry_id in removed:
            self.queue.remove(entry_id)
        entries = self.entries()
        for entry in filter(None, map(entries.get, dict.fromkeys(self.saved_ids))):
            if same := self.queue.put(entry):
                self.notes.append(f"{entry.id} is not shared, since the note {same.id} says that.")

    def queued_result(self) -> dict[str, object]:
        """The part of a tool's result that says what the next commit takes to the team."""
        waiting = self._queue.waiting if self._queue else []
        queued = [{"id": item.note.id, "action": item.action} for item in waiting]
        return {"queued_notes": queued} if queued else {}

    def draft(self, tier: tiers.Tier) -> TierDraft:
        if tier.name in self.unreadable:
            raise self.unreadable[tier.name]
        return self.drafts[tier.name]

    def restore_evicted(self, arguments: SaveArguments) -> None:
        """Bring back the evicted entries that a save names, so that it can change them."""
        in_tiers = self.entries()
        if not (missing := [name for name in named_ids(arguments) if name not in in_tiers]):
            return
        from tierkeep.memory.recall import lookup

        for entry in lookup.evicted(self.memory, missing):
            name = entry.section.name
            draft = self.draft(tiers.tier_of(name) or tiers.LONG_TERM)
            if not (draft.document.section(name) or tiers.tier_of(name)):
                name = tiers.HISTORY
            draft.document = edits.add(draft.document, name, [(entry.text, entry.fields)])
            draft.written_ids.update({entry.id} - {*arguments.get("remove", [])})

    def archive_removed_note(self, note: Note) -> None:
        """Without this record, a copy of the note that was evicted here would still be recalled."""
        from tierkeep.memory.notes.note import as_document

        if self.caller.is_person or self.memory.list_folder(self.memory.path(file_names.ARCHIVE)):
            entries = as_document([note]).entries
            self.archived += [Archived(self._removal, "notes", entry) for entry in entries]

    def rewrite(self, remove: list[str], replace: list[EntryChange]) -> None:
        remove = list(dict.fromkeys(remove))
        found = self._find_entries([*remove, *[change["id"] for change in replace]])
        self.saved_ids += [change["id"] for change in replace]
        for name, draft in self.drafts.items():
            own = {entry.id: entry for owner, entry in found if owner is draft}
            removed = [own[entry_id] for entry_id in remove if entry_id in own]
            changes = (self._replacement(draft, own[c["id"]], c) for c in replace if c["id"] in own)
            replaced = [change for change in changes if change]
            draft.document = edits.rewrite(draft.document, removed, replaced)
            self.archived += [Archived(self._removal, name, entry) for entry in removed]
            self.archived += [Archived("replaced", name, entry) for entry, _, _ in replaced]

    def add(self, additions: list[EntryChange], **extra: str) -> list[str]:
        """Add entries and return their ids. Text that its section already has is not repeated."""
        ids: list[str] = []
        # Each edit parses the tier again, so additions are batched by section.
        batches: dict[tuple[TierDraft, str], dict[str, dict[str, str]]] = {}
        restated: dict[TierDraft, dict[Entry, EntryChange]] = {}
        for addition in additions:
            draft, name = self._find_section(addition.get("section", tiers.HISTORY))
            text, cites = entry_text.clean(addition["text"]), addition.get("cites", [])
            if note := self._repeated_note(name, text, addition):
                text, cites = note.text, metadata.cites_of(note.fields) + cites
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
                if "share" in addition:
                    change["share"] = addition["share"]
                if addition.get("avoid") or addition.get("instead"):
                    lesson = command_lessons.with_change({}, addition)
                    change["avoid"], change["instead"] = command_lessons.of(lesson)
                if expires:
                    change["expires"] = expires["expires"]
                self.notes.append(f"{name} already says that, in entry {existing.id}.")
                ids.append(existing.id)
                continue
            batch = batches.setdefault((draft, name), {})
            if text not in batch:
                run = {"run": self._run} if name == tiers.RECENT else {}
                fields = {"id": note.id if note else new_id(), **run, **extra}
                fields |= self._fast_ageing_field(name, text) | self._branch_field(name)
                if note:
                    fields |= {k: v for k, v in note.fields.items() if k in command_lessons.FIELDS}
                batch[text] = draft.register_entry(fields)
            if addition.get("avoid") or addition.get("instead"):
                batch[text] = command_lessons.with_change(batch[text], addition)
            self._set_sharing(batch[text], addition.get("share"))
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
        self.saved_ids += [entry_id for entry_id in ids if entry_id not in self._repeated_ids]
        return ids

    def _repeated_note(self, section: str, text: str, addition: EntryChange) -> Note | None:
        """An entry that repeats a team note takes its id, so the team's corrections reach it."""
        is_lasting = addition.get("share", True) and "expires" not in addition
        if not (self.memory.policy.local_memory and is_lasting):
            return None
        if section in tiers.PASSING_SECTIONS:
            return None
        note = self.queue.team.saying("" if section == tiers.FACTS else self.memory.agent, text)
        if not note or note.section != section or self.queue.item(note.key):
            return None
        if (entry := self.entries().get(note.id)) and entry.text != note.text:
            return None
        lesson = addition.get("avoid"), addition.get("instead", "")
        if not lesson[0] or lesson == command_lessons.of(note.fields):
            self._repeated_ids.add(note.id)
            self.notes.append(f"The team's note {note.id} says that already.")
        return note

    def _branch_field(self, section: str) -> dict[str, str]:
        branch = self.memory.is_local and section in _BRANCH_SECTIONS and self.memory.repo.branch()
        return {"branch": metadata.encode(branch)} if branch else {}

    def _set_sharing(self, fields: dict[str, str], share: bool | None) -> None:
        if share:
            fields.pop(metadata.PRIVATE, None)
        elif share is False:  # Tracked memory keeps this too, for a later migration.
            fields[metadata.PRIVATE] = ""

    def annotate(self, entry_id: str, *, share: bool) -> Entry:
        """Mark an entry as shared or as private, and change nothing else."""
        draft, entry = self._find_entries([entry_id])[0]
        fields = {"id": entry.id, **entry.fields}
        self._set_sharing(fields, share)
        if fields != entry.fields and (entry.fields or not share):
            draft.document = edits.annotate(draft.document, [(entry, fields)])
        return entry

    def confirm(self, ids: list[str]) -> None:
        """Mark entries as still true, by taking new checksums of the files that they cite."""
        found = self._find_entries(list(dict.fromkeys(ids)))
        for draft in self.drafts.values():
            own = [entry for owner, entry in found if owner is draft]
            draft.written_ids.update([entry.id for entry in own])
            new_fields = [(entry, self._confirmed(entry.fields)) for entry in own]
            new_fields = [(entry, fields) for entry, fields in new_fields if fields != entry.fields]
            draft.document = edits.annotate(draft.document, new_fields)

    def _confirmed(self, fields: dict[str, str]) -> dict[str, str]:
        """A Pending item that is confirmed gets a new period before it counts as abandoned."""
        raised = {"raised": clock.day(self.now)} if "raised" in fields else {}
        return self.cited_files.with_checksums({**fields, **raised})

    def move(self, moves: list[EntryChange]) -> None:
        """Move each entry to its new `section`, if its `text` is still what was approved."""
        for move in moves:
            entry = self._find_entries([move["id"]])[0][1]
            if entry.text != move["text"]:
                raise Refusal(f"Entry {entry.id} has been changed since, so it was not moved.")
            self.place(entry, entry.id, move["section"], entry_text.clean(entry.text), [])

    def place(
        self,
        entry: Entry | None,
        entry_id: str,
        section: str,
        text: str,
        cites: list[str],
        *,
        share: bool | None = None,
    ) -> None:
        """Write cleaned text to a section. If `entry` is given, it is moved or replaced."""
        draft, name = self._find_section(section)
        old = entry.fields if entry else {}
        fields = {"id": entry_id, **{k: v for k, v in old.items() if k not in _DROPPED_ON_MOVE}}
        if cites:
            fields.update(self.cited_files.cites_field(metadata.cites_of(old) + cites))
            fields = self.cited_files.with_checksums(fields)
        if "noted" not in fields and self._fast_ageing_field(name, text):
            fields["noted"] = old.get("at", "unknown")  # A move does not make a fact new.
        self._set_sharing(fields, share)
        self.saved_ids.append(entry_id)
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
        # The archive goes first, so that a crash loses no entry.
        by_suffix: dict[str, list[Archived]] = {"": []} if self.records else {}
        for archived in self.archived:
            by_suffix.setdefault(_FILE_SUFFIXES.get(archived.kind, ""), []).append(archived)
        archives = [
            records.append_to_archive(
                self.memory, self.caller, entries, self.now, () if suffix else self.records, suffix
            )
            for suffix, entries in by_suffix.items()
        ]
        return [*archives, *writes, *(self._queue.writes() if self._queue else ())]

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
        fields = command_lessons.with_change({**entry.fields, "id": entry.id}, change)
        self.notes += command_lessons.still_held(entry.id, fields, change)
        self._set_sharing(fields, change.get("share"))
        if text != entry.text:
            fields.pop("noted", None)
            fields.pop("branch", None)
            fields.update(self._branch_field(entry.section.name))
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
        for name in ("auto", "since", "times", "raised", "told"):
            fields.pop(name, None)
        return entry, text, draft.register_entry(fields)

    def _archive_evicted(self, draft: TierDraft, entries: list[Entry]) -> None:
        for entry in entries:
            kind = eviction.kind_of(entry)
            self.archived.append(Archived(kind, draft.document.tier.name, entry))
            if kind != eviction.EVICTED:
                self.notices.append(eviction.notice(kind, entry))

    def make_room(self, draft: TierDraft) -> None:
        self._archive_evicted(draft, draft.make_room())
        stored = draft.stored
        if draft.size > stored.limit:
            self.notes.append(f"{stored.path} is still over its limit of {stored.limit:,} bytes.")
