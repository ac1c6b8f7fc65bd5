"""Fits a hook's messages into a host's limit, by leaving out the memory that matters least."""

from __future__ import annotations

from tierkeep.memory import tiers
from tierkeep.memory.model_view import FRAME_OPENING

_LAST_RUNS, _OTHER = "last runs", "other entries"
# The first to be left out come first. Whatever is not named here comes where `_OTHER` is.
_LEAST_IMPORTANT_FIRST = (
    tiers.RECENT, _LAST_RUNS, tiers.STATE, _OTHER, tiers.PENDING, "Key Context", tiers.FACTS,
    tiers.OWN, "Core Heuristics", "Identity", "Mission", tiers.DO_NOT_OWN, tiers.RULES, "Key Rules",
)  # fmt: skip
# This much is kept for the line that says what was left out.
_REMARK_BYTES = 400
_CUT = "\n[Cut here, at this host's limit.]"


def _size(messages: list[str]) -> int:
    return len("\n\n".join(messages).encode(errors="replace"))


def _entries(lines: list[str]) -> list[tuple[str, range]]:
    """Each entry's section and lines. The frame's opening paragraph and the headers are none."""
    found: list[tuple[str, range]] = []
    section = ""
    for number, line in enumerate(lines[:-1]):
        if line.startswith("#"):
            name = line.lstrip("# ")
            section = tiers.section_named(name) or (name if name == tiers.FACTS else _OTHER)
        elif line.startswith("[") and line.endswith("]"):
            section = _LAST_RUNS if line.startswith(f"[{_LAST_RUNS}") else ""
        elif found and found[-1][1].stop == number and line[:1] in " \t" and line.strip():
            found[-1] = (found[-1][0], range(found[-1][1].start, number + 1))
        elif section and line.strip():
            found.append((section, range(number, number + 1)))
    return found


def _rank(entry: tuple[str, range]) -> tuple[int, int]:
    """Within a section, the older entries go first. Two sections have their newest on top."""
    section = entry[0] if entry[0] in _LEAST_IMPORTANT_FIRST else _OTHER
    order = -1 if section in (tiers.RECENT, _LAST_RUNS) else 1
    return _LEAST_IMPORTANT_FIRST.index(section), order * entry[1].start


def _shorten_memory(text: str, excess: int) -> str:
    lines = text.split("\n")
    dropped: set[int] = set()
    counts: dict[str, int] = {}
    for section, numbers in sorted(_entries(lines), key=_rank):
        if excess <= -_REMARK_BYTES:
            break
        dropped.update(numbers)
        excess -= sum([len(lines[number].encode(errors="replace")) + 1 for number in numbers])
        counts[section] = counts.get(section, 0) + 1
    if not counts:
        return text
    listed = ", ".join([f"{count} of {section}" for section, count in counts.items()])
    remark = f"[Left out, since this host has no room for it all: {listed}. memory_load has them.]"
    kept = [line for number, line in enumerate(lines) if number not in dropped]
    return "\n".join([*kept[:-1], remark, kept[-1]])


def fit(messages: list[str], limit: int) -> list[str]:
    """Returns the same list if it fits."""
    if _size(messages) <= limit:
        return messages
    messages = [*messages]
    longest_first = sorted(range(len(messages)), key=lambda at: -len(messages[at]))
    for at in longest_first:
        if messages[at].startswith(FRAME_OPENING) and _size(messages) > limit:
            messages[at] = _shorten_memory(messages[at], _size(messages) - limit)
    if _size(messages) <= limit:
        return messages
    whole = "\n\n".join(messages).encode(errors="replace")
    return [whole[: limit - len(_CUT)].decode(errors="ignore") + _CUT]
