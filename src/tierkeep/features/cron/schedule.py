"""Computes the times at which a cron expression fires.

cronsim gives the wall-clock times and the zone is applied here, because cronsim goes wrong where
the clocks move by half an hour or at midnight.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from tierkeep.workspace.clock import DAY, HOUR

_MAX_CLOCK_CHANGE = 3 * HOUR
_MAX_LENGTH = 500


def parse_zone(name: object) -> tzinfo:
    try:
        if isinstance(name, str):
            return timezone.utc if name.upper() == "UTC" else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        pass
    raise ValueError(f'`timezone` {name!r:.80} is unknown. Give a name such as "Europe/Paris"')


@dataclass(frozen=True)
class Schedule:
    text: str
    zone: tzinfo

    @classmethod
    def parse(cls, text: object, zone: tzinfo) -> Schedule:
        """Raises ValueError for an expression that is invalid or never fires."""
        if not isinstance(text, str) or len(text.split()) != 5 or len(text) > _MAX_LENGTH:
            raise ValueError(
                "`schedule` must have five fields (minute, hour, day, month, weekday) "
                f'in at most {_MAX_LENGTH} characters, such as "0 6 * * 1-5"'
            )
        try:
            next(CronSim(text, datetime(2000, 1, 1)))
        except (CronSimError, TypeError, AssertionError) as error:
            cause = str(error).lower() if isinstance(error, CronSimError) else "bad step"
            raise ValueError(f"`schedule` {text!r} has a {cause}") from None
        except StopIteration:
            raise ValueError(f"`schedule` {text!r} never fires") from None
        return cls(" ".join(text.split()), zone)

    @property
    def key(self) -> str:
        return f"{self.text} {self.zone}"

    def stamp(self, moment: float) -> str:
        return datetime.fromtimestamp(moment, self.zone).isoformat(timespec="seconds")

    def offset(self, moment: float) -> timedelta:
        return datetime.fromtimestamp(moment, self.zone).utcoffset() or timedelta()

    def _moments(self, wall: datetime) -> list[int]:
        """The timestamps at which a wall-clock time fires.

        As in Debian's cron, a fixed time fires once even if a clock change skips or repeats it.
        """
        first, second = (int(wall.replace(tzinfo=self.zone, fold=n).timestamp()) for n in (0, 1))
        fixed = not any(field.startswith("*") for field in self.text.split()[:2])
        if first <= second:
            return [first] if fixed else [first, second]
        if not fixed:
            return []
        after_the_change = self.offset(first)
        return [next(m for m in range(second, first + 1, 60) if self.offset(m) == after_the_change)]

    def after(self, moment: float) -> int:
        """The first firing later than a moment."""
        offset = min(self.offset(moment), self.offset(moment + _MAX_CLOCK_CHANGE))
        start = datetime(1970, 1, 1) + timedelta(seconds=int(moment)) + offset
        later: list[int] = []
        for wall in CronSim(self.text, start):
            moments = self._moments(wall)
            later += [each for each in moments if each > moment]
            if moments and moments[0] > moment:
                break
        return min(later)

    def following(self, moment: float) -> Iterator[int]:
        while True:
            moment = self.after(moment)
            yield moment

    def latest(self, first: int, now: float, count: int) -> tuple[list[int], int]:
        """The last `count` firings from `first` to now, and the next one."""
        found: deque[int] = deque(maxlen=count)
        window = 2 * HOUR  # It widens as needed, so that a gap of years is not walked through.
        while True:
            found.clear()
            covers_all = now - window <= first
            due = first if covers_all else self.after(now - window)
            while due <= now:
                found.append(due)
                due = self.after(due)
            if covers_all or len(found) == count:
                return list(found), due
            window = max(DAY, window * 4)
