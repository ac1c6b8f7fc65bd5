"""Decides which tier and section each imported item goes to, without writing anything."""

from __future__ import annotations

from collections.abc import Container, Iterator
from dataclasses import dataclass

from tierkeep.memory import edits, entry_text, file_names, records, tiers
from tierkeep.memory.citations import CitedFiles
from tierkeep.memory.document import Document
from tierkeep.memory.draft import TierDraft
from tierkeep.memory.importer import classifier, wording
from tierkeep.memory.importer.items import ImportItem
from tierkeep.memory.importer.source import HISTORY, Source
from tierkeep.memory.store import MAX_TIER_LINES, AgentMemory
from tierkeep.workspace import clock, text_files
from tierkeep.workspace.digests import new_id
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import FileWrite
from tierkeep.workspace.text import credentials, hidden_characters, prompt_injection
from tierkeep.workspace.text.sanitizer import one_line

# Core and working are left some room, since a full one would refuse the agent's next save.
_MAX_FILL = {tiers.CORE.name: 0.85, tiers.WORKING.name: 0.85, tiers.LONG_TERM.name: 1.0}
# Rules that core has no room for may take this much of working, which a session loads too.
_MAX_SPILL = 0.5
# Items of these sections are the first to get room in their tier.
_PRIORITY_SECTIONS = (classifier.RULES, "Identity", "Mission", tiers.RULES, tiers.PENDING)
ARCHIVE = file_names.ARCHIVE
IMPORTED = "imported"
NO_ROOM = "it does not fit"


def comparison_key(text: str) -> str:
    """Normalize wrapping and indentation, which change when text becomes a list item."""
    return " ".join(text_files.normalize_unicode(text).split())


def _archived_texts(memory: AgentMemory, revive: bool) -> Iterator[str]:
    folder = memory.path(ARCHIVE)
    for name in memory.list_folder(folder):
        if not name.endswith(".md"):
            continue
        try:
            found = records.parse(memory.read_file(f"{folder}/{name}") or b"")
        except ValueError as error:
            raise Refusal(f"{folder}/{one_line(name)} cannot be read: {error}.") from None
        for record in found:
            if "keys" in record.facts and not revive:
                yield from record.facts["keys"].split("\n")
            if record.facts.get("kind") == IMPORTED:
                yield from [] if revive else [record.body]
            elif not (revive and record.facts.get("kind") == "removed"):
                yield from (e.text for e in Document(tiers.LONG_TERM, record.body).entries)


def existing_texts(memory: AgentMemory, *, revive: bool = False) -> dict[str, tuple[str, str]]:
    """Map each text that the agent already has to its tier (or the archive) and section.

    With `revive`, the archive's copies of what was removed, undone or did not fit do not count.
    """
    existing = dict.fromkeys(map(comparison_key, _archived_texts(memory, revive)), (ARCHIVE, ""))
    for tier in tiers.TIERS.values():
        for entry in memory.read(tier).document.entries:
            existing[comparison_key(entry.text)] = (tier.name, entry.section.name)
    return existing


@dataclass
class Placement:
    """`to` is a tier or the archive. If the item is `already` there, nothing is written."""

    place: str
    text: str
    section: str
    to: str
    day: str = ""
    already: bool = False
    why: str = ""
    redacted: str = ""
    revealed: bool = False
    cites: tuple[str, ...] = ()
    key: str = ""


def look_up(placement: Placement, existing: dict[str, tuple[str, str]]) -> tuple[str, str] | None:
    """Return where the agent has this item: by its key if it has one, else by its whole text."""
    if not placement.key:
        return existing.get(comparison_key(placement.text))
    places = [place for text, place in existing.items() if placement.key in text]
    return min(places, key=lambda place: place[0] == ARCHIVE, default=None)


def _round_trips(text: str) -> bool:
    lines = entry_text.item_lines(text, "-", {"id": "0"})
    entries = Document(tiers.LONG_TERM, "\n".join(lines)).entries
    return [comparison_key(entry.text) for entry in entries] == [comparison_key(text)]


def _placement(item: ImportItem, source: Source, now: float) -> Placement:
    raw = classifier.text_with_headings(item).replace("\r\n", "\n").replace("\r", "\n")
    secret = credentials.find(raw)
    text = entry_text.clean(hidden_characters.reveal(credentials.redact(raw)))
    section = classifier.section_of(item, source.stem)
    tier = tiers.tier_of(section) or tiers.LONG_TERM
    placement = Placement(one_line(item.place, 120), credentials.redact(text), section, tier.name)
    placement.redacted = secret[0] if secret else item.redacted
    placement.cites, placement.key = item.cites, comparison_key(item.key)
    placement.revealed = bool(hidden_characters.find(raw))
    if item.written is not None and 0 < item.written <= now:
        placement.day = clock.day(item.written)
    if item.archive_only:
        placement.to, placement.section, placement.why = ARCHIVE, "", "it is not memory itself"
    elif injection := prompt_injection.find(raw):
        placement.to, placement.why = ARCHIVE, f"it holds {injection[0]}"
    return placement


