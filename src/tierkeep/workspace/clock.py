"""Times as they are written and shown. Callers pass the time in, as seconds since the epoch."""

from __future__ import annotations

import time

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR


def stamp(now: float) -> str:
    """Local time with its offset: 2026-05-06T07:30:00-05:00."""
    local = time.localtime(now)
    hours, minutes = divmod(abs(local.tm_gmtoff) // MINUTE, 60)
    sign = "-" if local.tm_gmtoff < 0 else "+"
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', local)}{sign}{hours:02}:{minutes:02}"


def day(now: float) -> str:
    return stamp(now)[:10]


def parse(text: str) -> float | None:
    """Read an ISO date or time. One without an offset is local."""
    from datetime import datetime

    try:
        return datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()
    except (ValueError, OverflowError, OSError):
        return None


def age(then: float, now: float) -> str:
    seconds = now - then
    if seconds < -5 * MINUTE:
        return "at a time in the future"
    for unit, name in ((DAY, "day"), (HOUR, "hour"), (MINUTE, "minute")):
        count = int(seconds // unit)
        if count >= 1:
            return f"{count} {name}{'s' * (count > 1)} ago"
    return "just now"
