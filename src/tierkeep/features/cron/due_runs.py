"""Queues the runs that have come due, each firing once. It changes a state and writes no file."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from tierkeep.features.cron.jobs import CronJob, JobTable
from tierkeep.features.cron.store import CronState, QueuedRun
from tierkeep.workspace.clock import MINUTE
from tierkeep.workspace.digests import new_id

# A job with `missed: skip` still runs a firing that is this late.
GRACE_SECONDS = 5 * MINUTE
MAX_WAITING = 100
_MAX_SPANS = 20


class MissedFirings(NamedTuple):
    job: CronJob
    last: int
    cause: str


def new_run(job: str, due: float, tree: str) -> QueuedRun:
    return {"run": new_id(), "job": job, "due": int(due), "tree": tree, "attempt": 1, "after": 0}


def _add_span(spans: list[list[float]], since: float, first: int, last: int) -> None:
    """Extend the span that contains `since` to `last`, or else add one that starts at `first`.

    If only the latest time were kept, a clock that was once years ahead would stop the job.
    """
    joined = next((span for span in spans if span[0] <= since <= span[1]), [first, last])
    spans[:] = [span for span in spans if span is not joined][1 - _MAX_SPANS :]
    spans.append([joined[0], max(joined[1], last)])


def _firings_to_run(job: CronJob, firings: list[int], now: float, grace: float) -> list[int]:
    if job.missed == "all":
        return firings[-MAX_WAITING:]
    return firings[-1:] if job.missed == "once" or now - firings[-1] <= grace else []


def _queue_firings(
    state: CronState, tree: str, job: CronJob, now: float, grace: float
) -> MissedFirings | None:
    key, since, first = state["views"][tree][job.id]
    firings, following = job.schedule.latest(first, now, MAX_WAITING + 1)
    # There are no firings only if the time zone's rules have changed.
    state["views"][tree][job.id] = (key, firings[-1] if firings else since, following)
    if not firings:
        return None
    spans, last = state["claimed"].setdefault(job.id, []), firings[-1]
    unclaimed = [due for due in firings if not any(low <= due <= high for low, high in spans)]
    if last not in unclaimed:  # Another scheduler has already chosen which of these run.
        return None
    wanted = _firings_to_run(job, unclaimed, now, grace)
    room = MAX_WAITING - sum(run["job"] == job.id for run in state["runs"])
    queued = wanted[: max(room, 0)]
    state["runs"] += [new_run(job.id, due, tree) for due in queued]
    _add_span(spans, since if wanted == unclaimed else last, wanted[0] if wanted else last, last)
    if not (missed := [due for due in unclaimed if due not in queued]):
        return None
    count = len(missed) if firings[0] == first else f"{len(missed)} or more"
    reason = "no scheduler ran" if queued == wanted else f"{MAX_WAITING} runs of it waited"
    return MissedFirings(job, missed[-1], f"{count} firing(s) came while {reason}")


def claim(
    state: CronState,
    tree: str,
    table: JobTable,
    jobs: Iterable[CronJob],
    now: float,
    *,
    grace: float = GRACE_SECONDS,
    known_since: float | None = None,
) -> list[MissedFirings]:
    """Queue the due runs of `jobs`. A new or edited job counts from `known_since`, or from now."""
    kept = table.enabled.keys() | table.invalid_ids
    view = {name: cursor for name, cursor in state["views"].get(tree, {}).items() if name in kept}
    state["views"][tree] = view
    start = int(min(now, known_since or now)) // MINUTE * MINUTE - 1
    missed = []
    for job in jobs:
        key, since, due = view.get(job.id, ("", 0, 0))
        if key != job.schedule.key or now < since:
            due = job.schedule.after(start)
            view[job.id] = (job.schedule.key, start, due)
        if due <= now and (gap := _queue_firings(state, tree, job, now, grace)):
            missed.append(gap)
    return missed
