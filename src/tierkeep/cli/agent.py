"""`tierkeep agent new`."""

from __future__ import annotations

import time
from argparse import ArgumentParser

from tierkeep.cli import shared_arguments
from tierkeep.cli.shared_arguments import Options
from tierkeep.install import new_agent
from tierkeep.policy import agents
from tierkeep.workspace.repo import locate_pack


def arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    summary = "write an agent's file and its memory, or whichever of them is missing"
    new = actions.add_parser("new", help=summary, description=shared_arguments.sentence(summary))
    new.add_argument("name", metavar="NAME", help="in lower case, such as release-captain")
    new.add_argument("--description", metavar="TEXT", help="when Copilot should pick this agent")
    new.add_argument(
        "--kind",
        choices=agents.KINDS,
        help="domain: memory, dispatches nobody; task: neither; orchestrator: no memory, "
        "dispatches; team: memory, dispatches its roster (default: memory, and no limits)",
    )
    new.add_argument("--goal", metavar="TEXT", help="what a team is to achieve")


def run(options: Options) -> int:
    repo = locate_pack(options.launcher)
    name, now = options.name, time.time()
    for path in new_agent.add(repo, name, options.description, now, options.kind, options.goal):
        print(f"  {'updated' if path.endswith('.gitignore') else 'created'}  {path}")
    start = "copilot" if name == agents.DEFAULT else f"copilot --agent {name}"
    if agents.has_memory(repo, name):
        print(f"\nWrite its mission in core.md, or start it and tell it: {start}")
    else:
        print(f"\nWrite its instructions in that file, and start it: {start}")
    return 0
