"""A tier that is being edited during a save, and eviction to keep it within its size limit."""

from __future__ import annotations

from tierkeep.memory import edits, eviction, tiers, usage
from tierkeep.memory.document import Document, Entry
from tierkeep.memory.store import AgentMemory, StoredTier
from tierkeep.workspace import clock
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import one_line
from tierkeep.workspace.text_files import Encoding


class TierDraft:
    """`original` is the tier as it was read, and `document` is the tier with the edits so far."""

    def __init__(self, memory: AgentMemory, tier: tiers.Tier, now: float) -> None:
        self.stored: StoredTier = memory.read(tier)
        self.document = self.stored.document
        if not self.document.text.strip():
            self.document = Document(tier, memory.blank(tier, now))
        self.original = self.document
        self.written_ids: set[str] = set()  # The ids of this save's entries, which it never evicts.
        self.updates_timestamp = True  # Pruning alone must not make an old tier look recent.
        self.may_overflow = False  # Whether it stays over its limit, if eviction is not enough.
        self._repo = memory.repo
        self._day = clock.day(now)
        self._sequence = eviction.last_number(self.document, self._day)

    @property
    def changed(self) -> bool:
        return self.document is not self.original

    @property
    def size(self) -> int:
        return len(self.stored.encode(self.document))

    def register_entry(self, fields: dict[str, str]) -> dict[str, str]:
        """Add today's date, and the number `n` that orders one day's entries across sections."""
        self._sequence += 1
        self.written_ids.add(fields["id"])
        dated = {**fields, "at": self._day, "n": str(self._sequence)}
        if self._sequence == 1:
            del dated["n"]
        return {"id": dated["id"], "at": self._day, **dated}

    def remove(self, entries: list[Entry]) -> None:
        self.document = edits.rewrite(self.document, entries, [])

    def make_room(self) -> list[Entry]:
        """Evict entries until the tier fits, and return them. Raises Refusal if it cannot fit.

        A tier that was already over its limit may stay over it, as long as it has not grown.
        """
        stored, before_eviction, evicted = self.stored, self.document, []
        # Blank lines come and go with entries, so the file is measured again after each pass.
        while (excess := self.size - stored.limit) > 0 and (oldest := self.oldest(excess)):
            self.remove(oldest)
            evicted += oldest
        if excess <= 0 or self.may_overflow:
            return evicted
        if stored.size <= stored.limit or _text_size(before_eviction) > _text_size(self.original):
            raise Refusal(self._no_room_message(excess))
        self.document = before_eviction  # Eviction cannot make it fit, so nothing is evicted.
        return []

    def _no_room_message(self, excess: int) -> str:
        document = self.document
        older = [entry for entry in document.entries if entry.id not in self.written_ids]
        pinned = [entry for entry in older if eviction.is_pinned(document, entry)]
        largest = sorted(pinned, key=lambda entry: -len(entry.text))[:5]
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
            f"Nothing was saved: {self.stored.path} would be {excess:,} bytes over its limit of "
            f"{self.stored.limit:,}, even with all that may be archived gone. {advice}."
        )

    def oldest(self, size: int) -> list[Entry]:
        """Return the first entries to evict, that together take at least `size` bytes."""
        stored, lines = self.stored, self.document.lines
        encoding = stored.encoding if stored.keeps_encoding(self.document.text) else Encoding()
        entries = []
        used = usage.last_used(self._repo)
        for entry in eviction.order(self.document, self.written_ids, used, stored.limit):
            if size > 0:
                entries.append(entry)
                size -= len(encoding.encode_fragment("".join(lines[entry.start : entry.end])))
        return entries

    def check_nothing_hidden(self) -> None:
        """Refuse text that closes a fence or comment left open, and so hides what is between."""
        sections = {section.key for section in self.document.sections}
        lost = any(section.key not in sections for section in self.original.sections)
        if lost or not self.written_ids <= {entry.id for entry in self.document.entries}:
            raise Refusal(
                f"Nothing was saved: {self.stored.path} seems to have a code fence or a comment "
                "that is not closed, and this text would close it. Save text without ``` and -->, "
                "or ask a person to fix the file."
            )


def _text_size(document: Document) -> int:
    """Count the bytes of entry text. A save that lowers this works even in an oversized file."""
    return sum(len(entry.text.encode()) for entry in document.entries)
