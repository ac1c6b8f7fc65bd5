"""Formats and parses dates, times and durations. A time is in seconds since the epoch.

Hooks import this module, so `datetime` and `re` are imported only where they are used.
"""

from __future__ import annotations

import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from datetime import date, datetime

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR
_UNITS = {"s": 1, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}

_STAMP_SHAPE = "0000-00-00T00:00:00+00:00"
_DIGITS_TO_ZERO = str.maketrans("123456789", "0" * 9)
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_MONTH = rf"(?:{_MONTHS.replace(' ', '|')})[a-z]{{0,6}}\.?"
_DATE = (
    r"(?<!\d)(?:(?P<iso>\d{4}[-/]\d\d[-/]\d\d)"
    rf"|(?:(?P<m1>{_MONTH}) (?P<d1>\d\d?)(?:st|nd|rd|th)?|(?P<d2>\d\d?) (?P<m2>{_MONTH}))"
    r",? (?P<year>\d{4}))"
    r"(?:(?:T|,? | at )(?P<hour>\d\d?):(?P<minute>\d\d)(?::\d\d(?:\.\d+)?)?(?: ?(?P<half>[ap]m))?"
    r"(?P<zone>Z| UTC|[+-]\d\d:?\d\d)?)?"
)
_DAY_FORMATS = ("%Y %m %d", "%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y")


def stamp(now: float) -> str:
    """Local time with its offset: 2026-05-06T07:30:00-05:00."""
    local = time.localtime(now)
    hours, minutes = divmod(abs(local.tm_gmtoff) // MINUTE, 60)
    sign = "-" if local.tm_gmtoff < 0 else "+"
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', local)}{sign}{hours:02}:{minutes:02}"


def day(now: float) -> str:
    return stamp(now)[:10]


def age(then: float, now: float) -> str:
    seconds = now - then
    if seconds < -5 * MINUTE:
        return "at a time in the future"
    for unit, name in ((DAY, "day"), (HOUR, "hour"), (MINUTE, "minute")):
        count = int(seconds // unit)
        if count >= 1:
            return f"1 {name} ago" if count == 1 else f"{count} {name}s ago"
    return "just now"


def parse_datetime(text: str) -> datetime:
    """Parse an ISO date or time and keep its offset, or raise ValueError."""
    from datetime import datetime

    return datetime.fromisoformat(text.replace("Z", "+00:00"))


def parse(text: str) -> float | None:
    """Parse an ISO date or time. One without an offset is local."""
    try:
        return parse_datetime(text).timestamp()
    except (ValueError, OverflowError, OSError):
        return None


def parse_stamp(text: str) -> float | None:
    """Parse only what `stamp` writes. Every hook does so, and has no time to import `datetime`."""
    if text.translate(_DIGITS_TO_ZERO) not in (_STAMP_SHAPE, _STAMP_SHAPE.replace("+", "-")):
        return None
    month, day, hour, minute, second = [int(text[at : at + 2]) for at in range(5, 18, 3)]
    if not (1 <= month <= 12 and 1 <= day <= 31 and hour < 24 and minute < 60):
        return None
    year = int(text[:4])
    if month < 3:  # Years are counted from March, so that a leap day ends one.
        year -= 1
    days = 365 * year + year // 4 - year // 100 + year // 400
    days += (153 * ((month + 9) % 12) + 2) // 5 + day - 719_469
    minute -= int(text[19:22]) * 60 + int(text[19] + text[23:])
    return days * DAY + hour * HOUR + minute * MINUTE + second


def plain_spaces(text: str) -> str:
    """Replace the no-break spaces that dates have when they are pasted from elsewhere."""
    return text.replace("\u00a0", " ").replace("\u202f", " ")


def find_date(text: str) -> tuple[float, int, int] | None:
    """The first date in a text: its time, and where it starts and ends."""
    if (when := parse_stamp(text[: len(_STAMP_SHAPE)])) is not None:
        return when, 0, len(_STAMP_SHAPE)
    if not any(digit in text for digit in "12"):
        return None
    import re

    for found in re.finditer(_DATE, plain_spaces(text), re.IGNORECASE | re.ASCII):
        if found["iso"]:
            day = found["iso"].replace("/", "-")
        else:
            month = _MONTHS.split().index((found["m1"] or found["m2"])[:3].lower()) + 1
            day = f"{found['year']}-{month:02}-{int(found['d1'] or found['d2']):02}"
        hour = int(found["hour"] or 0)
        if found["half"]:
            hour = hour % 12 + (12 if found["half"].lower() == "pm" else 0)
        zone = (found["zone"] or "").upper().replace(" UTC", "Z").replace(":", "")
        zone = f"{zone[:3]}:{zone[3:]}" if len(zone) > 1 else zone
        if (when := parse(f"{day}T{hour:02}:{found['minute'] or '00'}{zone}")) is not None:
            return when, found.start(), found.end()
    return None


def parse_day(text: str) -> date | None:
    """Parse a text that is only a day, in any punctuation and perhaps with a note in brackets.

    01/02/2027 gives None, since it is one day in America and another elsewhere.
    """
    import re
    from datetime import datetime

    words = " ".join(re.findall(r"[^\W_]+", text.partition("(")[0].casefold()))
    words = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", words)
    for day_format in _DAY_FORMATS:
        try:
            return datetime.strptime(words, day_format).date()
        except ValueError:
            continue
    return None


def is_duration(text: str, units: str = "smhdw") -> bool:
    """Whether a text is a count of at most five digits and then one of `units`, as in `30m`."""
    count = text[:-1]
    return count.isdecimal() and len(count) <= 5 and text[-1] in units


def parse_duration(text: str) -> int:
    """The seconds in a duration such as `30m`. Raises ValueError for any other text."""
    if not is_duration(text):
        raise ValueError(f"{text!r} is not a duration")
    return int(text[:-1]) * _UNITS[text[-1]]
