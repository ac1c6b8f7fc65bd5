"""What an agent's tiers and archive hold, read from disk: for skipping, and as proof."""

from __future__ import annotations

from collections.abc import Iterator

from tierkeep.memory import file_names, records, tiers
from tierkeep.memory.document import Document
from tierkeep.memory.store import AgentMemory
from tierkeep.workspace import files, text_files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import one_line

ARCHIVE = file_names.ARCHIVE
IMPORTED = "imported"


def key(text: str) -> str:
    """Text apart from its wrapping and indentation, which a list item changes."""
    return " ".join(text_files.normalize_unicode(text).split())


def _archived(memory: AgentMemory, revive: bool) -> Iterator[str]:
    folder = memory.path(ARCHIVE)
    for name in files.list_dir(memory.resolve(folder)):
        if not name.endswith(".md"):
            continue
        try:
            found = records.parse(memory.read_file(f"{folder}/{name}") or b"")
        except ValueError as error:
            raise Refusal(f"{folder}/{one_line(name)} cannot be read: {error}.") from None
        for record in found:
            if record.facts.get("kind") == IMPORTED:
                yield record.body
            elif not (revive and record.facts.get("kind") == "removed"):
                yield from (e.text for e in Document(tiers.LONG_TERM, record.body).entries)


def read(memory: AgentMemory, *, revive: bool = False) -> dict[str, tuple[str, str]]:
    """The tier, or the archive, and the section in which each text stands.

    To `revive` is to pass over the archive's copies of entries that were removed or undone.
    """
    held = dict.fromkeys(map(key, _archived(memory, revive)), (ARCHIVE, ""))
    for tier in tiers.TIERS.values():
        for entry in memory.read(tier).document.entries:
            held[key(entry.text)] = (tier.name, entry.section.name)
    return held
