"""How the schedules stand. Nothing here changes a file."""

from __future__ import annotations

import difflib
import heapq
import os
import time
from collections.abc import Iterable, Sequence
from itertools import islice, repeat
from typing import Any

from tierkeep.features.cron import cron_file, history, jobs, source, workflow
from tierkeep.features.cron.cron_file import FILE
from tierkeep.features.cron.jobs import Table
from tierkeep.features.cron.store import CronStore
from tierkeep.policy import agents
from tierkeep.policy.model import Policy
from tierkeep.workspace import clock
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line

_NOT_FOR_THE_TIMER = "the timer runs no command, no job of `default`, and none with a `deny` list."
_OTHER_NAMES = {"tz": "timezone", "cron": "schedule", "time_limit": "timeout"}


def load_table(repo: Repo) -> Table:
    return jobs.parse(source.on_disk(repo))


def _table_problems(repo: Repo, table: Table, now: float) -> list[str]:
    known = {None, agents.DEFAULT, *agents.paths(repo)}
    return (
        table.faults
        + workflow.find_problems(repo, table, now)
        + [
            f"{FILE}: job `{one_line(job.id)}`: there is no agent `{one_line(job.agent or '')}`. "
            "Add it with `tierkeep agent new`, or disable the job."
            for job in table.enabled.values()
            if job.agent not in known
        ]
    )


def find_problems(repo: Repo, policy: Policy) -> list[str]:
    """For `tierkeep check`. Another program's cron.json, with no list of jobs, has none."""
    try:
        data = cron_file.read(repo)
        value = None if data is None else cron_file.parse(data)
        ours = isinstance(value, dict) and "jobs" in value
        return _table_problems(repo, jobs.parse(data), time.time()) if ours else []
    except ValueError as error:
        return [f"{FILE} cannot be read: {error}."]
    except Refusal as refusal:
        return [str(refusal)]


def _near_misses(place: str, given: Iterable[str], known: Sequence[str]) -> list[str]:
    notes = []
    for key in islice(given, 100):
        if key in known or key.startswith("_"):
            continue
        idle, word = f"{place}: `{one_line(key)}` does nothing", key[:100].lower()
        if key in (*jobs.KEYS, *jobs.TOP_KEYS):
            notes.append(
                f"{idle} here. It goes {'in a job' if key in jobs.KEYS else 'at the top'}."
            )
        elif close := difflib.get_close_matches(_OTHER_NAMES.get(word, word), known, 1, 0.6):
            notes.append(f"{idle}. Is it `{close[0]}`?")
    return notes


def _notes(table: Table) -> list[str]:
    notes = _near_misses(FILE, table.keys, jobs.TOP_KEYS)
    for job in table.jobs.values():
        notes += _near_misses(f"{FILE}: job `{one_line(job.id)}`", job.given, jobs.KEYS)
        if job.given.get("timer") and not job.timer:
            notes.append(f"{FILE}: job `{one_line(job.id)}`: {_NOT_FOR_THE_TIMER}")
    unfit = [fault for name, fault in table.unfit.items() if name not in table.jobs]
    return notes + [f"{fault} It is disabled, and is not listed." for fault in unfit]


def format_outcome(store: CronStore, entry: history.Entry) -> dict[str, Any]:
    """An outcome with legible times, and its output's file if it has one."""
    log = history.log_of(store, entry)
    times = {key: entry[key] and clock.stamp(entry[key]) for key in ("due", "started", "ended")}
    return {**entry, **times, "log": log if os.path.exists(log) else None}


def outcomes(repo: Repo, job: str) -> list[dict[str, Any]]:
    store = CronStore(repo)
    if not (entries := history.read(store, job)):
        load_table(repo).job(job)
    return [format_outcome(store, entry) for entry in entries]


def listing(repo: Repo, now: float) -> dict[str, Any]:
    table, store = load_table(repo), CronStore(repo)
    runs, rows = store.read()["runs"], []
    for job in table.jobs.values():
        own = [run for run in runs if run["job"] == job.id]
        last = history.read(store, job.id)[-1:]
        rows.append(
            {
                **job.given,
                "enabled": job.enabled,
                "timezone": str(job.schedule.zone),
                "next": job.schedule.stamp(job.schedule.after(now)) if job.enabled else None,
                "running": sum("owner" in run and store.is_present(run["owner"]) for run in own),
                "waiting": sum("owner" not in run for run in own),
                "last": format_outcome(store, last[0]) if last else None,
            }
        )
    return {"jobs": rows, "faults": _table_problems(repo, table, now), "notes": _notes(table)}


def upcoming(table: Table, now: float, count: int, name: str | None = None) -> list[dict[str, str]]:
    chosen = [table.job(name)] if name else table.enabled.values()
    merged = heapq.merge(*(zip(job.schedule.following(now), repeat(job.id)) for job in chosen))
    return [
        {"id": job, "at": table.jobs[job].schedule.stamp(due)}
        for due, job in islice(merged, max(count, 0))
    ]
