"""The actions of `tierkeep cron`. They import late, since `init` needs no library."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Callable
from typing import Any

from tierkeep.approvals.human_check import require_human
from tierkeep.cli.parser import Options
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line

_MOST_UPCOMING = 10_000


def outcome_line(entry: dict[str, Any]) -> str:
    words = [entry["due"], entry["job"], entry["status"] + ", to be tried again" * entry["retried"]]
    return one_line("  ".join([*words, entry["cause"]]).rstrip(), 900)


def _complain(faults: list[str]) -> int:
    for fault in faults:
        print(f"tierkeep: {fault}", file=sys.stderr)
    return int(bool(faults))


def _list(repo: Repo, options: Options) -> int:
    from tierkeep.features.cron import reports

    found = reports.listing(repo, time.time())
    if options.json:
        print(json.dumps({"ok": not found["faults"], **found}))
        return int(bool(found["faults"]))
    rows = [["JOB", "SCHEDULE", "RUNS", "NEXT", "LAST"]]
    for job in found["jobs"]:
        last, command = job["last"], job.get("command") or ""
        what = job.get("agent") or "$ " + (
            command if isinstance(command, str) else " ".join(command)
        )
        states = [f"{last['status']} at {last['ended']}" if last else "never"]
        states += [f"{job[key]} {key}" for key in ("running", "waiting") if job[key]]
        cells = [job["id"], " ".join(job["schedule"].split()), what, job["next"] or "disabled"]
        rows.append([*(one_line(cell, 100) for cell in cells), ", ".join(states)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows if found["jobs"] else ():
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    if not found["jobs"] and not found["faults"]:
        print("There are no jobs. `tierkeep cron init` adds two.")
    _complain(found["notes"])
    return _complain(found["faults"])


def _next(repo: Repo, options: Options) -> int:
    from tierkeep.features.cron import reports

    table = reports.load_table(repo)
    firings = reports.upcoming(table, time.time(), min(options.n, _MOST_UPCOMING), options.id)
    lines = [f"{firing['at']}  {one_line(firing['id'])}" for firing in firings]
    print(json.dumps({"firings": firings}) if options.json else "\n".join(lines) or "Nothing.")
    return _complain(table.faults)


def _history(repo: Repo, options: Options) -> int:
    from tierkeep.features.cron import reports

    runs = reports.outcomes(repo, options.id)
    lines = [outcome_line(run) + f"\n    {run['log']}" * bool(run["log"]) for run in runs]
    print(json.dumps({"runs": runs}) if options.json else "\n".join(lines) or "It has not run.")
    return 0


def _schedule(repo: Repo, options: Options) -> int:
    from tierkeep.cli import cron_runner

    if options.action == "run":
        require_human("runs a job out of its turn", repo=repo)
    return cron_runner.run(repo, options)


def _init(repo: Repo, options: Options) -> int:
    from tierkeep.features.cron import default_jobs

    require_human("adds jobs to cron.json", repo=repo)
    added = default_jobs.add_shipped(repo, time.time())
    said = f"Added to cron.json: {', '.join(added)}." if added else "cron.json has both already."
    advice = "Jobs run under `tierkeep cron serve`, or `tierkeep cron tick` each minute."
    print(json.dumps({"added": added}) if options.json else f"{said} {advice}")
    return 0


def _export(repo: Repo, options: Options) -> int:
    from tierkeep.features.cron import reports, workflow

    table, now = reports.load_table(repo), time.time()
    if options.print:
        text = workflow.render(table, now)
        print(json.dumps({"text": text}) if options.json else text.rstrip())
        return 0
    require_human("exports the schedules", "Inside Copilot, use --print.", repo=repo)
    workflow.export(repo, table, now)
    said = (
        f"Wrote {workflow.PATH}. Commit it to the default branch, set the secret "
        "COPILOT_GITHUB_TOKEN, and stop any other scheduler, or jobs will run in both places."
    )
    print(json.dumps({"path": workflow.PATH}) if options.json else said)
    return 0


ACTIONS: dict[str, Callable[[Repo, Options], int]] = {
    "list": _list,
    "next": _next,
    "history": _history,
    **dict.fromkeys(("run", "tick", "serve"), _schedule),
    "init": _init,
    "export": _export,
}