def is_imported(source: Source, existing: Container[str]) -> bool:
    """Most of its items are enough, since the source or the memory may have been edited since."""
    texts = [_placement(item, source, 0).text for item in source.items if not item.archive_only]
    return 2 * sum(comparison_key(text) in existing for text in texts) >= len(texts)


def _spill(placements: list[Placement], working: TierDraft) -> list[Placement]:
    """Redirect to working's Active Rules some of the rules and preferences that core refused."""
    room, spilled = working.stored.limit * _MAX_SPILL - working.size, []
    for placement in sorted(placements, key=lambda p: p.section != classifier.RULES):
        is_standing = placement.section in (classifier.RULES, classifier.HEURISTICS) or (
            placement.section == classifier.CONTEXT and wording.is_preference(placement.text)
        )
        lines = entry_text.item_lines(placement.text, "-", {"id": new_id(), "at": "YYYY-MM-DD"})
        cost = len("\n".join(lines).encode())
        if placement.to == ARCHIVE and is_standing and cost <= room:
            room -= cost
            placement.to, placement.section = tiers.WORKING.name, tiers.RULES
            spilled.append(placement)
    return spilled


def _document_with(
    draft: TierDraft, chosen: list[tuple[Placement, dict[str, str]]], now: float
) -> Document:
    document = draft.original
    for name in dict.fromkeys(placement.section for placement, _ in chosen):
        own = [(placement, fields) for placement, fields in chosen if placement.section == name]
        if name == tiers.RECENT:  # `edits.add` wants oldest first, unlike most sources.
            own.reverse()
            own.sort(key=lambda pair: pair[0].day)
        document = edits.add(document, name, [(p.text, fields) for p, fields in own])
    return edits.set_last_updated(document, clock.stamp(now))


def _fill(
    draft: TierDraft, candidates: list[Placement], cited: CitedFiles, now: float, *, in_order: bool
) -> FileWrite | None:
    """Add the items that fit, in order or newest first. No existing entry is evicted for them."""
    stored = draft.stored
    stored.check_writable()
    budget = int(stored.limit * _MAX_FILL[draft.document.tier.name])
    room, width = budget - draft.size, len(stored.encoding.encode_fragment("a"))
    today = clock.day(now)
    ranked = sorted(
        candidates, key=lambda p: (p.section in _PRIORITY_SECTIONS, p.day or today), reverse=True
    )
    accepted: dict[int, dict[str, str]] = {}
    for placement in candidates if in_order else ranked:
        if len(placement.text) >= room:
            continue
        fields = {"id": new_id(), "at": placement.day or today}
        fields = cited.with_checksums(fields | cited.cites_field(list(placement.cites)))
        lines = entry_text.item_lines(placement.text, "-", fields)
        cost = width * len(draft.document.newline.join([*lines, ""]).encode())
        if cost <= room and _round_trips(placement.text):
            accepted[id(placement)] = fields
            room -= cost
    # Headings and blank lines take room too, so the whole file is measured before it is accepted.
    while accepted:
        draft.document = _document_with(
            draft, [(p, accepted[id(p)]) for p in candidates if id(p) in accepted], now
        )
        if draft.size <= budget and len(draft.document.lines) <= MAX_TIER_LINES:
            break
        for _ in range(1 + len(accepted) // 100):
            accepted.popitem()
    for placement in candidates:
        if id(placement) not in accepted:
            placement.why, placement.to = f"{NO_ROOM} in {placement.to}", ARCHIVE
    if not accepted:
        return None
    draft.written_ids.update(fields["id"] for fields in accepted.values())
    draft.check_nothing_hidden()
    return FileWrite(stored.path, stored.data, stored.encode(draft.document))


def plan(
    memory: AgentMemory, source: Source, now: float, *, revive: bool
) -> tuple[list[Placement], list[FileWrite]]:
    """Return every item's placement, in the source's order, and the writes to the tiers."""
    existing = existing_texts(memory, revive=revive)
    placements = [_placement(item, source, now) for item in source.items]
    firsts: dict[str, Placement] = {}
    for placement in placements:
        key = comparison_key(placement.text)
        is_known = look_up(placement, existing) is not None
        placement.already = is_known or firsts.setdefault(key, placement) is not placement
    writes, cited, in_order = [], CitedFiles(memory.repo), source.kind == HISTORY
    for_core = [p for p in firsts.values() if p.to == tiers.CORE.name]
    for tier in tiers.TIERS.values():
        candidates = [p for p in firsts.values() if p.to == tier.name]
        if tier is tiers.WORKING and any(p.to == ARCHIVE for p in for_core):
            candidates += _spill(for_core, TierDraft(memory, tier, now))
        if candidates and (
            write := _fill(TierDraft(memory, tier, now), candidates, cited, now, in_order=in_order)
        ):
            writes.append(write)
    if revive:  # What still has no room is not archived a second time.
        archived = existing_texts(memory)
        for key, placement in firsts.items():
            placement.already = placement.to == ARCHIVE and key in archived
    for placement in placements:
        if placement.already:
            key, placement.why = comparison_key(placement.text), ""
            placement.to, placement.section = look_up(placement, existing) or (
                firsts[key].to,
                firsts[key].section,
            )
    return placements, writes
