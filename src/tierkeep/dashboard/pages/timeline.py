"""What has happened, newest first."""

from __future__ import annotations

from datetime import datetime
from operator import attrgetter

from tierkeep.dashboard import activity
from tierkeep.dashboard.error_boundary import Broken, attempt
from tierkeep.dashboard.request import PageRequest, page

# The start of the year 3000, past which a platform may have no date.
_END_OF_TIME = 32_503_680_000


def _timeline(req: PageRequest) -> dict[str, object]:
    snapshot = req.status_cache.snapshot(req.policy)
    journalled = attempt(req.feed.events)
    every = activity.logged(snapshot.reports)
    every += [] if isinstance(journalled, Broken) else journalled
    agent, group = req.query("agent"), req.query("show")
    names = sorted({event.agent for event in every} - {""})
    every = [e for e in every if agent in ("", e.agent) and 0 < e.at < _END_OF_TIME]
    chosen = sorted((e for e in every if group in ("", e.group)), key=attrgetter("at"))
    events = req.slice(chosen[::-1], 60)
    days: dict[str, list[tuple[datetime, activity.ActivityEvent, str]]] = {}
    for event, subject in req.feed.described(events.rows):
        at = datetime.fromtimestamp(event.at).astimezone()
        days.setdefault(f"{at:%A} {at.day} {at:%B %Y}", []).append((at, event, subject))
    return {
        "series": journalled if isinstance(journalled, Broken) else activity.by_day(every, req.now),
        "groups": activity.GROUPS,
        "agents": names,
        "events": events,
        "days": days,
        "behind": snapshot.behind,
    }


ROUTES = [page("/timeline", "timeline", _timeline)]
