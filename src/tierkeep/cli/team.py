"""`tierkeep team list`, `show` and `standup`."""

from __future__ import annotations

import json
import time
from argparse import ArgumentParser
from dataclasses import asdict

from tierkeep.cli import checkin, install_libraries, shared_arguments
from tierkeep.cli.shared_arguments import Options
from tierkeep.features.teams import overview
from tierkeep.policy import current
from tierkeep.policy.model import Policy
from tierkeep.workspace import journal, libraries
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo, locate_pack
from tierkeep.workspace.text.sanitizer import printable

_ACTIONS = {
    "list": "show how each team stands (the default)",
    "show": "show a team's goal, roster, phases and milestones",
    "standup": "ask the agents of the active phases, and report progress",
}


def arguments(parser: ArgumentParser) -> None:
    actions = shared_arguments.actions(parser, _ACTIONS)
    for name in ("show", "standup"):
        actions[name].add_argument("name", metavar="NAME", help="the team's agent")
    actions["standup"].add_argument(
        "--dry-run", action="store_true", help="only say who would be asked"
    )


def _list(repo: Repo, policy: Policy, as_json: bool) -> int:
    teams, problems = [], []
    for name in overview.names(repo):
        try:
            teams.append(overview.load(repo, policy, name, time.time()))
            problems += teams[-1].problems
        except Refusal as refusal:
            problems.append(str(refusal))
    if as_json:
        print(json.dumps({"teams": [*map(asdict, teams)], "problems": problems}))
    else:
        lines = [f"{team.name}: {overview.headline(team)}" for team in teams]
        print(printable("\n".join(lines + problems)) or "There are no teams.")
    return int(bool(problems))


def _stand_up(repo: Repo, policy: Policy, options: Options) -> int:
    install_libraries.ensure(libraries.POLICY, repo, options.argv)
    from tierkeep.features.teams import standup
    from tierkeep.hosts.copilot.runner import launcher

    if options.dry_run:
        asked = standup.attendees(overview.load(repo, policy, options.name, time.time()))
        print(json.dumps({"asked": asked}) if options.json else printable("\n".join(asked)))
        return 0
    result = standup.run(repo, policy, options.name, launcher.runner(repo), time.time())
    if options.json:
        print(json.dumps(asdict(result)))
    return checkin.conclude(result.replies, result.digest, options.json)


def run(options: Options) -> int:
    repo = locate_pack(options.launcher)
    journal.recover(repo)
    policy = current.load(repo)
    if options.action == "standup":
        return _stand_up(repo, policy, options)
    if options.action != "show":
        return _list(repo, policy, options.json)
    team = overview.load(repo, policy, options.name, time.time())
    print(json.dumps(asdict(team)) if options.json else overview.render(team))
    return int(bool(team.problems))
