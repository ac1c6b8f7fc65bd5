"""Working out what a save changes, without writing anything."""

from __future__ import annotations

import os

from tierkeep.memory import comments, editing, escaping, eviction, records, tiers
from tierkeep.memory.document import Document
from tierkeep.memory.records import Archived
from tierkeep.secrets.quoting import one_line
from tierkeep.workspace import clock
from tierkeep.workspace.digests import new_id
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import Change

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tierkeep.memory.caller import Caller
    from tierkeep.memory.document import Entry
    from tierkeep.memory.store import Memory, Stored


class Draft:
    """One tier as it was read, and as it would become."""

    def __init__(self, memory: Memory, tier: tiers.Tier, now: float) -> None:
        self.stored: Stored = memory.read(tier)
        self.document = self.stored.document
        if not self.document.text.strip():
            self.document = Document(tier, memory.blank(tier, now))
        self.original = self.document

    @property
    def changed(self) -> bool:
        return self.document is not self.original

    @property
    def size(self) -> int:
        return len(self.stored.encode(self.document))


class Plan:
    """A tier that cannot be read stands in the way only of a save that needs it."""

    def __init__(self, memory: Memory, caller: Caller, now: float) -> None:
        self.memory = memory
        self.caller = caller
        self.now = now
        self.drafts: dict[str, Draft] = {}
        self.unreadable: dict[str, Refusal] = {}
        self.leaving: list[Archived] = []
        self.notes: list[str] = []
        self._fresh: set[str] = set()
        for tier in tiers.TIERS.values():
            try:
                self.drafts[tier.name] = Draft(memory, tier, now)
            except Refusal as refusal:
                self.unreadable[tier.name] = refusal

    def draft(self, tier: tiers.Tier) -> Draft:
        if tier.name in self.unreadable:
            raise self.unreadable[tier.name]
        return self.drafts[tier.name]

    def rewrite(self, remove: list[str], replace: list[dict[str, Any]]) -> None:
        named = [*dict.fromkeys(remove), *[change["id"] for change in replace]]
        known = {e.id: e for draft in self.drafts.values() for e in draft.document.entries}
        for entry_id in named:
            if entry_id not in known:
                raise Refusal(
                    f"{self.memory.agent} has no entry '{one_line(entry_id, 40)}', so nothing was "
                    "saved. memory_load shows the ids. An agent changes only its own memory. "
                    + " ".join(map(str, self.unreadable.values()))
                )
            if named.count(entry_id) > 1:
                raise Refusal(f"Entry {entry_id} is named twice. Replace it once, or remove it.")
        for name, draft in self.drafts.items():
            own = draft.document.entries
            removed = [known[i] for i in dict.fromkeys(remove) if known[i] in own]
            replacements = (
                self._replacement(known[c["id"]], c) for c in replace if known[c["id"]] in own
            )
            replaced = [replacement for replacement in replacements if replacement]
            draft.document = editing.rewrite(draft.document, removed, replaced)
            self.leaving += [Archived("removed", name, entry) for entry in removed]
            self.leaving += [Archived("replaced", name, entry) for entry, _, _ in replaced]

    def add(self, section: str, text: str, cites: list[str], **extra: str) -> str:
        """Returns the entry's id. Text that its section already holds is not added again."""
        draft, name = self._section(section)
        text = escaping.clean(text)
        found = draft.document.section(name)
        same = next((e for e in found.entries if e.text == text), None) if found else None
        fields = {"id": new_id(), "at": clock.day(self.now)}
        if name == tiers.RECENT:
            fields["run"] = comments.encode(self.caller.run) or self._lone_run()
        if same is None:
            fields.update(self._cites(cites), **extra)
            draft.document = editing.add(draft.document, name, text, fields)
        elif replacement := self._replacement(same, {"text": text, "cites": same.cites + cites}):
            draft.document = editing.rewrite(draft.document, [], [replacement])
        else:
            self.notes.append(f"{name} already says that, in entry {same.id}.")
        entry_id = same.id if same else fields["id"]
        self._fresh.add(entry_id)
        return entry_id

    def drop(self, tier: tiers.Tier, entry: Entry) -> None:
        """Take out an entry whose content a new one repeats, so that it needs no archiving."""
        draft = self.draft(tier)
        draft.document = editing.rewrite(draft.document, [entry], [])

    def finish(self) -> list[Change]:
        changes = []
        for name, draft in self.drafts.items():
            if draft.changed:
                draft.stored.check_writable()
                draft.document = editing.stamp(draft.document, clock.stamp(self.now))
                if any(
                    e.id in self._fresh and e.section.name == tiers.RECENT
                    for e in draft.document.entries
                ):
                    self._evict(name, draft, eviction.past_runs(draft.document, self._fresh))
                self._make_room(name, draft)
                stored = draft.stored
                changes.append(Change(stored.path, stored.data, stored.encode(draft.document)))
                if not stored.encoding.holds(draft.document.text):
                    self.notes.append(
                        f"{stored.path} is now in UTF-8, which can hold the new text."
                    )
        if self.leaving:  # first, so that no crash can leave an entry in neither place
            changes.insert(0, records.append(self.memory, self.caller, self.leaving, self.now))
        return changes

    def _lone_run(self) -> str:
        """A save outside a session is a run of its own."""
        self.caller.run = new_id()
        return self.caller.run

    def _section(self, given: str) -> tuple[Draft, str]:
        name = tiers.section_named(given)
        if name and (tier := tiers.tier_of(name)):
            return self.draft(tier), name
        for tier in (tiers.WORKING, tiers.LONG_TERM, tiers.CORE):
            draft = self.drafts.get(tier.name)
            if draft and (own := draft.document.section(given)) and not own.known:
                return draft, own.name
        listed = "; ".join(f"{t.name}: {', '.join(t.sections)}" for t in tiers.TIERS.values())
        raise Refusal(f"There is no section '{one_line(given, 60)}'. Use one of these. {listed}.")

    def _cites(self, cites: list[str]) -> dict[str, str]:
        found = []
        for cite in cites:
            path = cite.strip().replace("\\", "/")
            inside = self.memory.repo.relative(path) if os.path.isabs(path) else path
            parts = [part for part in (inside or "").split("/") if part not in ("", ".")]
            if not parts or ".." in parts:
                raise Refusal(
                    f"'{one_line(cite, 80)}' is not a file of this repository. "
                    "Cite paths from its root, such as src/app.py or src/app.py:10-20."
                )
            found.append(comments.encode("/".join(parts)))
        return {"cites": ",".join(dict.fromkeys(found))} if found else {}

    def _replacement(
        self, entry: Entry, change: dict[str, Any]
    ) -> tuple[Entry, str, dict[str, str]] | None:
        text = escaping.clean(change["text"])
        cites = self._cites(change["cites"]) if "cites" in change else None
        self._fresh.add(entry.id)
        if text == entry.text and (
            cites is None or cites.get("cites") == entry.fields.get("cites")
        ):
            return None
        fields = {**entry.fields, "id": entry.id, "at": clock.day(self.now), **(cites or {})}
        fields.pop("auto", None)
        if cites == {}:
            fields.pop("cites", None)
        return entry, text, fields

    def _evict(self, name: str, draft: Draft, entries: list[Entry]) -> None:
        draft.document = editing.rewrite(draft.document, entries, [])
        self.leaving += [Archived("evicted", name, entry) for entry in entries]

    def _make_room(self, name: str, draft: Draft) -> None:
        stored, lines = draft.stored, draft.document.lines
        excess = draft.size - stored.limit
        if excess <= 0:
            return
        holds = stored.encoding.holds(draft.document.text)
        going = []
        for entry in eviction.oldest_first(draft.document, self._fresh):
            going.append(entry)
            text = "".join(lines[entry.start : entry.end])
            excess -= len(stored.encoding.bare(text) if holds else text.encode(errors="replace"))
            if excess <= 0:
                self._evict(name, draft, going)
                return
        if _weight(draft.document) > _weight(draft.original):
            raise Refusal(self._no_room(draft, excess))
        self.notes.append(f"{stored.path} is still over its limit of {stored.limit:,} bytes.")

    def _no_room(self, draft: Draft, excess: int) -> str:
        document = draft.document
        held = [
            e
            for e in document.entries
            if e.id not in self._fresh and eviction.is_pinned(document, e)
        ]
        largest = sorted(held, key=lambda entry: -len(entry.text))[:5]
        advice = "Save shorter text, or fewer entries at a time"
        if largest:
            listed = "; ".join(
                f"{e.id} in {e.section.name} ({len(e.text.encode())} bytes): {one_line(e.text, 50)}"
                for e in largest
            )
            advice += (
                ", or `remove` or `replace` some of the entries that are never moved to the "
                f"archive. The largest are {listed}"
            )
        return (
            f"Nothing was saved: {draft.stored.path} would be {excess:,} bytes over its limit of "
            f"{draft.stored.limit:,}, even with all that may be archived gone. {advice}."
        )


def _weight(document: Document) -> int:
    """How much a tier says. A save that lessens this succeeds even in a file over its limit."""
    return sum(len(entry.text.encode()) for entry in document.entries)
