"""Three-way merge of a tier, entry by entry."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

from tierkeep.memory import conflicts, metadata, tiers
from tierkeep.memory.document import Document, Entry
from tierkeep.workspace import clock, text_files
from tierkeep.workspace.digests import id_of

_STAMP = "stamp"
_TALLY = r"\s\(first seen [\d-]+, confirmed (\d{1,9}) times\)\Z"
_MAX_REWORDED = 50


class _Part(NamedTuple):
    """An entry, a section's heading, the time stamp, or another line that is not blank."""

    key: str
    section: str
    lines: tuple[str, ...]
    blanks_above: int
    opens_section: bool
    entry: Entry | None

    @property
    def fingerprint(self) -> str:
        where = self.section if self.entry else ""
        return id_of(self.key, where, *(line.rstrip() for line in self.lines))

    def is_among(self, fingerprints: Collection[str]) -> bool:
        stamped = (id_of(line.strip()) for line in self.lines if _id_in(line))
        return any(fingerprint in fingerprints for fingerprint in (self.fingerprint, *stamped))

    @property
    def time(self) -> float:
        found = clock.find_date(self.lines[0][:200])
        return found[0] if found else 0.0


def _id_in(line: str) -> str | None:
    return (metadata.split(line)[1] or {}).get("id")


def _parse(tier: tiers.Tier, data: bytes | None) -> dict[str, _Part]:
    document = Document(tier, conflicts.strip_markers(data))
    entries = {entry.start: entry for entry in document.entries}
    headings = {section.start: section for section in document.sections[1:]}
    found: dict[str, _Part] = {}
    seen: Counter[str] = Counter()
    at, blanks, section = 0, 0, ""
    while at < len(document.lines):
        entry, heading, line = entries.get(at), headings.get(at), document.lines[at].strip()
        if not line:
            at, blanks = at + 1, blanks + 1
            continue
        if heading:
            key, end = f"section {heading.key}", heading.end
        elif entry:
            key, end = f"entry {entry.id}", entry.end
        else:
            key, end = _STAMP if at == document.stamp_line else f"line {line}", at + 1
        seen[key] += 1
        if seen[key] > 1:
            key += f" {seen[key]}"
        section = key if heading else section
        lines = tuple(line.rstrip("\r\n") for line in document.lines[at:end])
        found[key] = _Part(key, section, lines, blanks, bool(heading), entry)
        at, blanks = end, 0
    return found


def _same(one: _Part | None, other: _Part | None) -> bool:
    return bool(one and other and one.fingerprint == other.fingerprint)


def _same_text(one: _Part | None, other: _Part | None) -> bool:
    """Whether an entry differs at most in its comment, or in how often it was confirmed."""
    if not (one and other and one.entry and other.entry):
        return _same(one, other)
    claims = {re.sub(_TALLY, "", entry.text) for entry in (one.entry, other.entry)}
    return len(claims) == 1 and one.section == other.section


def _confirmations(part: _Part) -> int:
    found = re.search(_TALLY, part.entry.text) if part.entry else None
    return int(found[1]) if found else 0


def _with_new_id(part: _Part, entry: Entry) -> _Part:
    """Give the entry a new id, which is the same each time this merge is made."""
    new = id_of(part.fingerprint)
    old_comment, new_comment = (metadata.write({**entry.fields, "id": i}) for i in (entry.id, new))
    lines = tuple(line.replace(old_comment, new_comment) for line in part.lines)
    return part._replace(key=f"entry {new}", lines=lines)


def _insert_index(
    part: _Part, merged: list[_Part], ours: dict[str, _Part], above: list[str]
) -> int:
    """Return the index below what the part followed on our side, and below their additions."""
    places = {
        p.key: n for n, p in enumerate(merged) if part.opens_section or p.section == part.section
    }
    at = next((places[key] + 1 for key in reversed(above) if key in places), 0)
    while at < len(merged):
        other = merged[at]
        if part.opens_section:
            passes = other.key not in ours or other.entry is not None
        else:
            passes = other.key not in ours and other.entry is not None
            passes = passes and not other.lines[0].startswith("#")
        if not passes:
            break
        at += 1
    return at


def _in_conflict(our: _Part, their: _Part) -> _Part:
    """Their side comes first: the merge driver passes the current branch as `theirs`."""
    lines = (conflicts.OPENING, *their.lines, conflicts.MIDDLE, *our.lines, conflicts.CLOSING)
    return their._replace(lines=lines)


def _match_reworded(base: dict[str, _Part], side: dict[str, _Part]) -> dict[str, _Part]:
    """Give each reworded hand-written entry its old key, since its id changed with its text."""
    old, new, keys = list(base), list(side), {}
    for opcode, a, b, c, d in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        left = [base[key] for key in old[a:b] if key not in side] if opcode == "replace" else []
        for part in [side[key] for key in new[c:d] if key not in base][:_MAX_REWORDED]:
            like = (was for was in left[:_MAX_REWORDED] if _is_rewording(was.entry, part.entry))
            if was := next(like, None):
                keys[part.key] = was.key
                left.remove(was)
    return {keys.get(key, key): part._replace(key=keys.get(key, key)) for key, part in side.items()}


