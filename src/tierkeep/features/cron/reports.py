"""Read-only reports on the schedules: the job list, outcomes, next firings and problems."""

from __future__ import annotations

import difflib
import heapq
import os
import time
from collections.abc import Iterable, Sequence
from itertools import islice, repeat
from typing import Any, TypedDict, cast

from tierkeep.features.cron import cron_file, jobs, workflow
from tierkeep.features.cron.cron_file import FILE
from tierkeep.features.cron.jobs import JobTable
from tierkeep.features.cron.store import CronStore, HistoryEntry
from tierkeep.policy import agents
from tierkeep.policy.model import Policy
from tierkeep.workspace import clock
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line

_NOT_FOR_THE_TIMER = "the timer runs no command, no job of `default`, and none with a `deny` list."
_KEY_ALIASES = {"tz": "timezone", "cron": "schedule", "time_limit": "timeout"}


class JobOutcome(TypedDict):
    """A history entry for display, with its times as text and its log file if that exists."""

    run: str
    job: str
    due: str
    attempt: int
    started: str | None
    status: str
    cause: str
    ended: str
    retried: bool
    log: str | None


class JobListing(TypedDict):
    jobs: list[dict[str, Any]]  # Each job's object from the file, with its status added.
    faults: list[str]
    notes: list[str]


def load_table(repo: Repo) -> JobTable:
    return jobs.parse(jobs.read_file(repo))


def _table_problems(repo: Repo, table: JobTable, now: float) -> list[str]:
    known = {None, agents.DEFAULT, *agents.paths(repo)}
    return (
        table.errors
        + workflow.find_problems(repo, table, now)
        + [
            f"{FILE}: job `{one_line(job.id)}`: there is no agent `{one_line(job.agent or '')}`. "
            "Add it with `tierkeep agent new`, or disable the job."
            for job in table.enabled.values()
            if job.agent not in known
        ]
    )


def find_problems(repo: Repo, policy: Policy) -> list[str]:
    """For `tierkeep check`. A cron.json without `jobs` is another program's, and is ignored."""
    try:
        data = cron_file.read(repo)
        value = None if data is None else cron_file.parse(data)
        ours = isinstance(value, dict) and "jobs" in value
        return _table_problems(repo, jobs.parse(data), time.time()) if ours else []
    except ValueError as error:
        return [f"{FILE} cannot be read: {error}."]
    except Refusal as refusal:
        return [str(refusal)]


def _misspelt_keys(place: str, keys: Iterable[str], known: Sequence[str]) -> list[str]:
    notes = []
    for key in islice(keys, 100):
        if key in known or key.startswith("_"):
            continue
        unused, word = f"{place}: `{one_line(key)}` does nothing", key[:100].lower()
        if key in (*jobs.KEYS, *jobs.TOP_KEYS):
            where = "in a job" if key in jobs.KEYS else "at the top"
            notes.append(f"{unused} here. It goes {where}.")
        elif close := difflib.get_close_matches(_KEY_ALIASES.get(word, word), known, 1, 0.6):
            notes.append(f"{unused}. Is it `{close[0]}`?")
    return notes


def _notes(table: JobTable) -> list[str]:
    notes = _misspelt_keys(FILE, table.top_keys, jobs.TOP_KEYS)
    for job in table.jobs.values():
        notes += _misspelt_keys(f"{FILE}: job `{one_line(job.id)}`", job.raw, jobs.KEYS)
        if job.raw.get("timer") and not job.timer:
            notes.append(f"{FILE}: job `{one_line(job.id)}`: {_NOT_FOR_THE_TIMER}")
    disabled_errors = [
        error for name, error in table.disabled_errors.items() if name not in table.jobs
    ]
    return notes + [f"{error} It is disabled, and is not listed." for error in disabled_errors]


def format_outcome(store: CronStore, entry: HistoryEntry) -> JobOutcome:
    log = store.log_path(entry)
    times = {"due": entry["due"], "started": entry["started"], "ended": entry["ended"]}
    stamps = {key: moment and clock.stamp(moment) for key, moment in times.items()}
    return cast(JobOutcome, {**entry, **stamps, "log": log if os.path.exists(log) else None})


def outcomes(repo: Repo, job: str) -> list[JobOutcome]:
    store = CronStore(repo)
    if not (entries := store.history(job)):
        load_table(repo).job(job)  # This refuses an unknown id.
    return [format_outcome(store, entry) for entry in entries]


def listing(repo: Repo, now: float) -> JobListing:
    table, store = load_table(repo), CronStore(repo)
    runs, rows = store.read()["runs"], []
    for job in table.jobs.values():
        job_runs = [run for run in runs if run["job"] == job.id]
        last = store.history(job.id)[-1:]
        rows.append(
            {
                **job.raw,
                "enabled": job.enabled,
                "timezone": str(job.schedule.zone),
                "next": job.schedule.stamp(job.schedule.after(now)) if job.enabled else None,
                "running": sum("owner" in run and store.is_alive(run["owner"]) for run in job_runs),
                "waiting": sum("owner" not in run for run in job_runs),
                "last": format_outcome(store, last[0]) if last else None,
            }
        )
    return {"jobs": rows, "faults": _table_problems(repo, table, now), "notes": _notes(table)}


def upcoming(
    table: JobTable, now: float, count: int, name: str | None = None
) -> list[dict[str, str]]:
    chosen = [table.job(name)] if name else table.enabled.values()
    merged = heapq.merge(*(zip(job.schedule.following(now), repeat(job.id)) for job in chosen))
    return [
        {"id": job, "at": table.jobs[job].schedule.stamp(due)}
        for due, job in islice(merged, max(count, 0))
    ]
