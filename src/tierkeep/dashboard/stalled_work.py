"""Runs and jobs that have stopped, and need a person although they have filed no request."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Literal

from tierkeep.features.cron import cron_file, reports
from tierkeep.features.cron.store import CronStore
from tierkeep.features.pipelines import control, run_state
from tierkeep.policy.model import Policy
from tierkeep.workspace import clock
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo

# A run that has failed never changes again, so it is listed only for a while.
_FAILED_RUNS_FOR = 7 * clock.DAY
# These firings did not run, so they say nothing of whether the job works.
_NOT_RUN = ("missed", "dropped")


@dataclass(frozen=True)
class Stalled:
    """`name` is a scope's or a job's. A `file` is one that cannot be read, and has only a cause."""

    kind: Literal["pipeline", "job", "file"]
    name: str
    status: str
    cause: str
    since: float | None = None


def _runs(repo: Repo, policy: Policy, now: float) -> list[Stalled]:
    """A run that waits for an answer is left out, since its question is listed."""
    runs, problems = control.read_runs(repo, policy)
    found = [Stalled("file", "", "unreadable", problem) for problem in problems]
    for name, run in runs.items():
        moved = clock.parse(run.moved)
        has_just_failed = run.status == run_state.FAILED and now - (moved or 0) < _FAILED_RUNS_FOR
        if run.status == run_state.PAUSED or has_just_failed:
            found.append(Stalled("pipeline", name, run.status, run.reason or run.last_error, moved))
    return found


def _jobs(repo: Repo, policy: Policy) -> list[Stalled]:
    if not os.path.exists(repo.path(cron_file.FILE)):
        return []
    try:
        names = list(reports.load_table(repo).enabled)
    except Refusal:
        problems = reports.find_problems(repo, policy)
        return [Stalled("file", "", "unreadable", problem) for problem in problems]
    store, found = CronStore(repo), []
    for name in names:
        for last in [run for run in store.history(name) if run["status"] not in _NOT_RUN][-1:]:
            if last["status"] != "ok" and not last["retried"]:
                found.append(Stalled("job", name, last["status"], last["cause"], last["ended"]))
    return found


def find(repo: Repo, policy: Policy, now: float) -> list[Stalled]:
    return _runs(repo, policy, now) + _jobs(repo, policy)
