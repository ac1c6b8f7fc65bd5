"""The three Markdown tiers and their sections."""

from __future__ import annotations

LAST_UPDATED = "Last Updated"
OWNERSHIP = "Ownership Boundaries"
OWN = "Own"
DO_NOT_OWN = "Do not own"
RECENT = "Recent Actions"
PENDING = "Pending / Deferred"
RULES = "Active Rules"
STATE = "Current State"
HISTORY = "History & Learnings"
# The section of MEMORY.md, which all agents share.
FACTS = "Project Facts"


class Tier:
    def __init__(self, name: str, *sections: str) -> None:
        self.name = name
        self.file = f"{name}.md"
        self.sections = sections


CORE = Tier(
    "core", "Identity", "Mission", OWNERSHIP, OWN, DO_NOT_OWN,
    "Key Context", "Core Heuristics", "Key Rules",
)  # fmt: skip
# What these sections say is of the moment, so it is never shared.
PASSING_SECTIONS = (STATE, RECENT, PENDING)
WORKING = Tier("working", *PASSING_SECTIONS, RULES)
LONG_TERM = Tier(
    "long-term",
    HISTORY, "Recurring Patterns", "Decisions Made", "Ideas & Improvements",
)  # fmt: skip
TIERS = {tier.name: tier for tier in (CORE, WORKING, LONG_TERM)}
# The two halves of Ownership Boundaries.
SUBSECTIONS = (OWN, DO_NOT_OWN)

# Without these markers, Prettier would turn a saved __init__.py into **init**.py.
UNFORMATTED = ("<!-- prettier-ignore-start -->", "<!-- prettier-ignore-end -->")

# These are other headings for each section, in the form that `key` returns.
_ALIASES = {
    LAST_UPDATED: ("updated", "last update"),
    OWNERSHIP: ("ownership", "boundaries"),
    OWN: ("you own", "i own", "owns", "ownership boundaries own"),
    DO_NOT_OWN: (
        "you do not own", "i do not own", "does not own", "don t own", "you don t own",
        "ownership boundaries do not own",
    ),
    "Core Heuristics": ("heuristics",),
    STATE: ("active context", "current status"),
    RECENT: ("recent activity",),
    PENDING: ("pending", "deferred", "pending or deferred"),
    HISTORY: ("history", "learnings"),
    "Recurring Patterns": ("patterns",),
    "Decisions Made": ("decisions",),
    "Ideas & Improvements": ("ideas", "improvements"),
}  # fmt: skip


def key(heading: str) -> str:
    """A heading without its case, punctuation, numbering and any remark in brackets."""
    bare = heading.partition("(")[0] or heading
    words = "".join([c if c.isalnum() else " " for c in bare.lower()]).split()
    if len(words) > 1 and words[0].isdigit():
        del words[0]
    return " ".join([word for word in words if word not in ("and", "amp")])


_BY_KEY = {
    spelling: section
    for section in (LAST_UPDATED, *CORE.sections, *WORKING.sections, *LONG_TERM.sections)
    for spelling in (key(section), *_ALIASES.get(section, ()))
}


def section_named(heading: str) -> str | None:
    """The standard section that a heading stands for."""
    return _BY_KEY.get(key(heading))


def tier_of(section: str) -> Tier | None:
    return next((tier for tier in TIERS.values() if section in tier.sections), None)


def template(tier: Tier, agent: str, stamp: str, marker: str) -> str:
    headings = [f"{'###' if s in SUBSECTIONS else '##'} {s}" for s in tier.sections]
    title, (start, end) = f"# {agent}: {tier.name} memory", UNFORMATTED
    blocks = [title, marker, start, f"## {LAST_UPDATED}", stamp, *headings, end]
    return "\n\n".join(blocks) + "\n"
