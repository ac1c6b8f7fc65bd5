"""One tier in the course of a save."""

from __future__ import annotations

from tierkeep.memory import edits, eviction
from tierkeep.memory.document import Document
from tierkeep.workspace import clock
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import one_line
from tierkeep.workspace.text_files import Encoding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.memory import tiers
    from tierkeep.memory.document import Entry
    from tierkeep.memory.store import AgentMemory, StoredTier


class TierDraft:
    """One tier as it was read, and as it would become."""

    def __init__(self, memory: AgentMemory, tier: tiers.Tier, now: float) -> None:
        self.stored: StoredTier = memory.read(tier)
        self.document = self.stored.document
        if not self.document.text.strip():
            self.document = Document(tier, memory.blank(tier, now))
        self.original = self.document
        self.fresh: set[str] = set()  # the entries that this save writes, which it never moves
        self.stamps = True  # upkeep alone does not, or stale memory would pass for fresh
        self._day = clock.day(now)
        self._place = eviction.last_place(self.document, self._day)

    @property
    def changed(self) -> bool:
        return self.document is not self.original

    @property
    def size(self) -> int:
        return len(self.stored.encode(self.document))

    def dated(self, fields: dict[str, str]) -> dict[str, str]:
        """`n` orders one day's entries, which their places in several sections cannot."""
        self._place += 1
        self.fresh.add(fields["id"])
        dated = {**fields, "at": self._day, "n": str(self._place)}
        if self._place == 1:
            del dated["n"]
        return {"id": dated["id"], "at": self._day, **dated}

    def remove(self, entries: list[Entry]) -> None:
        self.document = edits.rewrite(self.document, entries, [])

    def make_room(self) -> list[Entry]:
        """Evict until it fits its limit, and return what went. Raises Refusal if it cannot fit.

        One that was too long already may stay so, if it has not grown.
        """
        stored, full, gone = self.stored, self.document, []
        # Blank lines come and go with entries, so the file is measured again after each pass.
        while (excess := self.size - stored.limit) > 0 and (going := self.oldest(excess)):
            self.remove(going)
            gone += going
        if excess <= 0:
            return gone
        if stored.size <= stored.limit or _weight(full) > _weight(self.original):
            raise Refusal(self._no_room(excess))
        self.document = full  # no entry is moved where that cannot make it fit
        return []

    def _no_room(self, excess: int) -> str:
        document = self.document
        held = [
            e
            for e in document.entries
            if e.id not in self.fresh and eviction.is_pinned(document, e)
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
            f"Nothing was saved: {self.stored.path} would be {excess:,} bytes over its limit of "
            f"{self.stored.limit:,}, even with all that may be archived gone. {advice}."
        )

    def oldest(self, size: int) -> list[Entry]:
        """The oldest entries that may be moved, until they add up to so many bytes."""
        stored, lines = self.stored, self.document.lines
        encoding = stored.encoding if stored.keeps_encoding(self.document.text) else Encoding()
        found = []
        for entry in eviction.oldest_first(self.document, self.fresh):
            if size > 0:
                found.append(entry)
                size -= len(encoding.encode_fragment("".join(lines[entry.start : entry.end])))
        return found

    def check_whole(self) -> None:
        """New text can close what a person left open, and so hide all that lies between."""
        sections = {section.key for section in self.document.sections}
        lost = any(section.key not in sections for section in self.original.sections)
        if lost or not self.fresh <= {entry.id for entry in self.document.entries}:
            raise Refusal(
                f"Nothing was saved: {self.stored.path} seems to have a code fence or a comment "
                "that is not closed, and this text would close it. Save text without ``` and -->, "
                "or ask a person to mend the file."
            )


def _weight(document: Document) -> int:
    """How much a tier says. A save that lessens this succeeds even in a file over its limit."""
    return sum(len(entry.text.encode()) for entry in document.entries)