def _is_rewording(was: Entry | None, now: Entry | None) -> bool:
    if not (was and now) or was.fields or now.fields:
        return False
    return SequenceMatcher(None, was.text.split()[:200], now.text.split()[:200]).ratio() >= 0.5


def _resolve_both_changed(base: _Part | None, our: _Part, their: _Part) -> _Part | None:
    """Pick the version to keep, or return None if each side reworded the entry differently."""
    if _same_text(our, their):
        return max(their, our, key=_confirmations)
    if _same_text(our, base):
        return their
    return our if _same_text(their, base) else None


def _resolve(
    base: dict[str, _Part],
    ours: dict[str, _Part],
    theirs: dict[str, _Part],
    removed: Collection[str],
    marking: bool,
) -> tuple[dict[str, _Part], dict[str, _Part]]:
    """Return the part to keep in each of their positions, and ours that need a new position."""
    kept, moved = {}, {}
    for key, their in theirs.items():
        was, our = base.get(key), ours.get(key)
        untouched = _same(their, was) or their.is_among(removed)
        if our is None:  # A change wins over a removal.
            reworded = not untouched and not _same_text(their, was)
            if reworded or their.opens_section or key == _STAMP:
                kept[key] = their
        elif key != _STAMP and (_same(our, their) or (_same(our, was) and not untouched)):
            kept[key] = their
        elif our.entry is None:
            kept[key] = max(our, their, key=lambda part: part.time)
        elif untouched and our.section == their.section:
            kept[key] = our
        elif untouched:
            moved[key] = our
        elif chosen := _resolve_both_changed(was, our, their):
            kept[key] = chosen
        elif marking:
            kept[key] = _in_conflict(our, their)
        else:
            kept[key], moved[key] = their, _with_new_id(our, our.entry)
    return kept, moved


def _combine(
    base: dict[str, _Part],
    ours: dict[str, _Part],
    theirs: dict[str, _Part],
    removed: Collection[str],
    marking: bool,
) -> list[_Part]:
    """Return their parts with our changes applied."""
    kept, added = _resolve(base, ours, theirs, removed, marking)
    for key, part in ours.items():
        if key not in theirs and not _same_text(part, base.get(key)):
            added[key] = part
    added |= {p.section: ours[p.section] for p in added.values() if p.section in ours}
    merged, order = list(kept.values()), list(ours)
    for number, key in enumerate(order):
        if key in added and added[key].key not in kept:
            above = order[: number + 1]
            merged.insert(_insert_index(added[key], merged, ours, above), added[key])
    filled = {part.section for part in merged if not part.opens_section}
    emptied = base.keys() - ours.keys() - filled
    return [part for part in merged if not (part.opens_section and part.key in emptied)]


def _sort_recent_actions(merged: list[_Part]) -> None:
    """Sort both sides' Recent Actions by time, since eviction goes by their order."""
    recent = f"section {tiers.key(tiers.RECENT)}"
    places = [n for n, p in enumerate(merged) if p.section == recent and p.entry and p.entry.fields]
    if all(merged[n].time for n in places):
        ordered = sorted((merged[n] for n in places), key=lambda part: -part.time)
        for number, part in zip(places, ordered, strict=True):
            merged[number] = part


def _render(merged: list[_Part], *sides: dict[str, _Part]) -> list[str]:
    gaps = {
        (above, below): side[below].blanks_above
        for side in sides
        for above, below in pairwise(side)
    }
    lines = list(merged[0].lines) if merged else []
    for above, below in pairwise(merged):
        in_list = all(part.entry and part.entry.kind == "item" for part in (above, below))
        lines += [""] * gaps.get((above.key, below.key), 0 if in_list else 1) + list(below.lines)
    return lines


def merge(
    tier: tiers.Tier,
    versions: tuple[bytes | None, bytes, bytes],
    removed: Collection[str],
    marking: bool,
) -> str:
    base, our_parts, their_parts = (_parse(tier, version) for version in versions)
    if marking:
        our_parts, their_parts = (
            _match_reworded(base, our_parts),
            _match_reworded(base, their_parts),
        )
    merged = _combine(base, our_parts, their_parts, removed, marking)
    _sort_recent_actions(merged)
    newline = text_files.newline_of(conflicts.strip_markers(versions[2]))
    return "".join(line + newline for line in _render(merged, our_parts, their_parts))


def removed_fingerprints(
    tier: tiers.Tier, base: bytes | None, ours: bytes | None, past: Callable[[], list[str]]
) -> set[str]:
    """Return fingerprints of every version of the entries we removed or replaced since `base`.

    `past` returns all the lines that the file has ever had, and is called only if they are needed.
    """
    try:
        was, now = _parse(tier, base), _parse(tier, ours)
    except ValueError:
        return set()
    left = [part for key, part in was.items() if part.entry and not _same(part, now.get(key))]
    ids = {part.entry.id for part in left if part.entry and part.entry.fields}
    earlier = [line for line in past() if _id_in(line) in ids] if ids else []
    # A line that `base` still has may be part of an entry which the other side changed elsewhere.
    current = {line.strip() for part in left for line in part.lines}
    lines = {line.strip() for line in earlier} - current
    return {part.fingerprint for part in left} | set(map(id_of, lines))
