"""Working out what a save changes, without writing anything."""

from __future__ import annotations

from tierkeep.memory import citations, comments, edits, entry_text, eviction, records, tiers
from tierkeep.memory import expiry as ageing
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
    from typing import Any

    from tierkeep.memory.caller import Caller
    from tierkeep.memory.document import Entry
    from tierkeep.memory.store import AgentMemory

_NEAREST_FIRST = (tiers.WORKING, tiers.LONG_TERM, tiers.CORE)
# The fields that an entry leaves behind when it is promoted.
_OF_ITS_PLACE = ("id", "run", "auto", "expires", "since", "times")


class SavePlan:
    """A tier that cannot be read stands in the way only of a save that needs it."""

    def __init__(self, memory: AgentMemory, caller: Caller, now: float) -> None:
        self.memory = memory
        self.caller = caller
        self.now = now
        self.drafts: dict[str, TierDraft] = {}
        self.unreadable: dict[str, Refusal] = {}
        self.leaving: list[Archived] = []
        self.records: list[records.Record] = []  # for the archive, beside what is leaving
        self.notes: list[str] = []
        self.sources = citations.CitedFiles(memory.repo)
        self._run = comments.encode(caller.run) or new_id()  # outside a session, a save is a run
        for tier in tiers.TIERS.values():
            try:
                self.drafts[tier.name] = TierDraft(memory, tier, now)
            except Refusal as refusal:
                self.unreadable[tier.name] = refusal

    @property
    def evicted(self) -> list[Entry]:
        return [one.entry for one in self.leaving if one.kind == "evicted"]

    def draft(self, tier: tiers.Tier) -> TierDraft:
        if tier.name in self.unreadable:
            raise self.unreadable[tier.name]
        return self.drafts[tier.name]

    def rewrite(self, remove: list[str], replace: list[dict[str, Any]]) -> None:
        remove = list(dict.fromkeys(remove))
        found = self._entries([*remove, *[change["id"] for change in replace]])
        for name, draft in self.drafts.items():
            own = {entry.id: entry for holder, entry in found if holder is draft}
            removed = [own[entry_id] for entry_id in remove if entry_id in own]
            changes = (self._replacement(draft, own[c["id"]], c) for c in replace if c["id"] in own)
            replaced = [change for change in changes if change]
            draft.document = edits.rewrite(draft.document, removed, replaced)
            self.leaving += [Archived("removed", name, entry) for entry in removed]
            self.leaving += [Archived("replaced", name, entry) for entry, _, _ in replaced]

    def add(self, additions: list[dict[str, Any]], **extra: str) -> list[str]:
        """Returns the entries' ids. Text that its section already holds is not added again."""
        ids: list[str] = []
        # A tier is read anew after each edit, so each section is edited once.
        batches: dict[tuple[TierDraft, str], dict[str, dict[str, str]]] = {}
        restated: dict[TierDraft, dict[Entry, dict[str, Any]]] = {}
        for addition in additions:
            draft, name = self._section(addition["section"])
            text, cites = entry_text.clean(addition["text"]), addition.get("cites", [])
            section = draft.document.section(name)
            same = next((e for e in section.entries if e.text == text), None) if section else None
            expiry = self._expiry(draft, addition)
            if same:
                change = restated.setdefault(draft, {}).setdefault(same, {"cites": same.cites})
                change.update(expiry, text=same.text, cites=change["cites"] + cites)
                self.notes.append(f"{name} already says that, in entry {same.id}.")
                ids.append(same.id)
                continue
            batch = batches.setdefault((draft, name), {})
            if text not in batch:
                run = {"run": self._run} if name == tiers.RECENT else {}
                batch[text] = draft.dated(
                    {"id": new_id(), **run, **extra, **self._noted(name, text)}
                )
            batch[text].update(self.sources.field(comments.cites_of(batch[text]) + cites), **expiry)
            batch[text] = self.sources.summed(batch[text])
            ids.append(batch[text]["id"])
        for draft, again in restated.items():
            changes = (self._replacement(draft, entry, change) for entry, change in again.items())
            draft.document = edits.rewrite(draft.document, [], [c for c in changes if c])
        for (draft, name), batch in batches.items():
            draft.document = edits.add(draft.document, name, list(batch.items()))
        return ids

    def confirm(self, ids: list[str]) -> None:
        """Vouch for what entries cite, as it is now."""
        found = self._entries(list(dict.fromkeys(ids)))
        for draft in self.drafts.values():
            own = [entry for holder, entry in found if holder is draft]
            draft.fresh.update([entry.id for entry in own])
            noted = [(entry, self.sources.summed(entry.fields)) for entry in own]
            noted = [(entry, fields) for entry, fields in noted if fields != entry.fields]
            draft.document = edits.annotate(draft.document, noted)

    def move(self, moves: list[dict[str, str]]) -> None:
        """Each names an entry's `id`, its new `section`, and the `text` that was agreed to."""
        for move in moves:
            entry = self._entries([move["id"]])[0][1]
            if entry.text != move["text"]:
                raise Refusal(f"Entry {entry.id} has been changed since, so it was not moved.")
            self.place(entry, entry.id, move["section"], entry_text.clean(entry.text), [])

    def place(
        self, entry: Entry | None, entry_id: str, section: str, text: str, cites: list[str]
    ) -> None:
        """Put cleaned text in a section under an id, in the stead of `entry` wherever that is."""
        draft, name = self._section(section)
        old = entry.fields if entry else {}
        fields = {"id": entry_id, **{k: v for k, v in old.items() if k not in _OF_ITS_PLACE}}
        if cites:
            fields = self.sources.summed(
                {**fields, **self.sources.field(comments.cites_of(old) + cites)}
            )
        if "noted" not in fields and self._noted(name, text):  # a move does not make a fact new
            fields["noted"] = old.get("at", "unknown")
        if entry is None:
            draft.document = edits.add(draft.document, name, [(text, draft.dated(fields))])
            return
        holder = next(d for d in self.drafts.values() if entry in d.document.entries)
        if holder is draft and entry.section.name == name:
            if text != entry.text or cites:
                replaced = [(entry, text, draft.dated(fields))]
                draft.document = edits.rewrite(draft.document, [], replaced)
                self.leaving.append(Archived("replaced", draft.document.tier.name, entry))
            return
        holder.remove([entry])
        if text != entry.text:
            self.leaving.append(Archived("replaced", holder.document.tier.name, entry))
        draft.document = edits.add(draft.document, name, [(text, draft.dated(fields))])

    def drop_automatic(self) -> None:
        """Take out the hook's record of this run. A new one repeats it, so it is not archived."""
        draft = self.draft(tiers.WORKING)
        entries = draft.document.entries
        ours = [e for e in entries if "auto" in e.fields and e.fields.get("run") == self._run]
        draft.remove(ours[:1])

    def finish(self) -> list[FileWrite]:
        changes = [self._finish(draft) for draft in self.drafts.values() if draft.changed]
        if self.leaving or self.records:  # first, so that no crash leaves an entry in neither place
            archive = records.append(self.memory, self.caller, self.leaving, self.now, self.records)
            changes.insert(0, archive)
        return changes

    def _finish(self, draft: TierDraft) -> FileWrite:
        stored = draft.stored
        stored.check_writable()
        if draft.stamps:
            draft.document = edits.stamp(draft.document, clock.stamp(self.now))
        draft.check_whole()
        recent = draft.document.section(tiers.RECENT)
        if recent and any(entry.id in draft.fresh for entry in recent.entries):
            past = eviction.past_runs(draft.document, draft.fresh)
            draft.remove(past)
            self._note_evicted(draft, past)
        self.make_room(draft)
        if len(draft.document.lines) > MAX_TIER_LINES:
            raise Refusal(
                f"Nothing was saved: {stored.path} would have more than {MAX_TIER_LINES:,} lines. "
                "Save fewer lines, or `remove` some entries."
            )
        if not stored.keeps_encoding(draft.document.text):
            self.notes.append(f"{stored.path} is now in UTF-8, which can hold the new text.")
        return FileWrite(stored.path, stored.data, stored.encode(draft.document))

    def _entries(self, ids: list[str]) -> list[tuple[TierDraft, Entry]]:
        """Where a person has copied an entry to another tier with its id, working's is meant."""
        drafts = [self.drafts[t.name] for t in _NEAREST_FIRST[::-1] if t.name in self.drafts]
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

    def _section(self, given: str) -> tuple[TierDraft, str]:
        name = tiers.section_named(given)
        if name and (tier := tiers.tier_of(name)):
            return self.draft(tier), name
        for tier in _NEAREST_FIRST:
            draft = self.drafts.get(tier.name)
            if draft and (own := draft.document.section(given)) and not own.known:
                return draft, own.name
        listed = "; ".join(f"{t.name}: {', '.join(t.sections)}" for t in tiers.TIERS.values())
        raise Refusal(f"There is no section '{one_line(given, 60)}'. Use one of these. {listed}.")

    def _noted(self, section: str, text: str) -> dict[str, str]:
        if not self.memory.policy.fast_ageing:
            return {}
        from tierkeep.memory import fast_ageing

        return fast_ageing.noted(self.memory.policy, section, text, self.now)

    def _expiry(self, draft: TierDraft, addition: dict[str, Any]) -> dict[str, str]:
        if "expires" not in addition:
            return {}
        if draft.document.tier is tiers.CORE:
            raise Refusal("Nothing was saved: core does not expire. Put this in Active Rules.")
        return {"expires": ageing.expiry(addition["expires"], self.now)}

    def _replacement(
        self, draft: TierDraft, entry: Entry, change: dict[str, Any]
    ) -> tuple[Entry, str, dict[str, str]] | None:
        text = entry_text.clean(change["text"])
        fields = {**entry.fields, "id": entry.id}
        if text != entry.text:
            fields.pop("noted", None)
        fields.update(self._noted(entry.section.name, text))
        if change.get("cites", entry.cites) != entry.cites:
            fields.pop("cites", None)
            fields.update(self.sources.field(change["cites"]))
        fields = self.sources.summed(fields)
        if "expires" in change:
            fields["expires"] = change["expires"]
        elif ageing.has_expired(fields, self.now):
            del fields["expires"]  # it is being said anew
        if fields == {**entry.fields, "id": entry.id} and entry.text in (text, change["text"]):
            draft.fresh.add(entry.id)
            return None
        for name in ("auto", "since", "times"):
            fields.pop(name, None)
        return entry, text, draft.dated(fields)

    def _note_evicted(self, draft: TierDraft, entries: list[Entry]) -> None:
        self.leaving += [Archived("evicted", draft.document.tier.name, e) for e in entries]

    def make_room(self, draft: TierDraft) -> None:
        self._note_evicted(draft, draft.make_room())
        stored = draft.stored
        if draft.size > stored.limit:
            self.notes.append(f"{stored.path} is still over its limit of {stored.limit:,} bytes.")
