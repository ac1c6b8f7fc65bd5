"""An entry's age and expiry, and whether it is an open task or a completed one."""

from __future__ import annotations

from tierkeep.memory import tiers
from tierkeep.memory.document import Entry
from tierkeep.workspace import clock
from tierkeep.workspace.errors import Refusal

DEFERRED_DAYS = 14
_DAY_LENGTH = len("2026-05-06")


def days_since(day: str, now: float) -> int | None:
    """Count whole calendar days since `day`, or return None if that is not a date."""
    then, today = (
        clock.parse_stamp(f"{d[:_DAY_LENGTH]}T00:00:00+00:00") for d in (day, clock.day(now))
    )
    return None if then is None or today is None else round((today - then) / clock.DAY)


def days_old(entry: Entry, now: float) -> int | None:
    """A hand-written entry has no `at` field, so maintenance gives it a `since` field."""
    return days_since(entry.fields.get("at") or entry.fields.get("since", ""), now)


def is_open(entry: Entry) -> bool:
    is_pending = tiers.PENDING in (entry.section.name, tiers.section_named(entry.title))
    return entry.text.startswith("[ ]") or (is_pending and not is_done(entry))


def is_done(entry: Entry) -> bool:
    """Only clear markers count: "Done with care, it works" and "not done" do not."""
    if "[ ]" in entry.text:
        return False
    first = entry.text.partition("\n")[0].lower().replace("**", "")
    words = ("done", "completed", "resolved", "finished")
    if first.startswith(("[x]", "✅", "✔", "☑")) or first[:2] == first[-2:] == "~~":
        return True
    if entry.section.name == tiers.RULES:
        return False  # A rule may start that way: "Done: means that the tests pass".
    if entry.section.key.removeprefix("recently ") in words or tiers.key(entry.title) in words:
        return True
    openings = ("{}:", "{} 20", "{} (20", "{} on 20", "[{}]")
    endings = ("({})", "[{}]", " - {}", " — {}")
    return any(
        first.startswith(tuple([form.format(word) for form in openings]))
        or first.rstrip(".").endswith(tuple([form.format(word) for form in endings]))
        or f"({word} 20" in first
        for word in words
    )


def days_overdue(entry: Entry, now: float) -> int:
    """Return how many days an open task has waited if that is too long, and otherwise 0."""
    days = (days_old(entry, now) or 0) if is_open(entry) else 0
    return days if days >= DEFERRED_DAYS else 0


def has_expired(fields: dict[str, str], now: float) -> bool:
    """An entry lasts through the day that it names."""
    expires = fields.get("expires", "")
    if len(expires) == _DAY_LENGTH:
        return (days_since(expires, now) or 0) > 0
    return (when := clock.parse_stamp(expires)) is not None and when <= now


def parse_expires(given: str, now: float) -> str:
    """Turn a day, a time or a duration such as `3d` into the stored `expires` value."""
    text = given.strip()
    if clock.is_duration(text, units="mhdw"):
        stored = clock.stamp(now + clock.parse_duration(text))
    elif text[4:5] == "-" and "1971" < text < "3000" and (when := clock.parse(text)) is not None:
        stored = clock.day(when) if len(text) == _DAY_LENGTH else clock.stamp(when)
    else:
        raise Refusal(
            "Nothing was saved: `expires` must be a day such as 2026-05-06, a time such as "
            "2026-05-06T17:00, or a span such as 30m, 12h, 3d or 2w."
        )
    if has_expired({"expires": stored}, now):
        raise Refusal(f"Nothing was saved: `expires` has passed. It is now {clock.stamp(now)}.")
    return stored
