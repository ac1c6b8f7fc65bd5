"""Turning the passing of time into runs, each firing once. It changes a state, and no file."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from tierkeep.features.cron.jobs import CronJob, Table
from tierkeep.features.cron.store import State
from tierkeep.workspace.clock import MINUTE
from tierkeep.workspace.digests import new_id

Run = dict[str, Any]
LATE = 5 * MINUTE
MOST_WAITING = 100
_SPANS = 20


class Missed(NamedTuple):
    job: CronJob
    last: int
    cause: str


def new_run(job: str, due: float, tree: str) -> Run:
    """It has an `owner` while it goes on, and does not start before `after`."""
    return {"run": new_id(), "job": job, "due": int(due), "tree": tree, "attempt": 1, "after": 0}


def _mark(spans: list[list[float]], since: float, first: int, last: int) -> None:
    """Spans, and not one latest time, or a clock that was once years ahead would stop the job."""
    joined = next((span for span in spans if span[0] <= since <= span[1]), [first, last])
    spans[:] = [span for span in spans if span is not joined][1 - _SPANS :]
    spans.append([joined[0], max(joined[1], last)])


def _chosen(job: CronJob, dues: list[int], now: float, late: float) -> list[int]:
    if job.missed == "all":
        return dues[-MOST_WAITING:]
    return dues[-1:] if job.missed == "once" or now - dues[-1] <= late else []


def _fire(state: State, tree: str, job: CronJob, now: float, late: float) -> Missed | None:
    _, since, first = mark = state["views"][tree][job.id]
    dues, following = job.schedule.latest(first, now, MOST_WAITING + 1)
    if not dues:  # the zone's rules have changed
        mark[2] = following
        return None
    mark[1:] = dues[-1], following
    spans = state["claimed"].setdefault(job.id, [])
    free = [due for due in dues if not any(low <= due <= high for low, high in spans)]
    if dues[-1] not in free:  # another scheduler has been here, and has made the choice
        return None
    wanted = _chosen(job, free, now, late)
    room = MOST_WAITING - sum(run["job"] == job.id for run in state["runs"])
    taken = wanted[: max(room, 0)]
    state["runs"] += [new_run(job.id, due, tree) for due in taken]
    whole = len(wanted) == len(free)
    _mark(spans, since if whole else dues[-1], wanted[0] if wanted else dues[-1], dues[-1])
    if not (left := [due for due in free if due not in taken]):
        return None
    count = f"{len(left)}{' or more' * (dues[0] != first)} firing(s)"
    why = "no scheduler ran" if taken == wanted else f"{MOST_WAITING} runs of it waited"
    return Missed(job, left[-1], f"{count} came while {why}")


def claim(
    state: State,
    tree: str,
    table: Table,
    jobs: Iterable[CronJob],
    now: float,
    *,
    late: float = LATE,
    known_since: float | None = None,
) -> list[Missed]:
    """Queue what is due of `jobs`. One that is new or edited counts from `known_since`, or now."""
    kept = table.enabled.keys() | table.broken
    view = {name: mark for name, mark in state["views"].get(tree, {}).items() if name in kept}
    state["views"][tree] = view
    start = int(min(now, known_since or now)) // MINUTE * MINUTE - 1
    missed = []
    for job in jobs:
        mark = view.get(job.id)
        if mark is None or mark[0] != job.schedule.key or now < mark[1]:
            mark = view[job.id] = [job.schedule.key, start, job.schedule.after(start)]
        if mark[2] <= now and (gap := _fire(state, tree, job, now, late)):
            missed.append(gap)
    return missed
