"""Schedules, pipelines and teams."""

from __future__ import annotations

from functools import partial
from typing import Any

from tierkeep.dashboard.error_boundary import attempt
from tierkeep.dashboard.request import Visit, page
from tierkeep.features.cron import reports
from tierkeep.features.pipelines import control
from tierkeep.features.teams import overview

_URGENCY = ("paused", "failed", "running", "done", "cancelled")


def _schedules(visit: Visit) -> dict[str, Any]:
    return {"listing": attempt(lambda: reports.listing(visit.repo, visit.now))}


def _job(visit: Visit) -> dict[str, Any]:
    name = visit.query("id")  # which may hold a slash
    return {"name": name, "runs": visit.slice(reports.outcomes(visit.repo, name)[::-1], 50)}


def _pipelines(visit: Visit) -> dict[str, Any]:
    found = control.overview(visit.repo, visit.policy)
    runs = sorted(found["runs"], key=lambda run: _URGENCY.index(run["status"]))
    return {**found, "runs": visit.slice(runs, 100)}


def _teams(visit: Visit) -> dict[str, Any]:
    names = visit.slice(overview.names(visit.repo), 6)
    read = partial(overview.load, visit.repo, visit.policy, now=visit.now)
    return {
        "names": names,
        "teams": {name: attempt(partial(read, name)) for name in names.rows},
        "headline": overview.headline,
        "next_step": overview.next_step,
    }


ROUTES = [
    page("/schedules", "schedules", _schedules),
    page("/schedules/job", "job", _job),
    page("/pipelines", "pipelines", _pipelines),
    page("/teams", "teams", _teams),
]
