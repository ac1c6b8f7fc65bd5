"""Schedules, pipelines and teams."""

from __future__ import annotations

from functools import partial

from tierkeep.dashboard.error_boundary import attempt
from tierkeep.dashboard.request import PageRequest, page
from tierkeep.features.cron import reports
from tierkeep.features.pipelines import control
from tierkeep.features.teams import overview

_URGENCY = ("paused", "waiting", "failed", "running", "done", "cancelled")


def _schedules(req: PageRequest) -> dict[str, object]:
    return {"listing": attempt(lambda: reports.listing(req.repo, req.now))}


def _job(req: PageRequest) -> dict[str, object]:
    name = req.query("id")  # which may hold a slash
    return {"name": name, "runs": req.slice(reports.outcomes(req.repo, name)[::-1], 50)}


def _pipelines(req: PageRequest) -> dict[str, object]:
    found = control.overview(req.repo, req.policy)
    runs = sorted(found["runs"], key=lambda run: _URGENCY.index(run["status"]))
    return {**found, "runs": req.slice(runs, 100)}


def _teams(req: PageRequest) -> dict[str, object]:
    names = req.slice(overview.names(req.repo), 6)
    read = partial(overview.load, req.repo, req.policy, now=req.now)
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
