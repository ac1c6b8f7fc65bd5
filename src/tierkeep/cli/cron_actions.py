"""The actions of `tierkeep cron` that need the cronsim library."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import sys
import time
from collections.abc import Iterator

from tierkeep.approvals.human_check import require_human
from tierkeep.cli.shared_arguments import Options
from tierkeep.features.cron import command_jobs, reports, workflow, workflow_steps
from tierkeep.features.cron.reports import JobOutcome
from tierkeep.features.cron.scheduler import Scheduler
from tierkeep.features.cron.store import HistoryEntry
from tierkeep.features.unattended import cancellation
from tierkeep.hosts.copilot.runner import launcher
from tierkeep.hosts.copilot.runner.subagent_relay import Relay
from tierkeep.workspace import files
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line

_MAX_UPCOMING = 10_000
_SIGNALS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]


def outcome_line(entry: JobOutcome) -> str:
    status = entry["status"] + (", to be tried again" if entry["retried"] else "")
    return one_line("  ".join([entry["due"], entry["job"], status, entry["cause"]]).rstrip(), 900)


def _print_errors(errors: list[str]) -> int:
    for error in errors:
        print(f"tierkeep: {error}", file=sys.stderr)
    return int(bool(errors))


def _list(repo: Repo, options: Options) -> int:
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
    _print_errors(found["notes"])
    return _print_errors(found["faults"])


def _next(repo: Repo, options: Options) -> int:
    table = reports.load_table(repo)
    firings = reports.upcoming(table, time.time(), min(options.n, _MAX_UPCOMING), options.id)
    lines = [f"{firing['at']}  {one_line(firing['id'])}" for firing in firings]
    print(json.dumps({"firings": firings}) if options.json else "\n".join(lines) or "Nothing.")
    return _print_errors(table.errors)


def _history(repo: Repo, options: Options) -> int:
    runs = reports.outcomes(repo, options.id)
    lines = [outcome_line(run) + (f"\n    {run['log']}" if run["log"] else "") for run in runs]
    print(json.dumps({"runs": runs}) if options.json else "\n".join(lines) or "It has not run.")
    return 0


def _export(repo: Repo, options: Options) -> int:
    table, now = reports.load_table(repo), time.time()
    workflow.require_tracked_memory(repo, table)
    if options.print:
        text = workflow.render(table, now)
        print(json.dumps({"text": text}) if options.json else text.rstrip())
        return 0
    require_human("exports the schedules", "Inside Copilot, use --print.", repo=repo)
    workflow.export(repo, table, now)
    message = (
        f"Wrote {workflow.PATH}. Commit it to the default branch, set the secret "
        "COPILOT_GITHUB_TOKEN, and stop any other scheduler, or jobs will run in both places."
    )
    print(json.dumps({"path": workflow.PATH}) if options.json else message)
    return 0


def _print(text: str, *, error: bool = False) -> None:
    with contextlib.suppress(OSError):  # A closed pipe must not abandon running jobs.
        print(text, file=sys.stderr if error else sys.stdout, flush=True)


@contextlib.contextmanager
def _scheduler(repo: Repo) -> Iterator[Scheduler]:
    """A signal only sets the flag to stop, so that it never lands between a claim and its run."""
    before = {number: signal.getsignal(number) for number in _SIGNALS}
    for number, handler in before.items():
        if handler != signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    try:
        yield Scheduler(
            repo,
            launcher.runner(repo),
            command_jobs.runner(repo),
            stop=cancellation.stop_flag(),
            warn=lambda text: _print(f"tierkeep: {text}", error=True),
            recover_run=lambda agent, log: launcher.recover_killed_run(repo, agent, log),
        )
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _collect_outcomes(scheduler: Scheduler, *, echo: bool) -> list[JobOutcome]:
    entries: list[JobOutcome] = []

    def report(entry: HistoryEntry) -> None:
        entries.append(reports.format_outcome(scheduler.store, entry))
        if echo:
            _print(outcome_line(entries[-1]))

    scheduler.report = report
    return entries


def _all_succeeded(entries: list[JobOutcome]) -> bool:
    return all(e["retried"] or e["status"] in ("ok", "missed", "dropped") for e in entries)


def _serve(scheduler: Scheduler, as_json: bool) -> int:
    scheduler.load()
    words = json.dumps if as_json else outcome_line
    scheduler.report = lambda entry: _print(words(reports.format_outcome(scheduler.store, entry)))
    _print(f"Serving {len(scheduler.table.enabled)} job(s). Ctrl-C stops.", error=True)
    scheduler.serve()
    return 0


def run(repo: Repo, options: Options) -> int:
    handlers = {"list": _list, "next": _next, "history": _history, "export": _export}
    return handlers.get(options.action, _run_jobs)(repo, options)


def _run_jobs(repo: Repo, options: Options) -> int:
    if options.action == "run":
        require_human("runs a job out of its turn", repo=repo)
    with _scheduler(repo) as scheduler:
        if options.action == "serve":
            return _serve(scheduler, options.json)
        entries = _collect_outcomes(scheduler, echo=not options.json)
        if options.action == "run":
            scheduler.run(options.id)
            own = [entry for entry in entries if entry["job"] == options.id][-1:]
            ok = [entry["status"] for entry in own] == ["ok"]
            if own and own[0]["log"] and not options.json:
                _print((files.read(own[0]["log"]) or b"").decode(errors="replace").rstrip())
        else:
            scheduler.tick()
            ok = _all_succeeded(entries) and not scheduler.table.errors
    if options.json:
        _print(json.dumps({"ok": ok, "runs": entries, "faults": scheduler.table.errors}))
    return int(not ok)


def timer(repo: Repo, session: str) -> int:
    """The scheduler behind the extension's timer."""
    with _scheduler(repo) as scheduler:
        relay = Relay(repo, session)
        scheduler.run_agent, scheduler.stop = relay.run, relay.stop
        scheduler.accepts, scheduler.is_ready = (lambda job: job.timer), relay.is_guarded
        scheduler.serve()
    return 0


def actions_step(repo: Repo, step: str) -> int:
    if step == "push":
        pushed = workflow_steps.push_memory(repo)
        print("The memory was pushed." if pushed else "No memory changed.")
        return 0
    with _scheduler(repo) as scheduler:
        entries = _collect_outcomes(scheduler, echo=True)
        if step == "claim":
            claimed = workflow_steps.claim(scheduler, os.environ.get("JOB", ""))
            print(f"Claimed {claimed} firing(s).")
            return 0
        scheduler.tick(claims=False)
    return int(not _all_succeeded(entries) or bool(scheduler.table.errors))
