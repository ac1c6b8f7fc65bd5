"""Chooses the section for an imported item from the headings above it."""

from __future__ import annotations

import functools
import re

from tierkeep.memory import tiers
from tierkeep.memory.importer.items import ImportItem

HISTORY = "History & Learnings"
CONTEXT = "Key Context"
# The first row that has a word of the heading wins, so "Lessons from past tasks" is history.
_KEYWORDS = {
    "Decisions Made": "decision decided adr choice",
    "Ideas & Improvements": "idea improvement suggestion wishlist someday",
    "Recurring Patterns": "pattern recurring habit",
    HISTORY: "lesson learned learnt learning history log changelog journal milestone gotcha "
    "pitfall mistake insight done completed past old archive event episodic",
    tiers.PENDING: "todo task pending deferred backlog next blocked blocker waiting question "
    "followup reminder",
    tiers.RULES: "temporary",
    "Current State": "current status state progress active now focus working",
    "Key Rules": "rule constraint boundary policy never always instruction safety",
    "Core Heuristics": "heuristic principle guideline convention value truth style tone voice vibe",
    "Mission": "mission purpose goal objective",
    tiers.OWN: "responsibility",
    "Identity": "identity role persona personality soul who",
    CONTEXT: "context preference profile user stack environment background core",
}
_SECTIONS = {section: frozenset(words.split()) for section, words in _KEYWORDS.items()}
# These words add nothing to the name of the section.
_FILLER_WORDS = (
    "key my i am you are the of open step made note item memory fact general important long"
)
_FILLER_WORDS += " term list main data entry record other misc"
# These words classify an item, but are also part of its meaning: "Never: push to main".
_MEANINGFUL = {"never", "always", "user", "done", "completed", "blocked", "waiting", "old", "past"}
_MEANINGFUL |= {"mistake", "pitfall", "question"}
_LABELS = frozenset(_FILLER_WORDS.split()).union(*_SECTIONS.values()) - _MEANINGFUL
# If no heading classifies an item, the file's name does.
_BY_FILE = {"soul": "Identity", "user": CONTEXT}
_CHECKBOX = re.compile(r"\[[ xX]\] ")


def _words(heading: str) -> set[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading[:200]).lower()
    spaced = re.sub(r"\b(to|follow)[ _-](do|up)", r"\1\2", spaced)
    words = [word for word in re.findall(r"[^\W_]+", spaced) if word != "and"]
    return {w if w in _LABELS else re.sub(r"ies\Z", "y", w).removesuffix("s") for w in words}


def _standard_section(heading: str) -> str | None:
    name = tiers.section_named(heading)
    return name if name and tiers.tier_of(name) else None


@functools.lru_cache(maxsize=1024)
def is_only_a_label(heading: str) -> bool:
    """Whether a heading only names a section, so that dropping it loses nothing."""
    exact = tiers.section_named(heading) and "(" not in heading
    return bool(exact or ((words := _words(heading)) and words <= _LABELS))


@functools.lru_cache(maxsize=1024)
def _section_for_heading(heading: str) -> str | None:
    words = _words(heading)
    return _standard_section(heading) or next(
        (s for s, keywords in _SECTIONS.items() if words & keywords), None
    )


def section_of(item: ImportItem, file_stem: str) -> str:
    """A plain label outranks a word in a longer heading, such as the title of a dated note."""
    innermost_first = item.headings[::-1]
    ranked = [*filter(is_only_a_label, innermost_first), *item.headings]
    dated = any(heading[:4].isdecimal() for heading in innermost_first)
    section = next(
        filter(None, map(_section_for_heading, [h for h in ranked if not h[:4].isdecimal()])), None
    )
    if item.text.startswith(("[x] ", "[X] ")) and section == tiers.PENDING:
        return HISTORY
    if section is None and item.text.startswith("[ ] "):
        return tiers.PENDING
    return section or (HISTORY if dated else _BY_FILE.get(file_stem.lower(), HISTORY))


def text_with_headings(item: ImportItem) -> str:
    """Return the item's text, prefixed with the headings that say more than its section does."""
    kept = [h.rstrip(": ") for h in item.headings if h.strip() and not is_only_a_label(h)]
    if not kept:
        return item.text
    match = _CHECKBOX.match(item.text)
    box = match[0] if match else ""
    gap = "\n\n" if item.text.startswith(("```", "~~~", "|", ">")) else " "
    return f"{box}{' / '.join(kept)}:{gap}{item.text[len(box) :]}"
