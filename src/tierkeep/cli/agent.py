"""`tierkeep agent new`."""

from __future__ import annotations

import time
from argparse import ArgumentParser

from tierkeep.cli.parser import Options
from tierkeep.install import newagent
from tierkeep.policy.agents import DEFAULT
from tierkeep.workspace.repo import locate_pack


def arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    summary = "write an agent's file and its memory, or whichever of them is missing"
    new = actions.add_parser("new", help=summary, description=f"{summary.capitalize()}.")
    new.add_argument("name", metavar="NAME", help="in lower case, such as release-captain")
    new.add_argument("--description", metavar="TEXT", help="when Copilot should pick this agent")


def run(options: Options) -> int:
    repo = locate_pack(options.launcher)
    for path in newagent.add(repo, options.name, options.description, time.time()):
        print(f"  {'updated' if path.endswith('.gitignore') else 'created'}  {path}")
    start = "copilot" if options.name == DEFAULT else f"copilot --agent {options.name}"
    print(f"\nWrite its mission in core.md, or start it and tell it: {start}")
    return 0
