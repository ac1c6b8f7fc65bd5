"""Detects, by keywords, facts that go out of date within hours, such as where somebody is."""

from __future__ import annotations

from tierkeep.memory import expiry
from tierkeep.memory.document import Entry
from tierkeep.policy.model import Policy
from tierkeep.workspace import clock

# This comment field has the time at which such a fact was noted. `at` has only the day.
FIELD = "noted"
_PLACES = "home work school office airport gym hospital hotel station daycare practice"
_WHEREABOUTS = (
    "whereabouts", "location", "last seen", "en route", "arrived at", "arrived in", "left for",
    "on the way", "on his way", "on her way", "on their way", "out of office", "out of town",
    "staying at", "staying in", "staying with", "travelling", "traveling", "on holiday",
    "on vacation", "heading to", "driving to", "flying to", "is home", "are home", "is away",
    *[f"{lead} {place}" for lead in ("at", "at the") for place in _PLACES.split()],
)  # fmt: skip
_FORMS_OF_BE = ("is", "are", "was", "were", "am", "s", "re", "m")
_ADVERBS = ("currently", "now", "still", "back", "over", "out", "already")
_PEOPLE = "i he she they we user kids children son daughter wife husband partner mom mum dad"
_NOT_PEOPLE = "it this that there what which all everything nothing"
_NOT_PLACES = "progress use place charge review least most risk sync effect scope fact order"


def _words(text: str) -> list[str]:
    return "".join([char if char.isalnum() else " " for char in text]).split()


def _locates_a_person(text: str) -> bool:
    """Match "The user is at the dentist", but not "The parser is in src/"."""
    tokens = text.replace("\u2019", " ").replace("'", " ").split()
    tokens = [token.strip("*_,.;:!?()") for token in tokens]
    tokens = [token for token in tokens if token not in _ADVERBS]
    for who, verb, where, place in zip(tokens, tokens[1:], tokens[2:], tokens[3:], strict=False):
        if verb in _FORMS_OF_BE and where in ("at", "in", "near", "visiting") and who.isalpha():
            named = who.istitle() and who.lower() not in _NOT_PEOPLE.split()
            is_place = place.replace("-", "").isalnum() and place not in _NOT_PLACES.split()
            if is_place and (named or who.lower() in _PEOPLE.split()):
                return True
    return False


def applies_to(policy: Policy, text: str) -> bool:
    settings = policy.fast_ageing
    if not settings:
        return False
    spaced = f" {' '.join(_words(text.casefold()))} "
    topics = [" ".join(_words(topic.casefold())) for topic in settings["topics"]]
    # Chinese and Japanese put no space around a word.
    if any(topic[:1] >= "\u2e80" and topic in spaced for topic in topics):
        return True
    phrases = [*filter(None, topics), *_WHEREABOUTS]
    return any(f" {p} " in spaced or f" {p}s " in spaced for p in phrases) or _locates_a_person(
        text
    )


def caveat(policy: Policy, written: str, now: float) -> str:
    """Return the warning for a fact. Its age is unknown unless `written` is a time or a day."""
    recent = policy.fast_ageing["seconds"] if policy.fast_ageing else 0
    if (when := clock.parse_stamp(written)) is not None:
        age, is_recent = clock.age(when, now), -300 <= now - when < recent
    elif (days := expiry.days_since(written, now)) is not None and days >= 0:
        age = {0: "today, at an unknown hour", 1: "yesterday"}.get(days, f"{days} days ago")
        is_recent = (days + 1) * clock.DAY <= recent
    else:
        return "fast-ageing, age unknown: it may be out of date, so check before you rely on it"
    state = "it may have changed" if is_recent else "it may well be out of date"
    return f"fast-ageing, noted {age}: {state}, so check before you rely on it"


def caveat_for_entry(policy: Policy, entry: Entry, now: float) -> str | None:
    if not applies_to(policy, f"{entry.section.name}: {entry.text}"):
        return None
    return caveat(policy, entry.fields.get(FIELD) or entry.fields.get("at", ""), now)


def time_field(policy: Policy, section: str, text: str, now: float) -> dict[str, str]:
    """Return the comment field for an entry written now, if it is a fast-ageing fact."""
    return {FIELD: clock.stamp(now)} if applies_to(policy, f"{section}: {text}") else {}
