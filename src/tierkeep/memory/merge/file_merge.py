"""Merging two versions of a memory file: tiers by entry, logs by line and records whole."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection

from tierkeep.memory import conflicts, events, file_names, records, tiers
from tierkeep.memory.merge import list_merge, tier_merge
from tierkeep.policy import claimed_files
from tierkeep.workspace import text_files

CONFLICT = conflicts.OPENING


def _merge_pieces(base: list[str], ours: list[str], theirs: list[str]) -> list[str]:
    """Theirs, then what we added. What both sides added is one thing."""
    was, mine, other = (Counter(piece.strip() for piece in side) for side in (base, ours, theirs))
    removed, new = (was - mine) - (was - other), (mine - was) - (other - was)
    merged = []
    for piece in theirs:
        removed[piece.strip()] -= 1
        merged += [piece] * (removed[piece.strip()] < 0)
    for piece in ours:
        new[piece.strip()] -= 1
        merged += [piece] * (new[piece.strip()] >= 0)
    return merged


def _merge_log(*versions: str, by_record: bool = False) -> str:
    newline = text_files.newline_of(versions[-1])
    if not by_record:
        sides = (text.replace("\r\n", "\n").removesuffix("\n").split("\n") for text in versions)
        return "".join(line + newline for line in _merge_pieces(*sides) if line)
    cut = (
        t.replace("\r\n", "\n").replace(records.OPENING, "\0" + records.OPENING) for t in versions
    )
    pieces = _merge_pieces(*(text.split("\0") for text in cut))
    return ("\n\n".join(p.strip("\n") for p in pieces if p.strip()) + "\n").replace("\n", newline)


def tier_of(name: str) -> tiers.Tier | None:
    folder, _, file = name.lower().rpartition("/")
    if file == file_names.PROJECT.lower():
        return tiers.LONG_TERM
    found = next((tier for tier in tiers.TIERS.values() if tier.file == file), None)
    return None if folder.endswith("/archive") else found


def removed_entries(
    name: str, base: bytes | None, ours: bytes | None, past: Callable[[], list[str]]
) -> set[str]:
    """What to give `merge` as `gone`. Only a tier has any."""
    tier = tier_of(name)
    return tier_merge.taken_out(tier, base, ours, past) if tier else set()


def merge(
    name: str,
    base: bytes | None,
    ours: bytes | None,
    theirs: bytes | None,
    gone: Collection[str] = (),
    *,
    marking: bool = False,
) -> bytes | None:
    """None stands for no file. Entries in `gone` stay out, though `base` does not have them.

    Of an entry that both sides changed, both versions stay: between conflict markers if `marking`.
    """
    if ours == theirs or (theirs == base and not gone):
        return ours
    if ours == base and not gone:
        return theirs
    if ours is None or theirs is None:
        return theirs if ours is None else ours
    try:
        if tier := tier_of(name):
            text = tier_merge.merge(tier, (base, ours, theirs), gone, marking)
        elif (file := name.rpartition("/")[2]) in (claimed_files.TASKS, *claimed_files.TEAM_FILES):
            how = list_merge.tasks if file == claimed_files.TASKS else list_merge.lines
            text = how(*(text_files.decode(data or b"")[0] for data in (base, ours, theirs)))
        else:
            by_record = not name.lower().endswith(f"/{events.FILE}")
            text = _merge_log(*map(conflicts.unmarked, (base, ours, theirs)), by_record=by_record)
        encoding = text_files.decode(theirs)[1]
    except ValueError:  # a version is not text, and only a person can tell what it was meant to be
        versions = ((data or b"").decode("latin-1") for data in (base, ours, theirs))
        return _merge_log(*versions).encode("latin-1")
    return (
        encoding.encode(text)
        if encoding.round_trips(text)
        else text_files.repair_stray_bytes(text).encode()
    )
