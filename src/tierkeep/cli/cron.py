"""`tierkeep cron`."""

from __future__ import annotations

import json
import os
import time
from argparse import ArgumentParser

from tierkeep.cli import shared_arguments
from tierkeep.cli.shared_arguments import Options
from tierkeep.hosts.constants import COMMAND_VARIABLES
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo, locate_pack

_ACTIONS = {
    "list": "show each job, its next run and its last outcome",
    "next": "show the upcoming runs",
    "history": "show a job's last runs, and where their output is",
    "run": "run one job now",
    "tick": "run what is due, and end",
    "serve": "run jobs as they come due, until stopped",
    "init": "add a daily audit and a weekly maintain to cron.json",
    "export": "write a GitHub Actions workflow that runs the jobs",
}


def arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    for name, summary in _ACTIONS.items():
        action = actions.add_parser(
            name, help=summary, description=shared_arguments.sentence(summary)
        )
        if name in ("run", "history", "next"):
            action.add_argument("id", metavar="ID", nargs="?" if name == "next" else None)
        if name == "next":
            action.add_argument(
                "-n", type=shared_arguments.count(), default=10, metavar="N", help="how many (10)"
            )
        if name == "export":
            action.add_argument("--print", action="store_true", help="print it, and write nothing")
        action.add_argument("--json", action="store_true", help="report as JSON")


def _descends_from_a_session(repo: Repo) -> bool:
    """Only this part of `require_human` applies: the rest would refuse a start by systemd."""
    from tierkeep.workspace import open_calls, process_table

    hosts = [(call.host, call.since) for call in open_calls.list_open(repo) if call.host]
    return any(
        host.split(".")[-2:-1] == [str(process.id)] and process.started <= since
        for process in (process_table.ancestors() if hosts else ())
        for host, since in hosts
    )


def refuse_agents(repo: Repo | None = None) -> None:
    """Jobs have permissions of their own, which an agent must not borrow.

    With `repo`, a script that has dropped the variable is found too.
    """
    if any(name in os.environ for name in COMMAND_VARIABLES) or (
        repo and _descends_from_a_session(repo)
    ):
        raise Refusal(
            "Only a person runs the scheduler, in a terminal outside Copilot. To do a job's work "
            "now, dispatch its agent with the task tool, as the skill cron-dispatch says."
        )


def _is_idle(repo: Repo) -> bool:
    """Most ticks end here, before any library is looked for."""
    from tierkeep.features.cron import cron_file
    from tierkeep.features.cron.store import CronStore
    from tierkeep.workspace.digests import digest

    try:
        return CronStore(repo).is_idle(digest(cron_file.read(repo) or b""), time.time())
    except ValueError:
        return False


def _init(repo: Repo, options: Options) -> int:
    from tierkeep.approvals.human_check import require_human
    from tierkeep.features.cron import default_jobs

    require_human("adds jobs to cron.json", repo=repo)
    added = default_jobs.add_shipped(repo, time.time())
    outcome = f"Added to cron.json: {', '.join(added)}." if added else "cron.json has both already."
    advice = "Jobs run under `tierkeep cron serve`, or `tierkeep cron tick` each minute."
    print(json.dumps({"added": added}) if options.json else f"{outcome} {advice}")
    return 0


def run(options: Options) -> int:
    repo = locate_pack(options.launcher)
    if options.action == "init":
        return _init(repo, options)
    if options.action in ("run", "tick", "serve"):
        refuse_agents()
    if options.action in ("tick", "serve"):
        from tierkeep.approvals import notifications

        notifications.watch_held(repo)
    if options.action == "tick" and _is_idle(repo):
        if options.json:
            print('{"ok": true, "runs": [], "faults": []}')
        return 0
    if options.action in ("tick", "serve"):
        refuse_agents(repo)
    if options.action == "tick":  # A crontab runs this, where nobody would see an install.
        from tierkeep.workspace import libraries

        libraries.require(["cronsim"], repo, options.argv)
    else:
        from tierkeep.cli import install_libraries

        install_libraries.ensure(["cronsim"], repo, options.argv)
    from tierkeep.cli import cron_actions

    return cron_actions.run(repo, options)
