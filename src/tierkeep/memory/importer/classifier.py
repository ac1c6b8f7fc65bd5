"""Chooses the section for an imported item from its words, its headings and its kind."""

from __future__ import annotations

import functools
import re

from tierkeep.memory import tiers
from tierkeep.memory.importer import wording
from tierkeep.memory.importer.items import ImportItem

HISTORY = "History & Learnings"
CONTEXT = "Key Context"
RULES = "Key Rules"
HEURISTICS = "Core Heuristics"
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
    RULES: "rule constraint boundary policy never always instruction safety",
    HEURISTICS: "heuristic principle guideline convention value truth style tone voice vibe",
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
_FILLER_WORDS += " term list main data entry entity record other misc"
# These words classify an item, but are also part of its meaning: "Never: push to main".
_MEANINGFUL = {"never", "always", "user", "done", "completed", "blocked", "waiting", "old", "past"}
_MEANINGFUL |= {"mistake", "pitfall", "question"}
_LABELS = frozenset(_FILLER_WORDS.split()).union(*_SECTIONS.values()) - _MEANINGFUL
# These place an item too, but its heading stays before its text, as in "Avoid: default exports".
_TOPICS = {
    RULES: re.compile(
        r"\b(?:don['’]?ts?|do not|avoid|forbidden|prohibit\w*|banned|must|mandatory|guardrails?"
        r"|restrictions?|directives?|anti-?patterns?|non-negotiables?)\b"
    ),
    HEURISTICS: re.compile(r"\b(?:standards?|practices?|etiquette|naming)\b|^feedback"),
    CONTEXT: re.compile(r"\b(?:about me|likes|dislikes|prefs)\b"),
}
# A plan or an idea is often worded as an order, and a temporary rule must not become a lasting one.
_NEVER_RULES = (tiers.PENDING, tiers.RULES, "Ideas & Improvements")
_RETIRED = re.compile(r"\b(?:no longer|obsolete|outdated|superseded|retired)\b", re.IGNORECASE)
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
    words, spaced = _words(heading), heading[:200].lower().replace("_", " ")
    by_topic = (section for section, topic in _TOPICS.items() if topic.search(spaced))
    by_keyword = (section for section, keywords in _SECTIONS.items() if words & keywords)
    return _standard_section(heading) or next(by_topic, None) or next(by_keyword, None)


def _section_by_headings(item: ImportItem) -> str | None:
    """A plain label outranks a word in a longer heading, such as the title of a dated note."""
    ranked = [*filter(is_only_a_label, item.headings[::-1]), *item.headings]
    sections = (_section_for_heading(h) for h in ranked if not h[:4].isdecimal())
    is_dated = any(heading[:4].isdecimal() for heading in item.headings)
    return next(filter(None, sections), HISTORY if is_dated else None)


def section_of(item: ImportItem, file_stem: str) -> str:
    if re.fullmatch("~~[^~]*~~", item.text) or any(map(_RETIRED.search, item.headings)):
        return HISTORY
    kind = item.kind or file_stem
    # Names such as task-coach-memory and copilot-instructions say nothing about any one item.
    kind = "" if re.search("memory|instructions", kind, re.IGNORECASE) else kind
    by_heading = _section_by_headings(item)
    section = by_heading or (HISTORY if kind[:4].isdecimal() else _section_for_heading(kind))
    if item.text.startswith("[ ] "):
        return section if section and section != HISTORY else tiers.PENDING
    if item.text.startswith(("[x] ", "[X] ")):
        return section if section and section != tiers.PENDING else HISTORY
    # A lesson from git's history has a key. It quotes a commit, whose words are no order to us.
    if item.key or section in _NEVER_RULES or section in tiers.CORE.sections:
        return section or HISTORY
    # A line that introduces what follows must stay with that. Of a person, "never" is only a fact.
    may_be_rule = not item.text.endswith(":") and kind.lower() != "person"
    if may_be_rule and wording.is_firm_rule(item.text):
        return RULES
    if wording.is_preference(item.text):
        return CONTEXT
    is_rule = may_be_rule and not item.is_numbered and wording.reads_as_rule(item.text)
    return section or (RULES if is_rule else HISTORY)


def text_with_headings(item: ImportItem) -> str:
    """Return the item's text, prefixed with the headings that say more than its section does."""
    kept = [h.rstrip(": ") for h in item.headings if h.strip() and not is_only_a_label(h)]
    if not kept:
        return item.text
    match = _CHECKBOX.match(item.text)
    box = match[0] if match else ""
    gap = "\n\n" if item.text.startswith(("```", "~~~", "|", ">")) else " "
    return f"{box}{' / '.join(kept)}:{gap}{item.text[len(box) :]}"
