"""Working out where each item goes, without writing anything."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from tierkeep.memory import edits, entry_text, file_names, records, tiers
from tierkeep.memory.document import Document
from tierkeep.memory.draft import TierDraft
from tierkeep.memory.importer import classifier
from tierkeep.memory.importer.items import ImportItem
from tierkeep.memory.importer.source import Source
from tierkeep.memory.store import MAX_TIER_LINES, AgentMemory
from tierkeep.workspace import clock, files, text_files
from tierkeep.workspace.digests import new_id
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import FileWrite
from tierkeep.workspace.text import credentials, hidden_characters, prompt_injection
from tierkeep.workspace.text.sanitizer import one_line

# Much of core and working is never archived, so a full one would refuse the agent's next save.
FILL = {tiers.CORE.name: 0.85, tiers.WORKING.name: 0.85, tiers.LONG_TERM.name: 1.0}
# What is given room first, in its tier.
_FIRST = ("Key Rules", "Identity", "Mission", tiers.RULES, tiers.PENDING)
ARCHIVE = file_names.ARCHIVE
IMPORTED = "imported"


def comparison_key(text: str) -> str:
    """Text apart from its wrapping and indentation, which a list item changes."""
    return " ".join(text_files.normalize_unicode(text).split())


def _archived_texts(memory: AgentMemory, revive: bool) -> Iterator[str]:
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


def existing_texts(memory: AgentMemory, *, revive: bool = False) -> dict[str, tuple[str, str]]:
    """The tier, or the archive, and the section in which each text stands.

    To `revive` is to pass over the archive's copies of entries that were removed or undone.
    """
    held = dict.fromkeys(map(comparison_key, _archived_texts(memory, revive)), (ARCHIVE, ""))
    for tier in tiers.TIERS.values():
        for entry in memory.read(tier).document.entries:
            held[comparison_key(entry.text)] = (tier.name, entry.section.name)
    return held


@dataclass
class Placement:
    """`to` is a tier or the archive. Where the item is `already` there, nothing is written."""

    place: str
    text: str
    section: str
    to: str
    day: str = ""
    already: bool = False
    why: str = ""
    redacted: str = ""
    revealed: bool = False


def _reads_back(text: str) -> bool:
    lines = entry_text.item(text, "-", {"id": "0"})
    entries = Document(tiers.LONG_TERM, "\n".join(lines)).entries
    return [comparison_key(entry.text) for entry in entries] == [comparison_key(text)]


def _placement(item: ImportItem, source: Source, now: float) -> Placement:
    raw = classifier.wording(item).replace("\r\n", "\n").replace("\r", "\n")
    secret = credentials.find(raw)
    text = entry_text.clean(hidden_characters.reveal(credentials.redact(raw)))
    section = classifier.section_of(item, source.stem)
    tier = tiers.tier_of(section) or tiers.LONG_TERM
    placement = Placement(one_line(item.place, 120), credentials.redact(text), section, tier.name)
    placement.redacted, placement.revealed = (
        secret[0] if secret else "",
        bool(hidden_characters.find(raw)),
    )
    if item.written is not None and 0 < item.written <= now:
        placement.day = clock.day(item.written)
    if item.aside:
        placement.to, placement.section, placement.why = ARCHIVE, "", "it is not memory itself"
    elif attempt := prompt_injection.find(raw):
        placement.to, placement.why = ARCHIVE, f"it holds {attempt[0]}"
    return placement


def _with(draft: TierDraft, chosen: list[tuple[Placement, dict[str, str]]], now: float) -> Document:
    document = draft.original
    for name in dict.fromkeys(placement.section for placement, _ in chosen):
        own = [(placement, fields) for placement, fields in chosen if placement.section == name]
        if name == tiers.RECENT:  # which is given oldest first, and is mostly written newest first
            own.reverse()
            own.sort(key=lambda pair: pair[0].day)
        document = edits.add(document, name, [(p.text, fields) for p, fields in own])
    return edits.stamp(document, clock.stamp(now))


def _fill(draft: TierDraft, wanting: list[Placement], now: float) -> FileWrite | None:
    """Add what fits, newest first. What the tier holds already is never moved to make room."""
    stored = draft.stored
    stored.check_writable()
    budget = int(stored.limit * FILL[draft.document.tier.name])
    room, width = budget - draft.size, len(stored.encoding.encode_fragment("a"))
    today = clock.day(now)
    ranked = sorted(wanting, key=lambda p: (p.section in _FIRST, p.day or today), reverse=True)
    taken: dict[int, dict[str, str]] = {}
    for placement in ranked:
        if len(placement.text) >= room:
            continue
        fields = {"id": new_id(), "at": placement.day or today}
        lines = entry_text.item(placement.text, "-", fields)
        cost = width * len(draft.document.newline.join([*lines, ""]).encode())
        if cost <= room and _reads_back(placement.text):
            taken[id(placement)] = fields
            room -= cost
    # Headings and blank lines take room too, so the whole file has the last word.
    while taken:
        draft.document = _with(draft, [(p, taken[id(p)]) for p in wanting if id(p) in taken], now)
        if draft.size <= budget and len(draft.document.lines) <= MAX_TIER_LINES:
            break
        for _ in range(1 + len(taken) // 100):
            taken.popitem()
    for placement in wanting:
        if id(placement) not in taken:
            placement.why, placement.to = f"it does not fit in {placement.to}", ARCHIVE
    if not taken:
        return None
    draft.fresh.update(fields["id"] for fields in taken.values())
    draft.check_whole()
    return FileWrite(stored.path, stored.data, stored.encode(draft.document))


def plan(
    memory: AgentMemory, source: Source, now: float, *, revive: bool
) -> tuple[list[Placement], list[FileWrite]]:
    """Every item's placement, in the source's order, and the changes to the tiers."""
    held = existing_texts(memory, revive=revive)
    placements = [_placement(item, source, now) for item in source.items]
    firsts: dict[str, Placement] = {}
    for placement in placements:
        key = comparison_key(placement.text)
        placement.already = key in held or firsts.setdefault(key, placement) is not placement
    changes = []
    for tier in tiers.TIERS.values():
        wanting = [p for p in firsts.values() if p.to == tier.name]
        if wanting and (change := _fill(TierDraft(memory, tier, now), wanting, now)):
            changes.append(change)
    for placement in placements:
        if placement.already:
            key, placement.why = comparison_key(placement.text), ""
            placement.to, placement.section = held.get(key) or (firsts[key].to, firsts[key].section)
    return placements, changes
