"""When a workflow must wake, in UTC, so that it meets every firing in summer and in winter."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from cronsim import CronSim

from tierkeep.features.cron.schedule import Schedule
from tierkeep.workspace.clock import DAY

_STEP = 5  # minutes, the shortest interval that GitHub allows
_DAY = 24 * 60


def _minutes_of_the_week(schedule: Schedule, now: float) -> set[int]:
    """One that names days of the month wakes daily, since a zone may shift it across months."""
    parsed = CronSim(schedule.text, datetime(2000, 1, 1))
    weekdays = {(day if isinstance(day, int) else day[0]) % 7 for day in parsed.weekdays}
    offsets = {schedule.offset(now + day * DAY) for day in range(0, 400, 7)}
    times = {hour * 60 + minute for hour in parsed.hours for minute in parsed.minutes}
    shifted = {time - int(offset.total_seconds()) // 60 for time in times for offset in offsets}
    rounded = {time + -time % _STEP for time in shifted}
    days = weekdays if parsed.day_and else range(7)
    return {(day * _DAY + time) % (7 * _DAY) for day in days for time in rounded}


def _field(values: Iterable[int], every: int) -> str:
    ordered = sorted(values)
    return "*" if len(ordered) == every else ",".join(map(str, ordered))


def lines(schedules: Iterable[Schedule], now: float) -> list[str]:
    minutes: dict[tuple[int, int], set[int]] = defaultdict(set)
    for time in set().union(*(_minutes_of_the_week(each, now) for each in set(schedules))):
        minutes[time // _DAY, time % _DAY // 60].add(time % 60)
    hours: dict[tuple[str, int], set[int]] = defaultdict(set)
    for (day, hour), found in minutes.items():
        hours[_field(found, 60), day].add(hour)
    days: dict[str, set[int]] = defaultdict(set)
    for (minute, day), found in hours.items():
        days[f"{minute} {_field(found, 24)}"].add(day)
    return sorted(f"{time} * * {_field(found, 7)}" for time, found in days.items())
