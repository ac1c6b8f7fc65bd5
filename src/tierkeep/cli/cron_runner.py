"""The processes that run jobs: `cron run`, `tick` and `serve`, the timer, the workflow's steps."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import sys
from collections.abc import Iterator
from typing import Any

from tierkeep.cli.cron_actions import outcome_line
from tierkeep.cli.parser import Options
from tierkeep.features.cron import command_jobs, reports
from tierkeep.features.cron.scheduler import Scheduler
from tierkeep.features.unattended import cancellation
from tierkeep.hosts.copilot.runner import launcher
from tierkeep.workspace import files
from tierkeep.workspace.repo import Repo

_SIGNALS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]


def _say(text: str, *, error: bool = False) -> None:
    with contextlib.suppress(OSError):  # a reader that has gone is no reason to leave runs behind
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
            warn=lambda text: _say(f"tierkeep: {text}", error=True),
            salvage=lambda agent, log: launcher.recover_killed_run(repo, agent, log),
        )
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _listen(scheduler: Scheduler, *, aloud: bool) -> list[dict[str, Any]]:
    entries: list[dict[str, Any]] = []

    def report(entry: dict[str, Any]) -> None:
        entries.append(reports.format_outcome(scheduler.store, entry))
        if aloud:
            _say(outcome_line(entries[-1]))

    scheduler.report = report
    return entries


def _all_well(entries: list[dict[str, Any]]) -> bool:
    return all(e["retried"] or e["status"] in ("ok", "missed", "dropped") for e in entries)


def _serve(scheduler: Scheduler, as_json: bool) -> int:
    scheduler.load()
    words = json.dumps if as_json else outcome_line
    scheduler.report = lambda entry: _say(words(reports.format_outcome(scheduler.store, entry)))
    _say(f"Serving {len(scheduler.table.enabled)} job(s). Ctrl-C stops.", error=True)
    scheduler.serve()
    return 0


def run(repo: Repo, options: Options) -> int:
    with _scheduler(repo) as scheduler:
        if options.action == "serve":
            return _serve(scheduler, options.json)
        entries = _listen(scheduler, aloud=not options.json)
        if options.action == "run":
            scheduler.run(options.id)
            own = [entry for entry in entries if entry["job"] == options.id][-1:]
            fine = [entry["status"] for entry in own] == ["ok"]
            if own and own[0]["log"] and not options.json:
                _say((files.read(own[0]["log"]) or b"").decode(errors="replace").rstrip())
        else:
            scheduler.tick()
            fine = _all_well(entries) and not scheduler.table.faults
    if options.json:
        _say(json.dumps({"ok": fine, "runs": entries, "faults": scheduler.table.faults}))
    return int(not fine)


def timer(repo: Repo, session: str) -> int:
    """The scheduler behind the extension's timer."""
    from tierkeep.hosts.copilot.runner.timer import Relay

    with _scheduler(repo) as scheduler:
        relay = Relay(repo, session)
        scheduler.run_agent, scheduler.stop = relay.run, relay.stop
        scheduler.takes, scheduler.ready = (lambda job: job.timer), relay.is_guarded
        scheduler.serve()
    return 0


def actions_step(repo: Repo, step: str) -> int:
    from tierkeep.features.cron import workflow_steps

    if step == "push":
        print(
            "The memory was pushed." if workflow_steps.push_memory(repo) else "No memory changed."
        )
        return 0
    with _scheduler(repo) as scheduler:
        entries = _listen(scheduler, aloud=True)
        if step == "claim":
            print(
                f"Claimed {workflow_steps.claim(scheduler, os.environ.get('JOB', ''))} firing(s)."
            )
            return 0
        scheduler.tick(claims=False)
    return int(not _all_well(entries) or bool(scheduler.table.faults))
