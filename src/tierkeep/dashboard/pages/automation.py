"""Schedules, pipelines and teams."""

from __future__ import annotations

import os
import re
from functools import partial

from tierkeep.dashboard.error_boundary import Broken, attempt
from tierkeep.dashboard.request import PageRequest, page
from tierkeep.features.cron import reports
from tierkeep.features.pipelines import control
from tierkeep.features.teams import overview

_OUTPUT_BYTES = 20_000
# A log has the escape character spelled out.
_COLOURS = re.compile(r"\[U\+001B\]\[[\d;]*m")
_URGENCY = ("paused", "waiting", "failed", "running", "done", "cancelled")


def _schedules(req: PageRequest) -> dict[str, object]:
    return {"listing": attempt(lambda: reports.listing(req.repo, req.now))}


def _output(path: str) -> str:
    """The end of a log, from the start of a line, and without a terminal's colour codes."""
    with open(path, "rb") as log:
        start = log.seek(max(0, os.path.getsize(path) - _OUTPUT_BYTES))
        text = _COLOURS.sub("", log.read().decode(errors="replace"))
    return "…\n" + text.split("\n", 1)[-1] if start else text


def _job(req: PageRequest) -> dict[str, object]:
    name = req.query("id")  # which may hold a slash
    runs = req.slice(reports.outcomes(req.repo, name)[::-1], 20)
    listing = attempt(lambda: reports.listing(req.repo, req.now))
    jobs = [] if isinstance(listing, Broken) else listing["jobs"]
    return {
        "name": name,
        "job": next((job for job in jobs if job["id"] == name), None),
        "runs": runs,
        "outputs": {log: attempt(partial(_output, log)) for r in runs.rows if (log := r["log"])},
    }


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
