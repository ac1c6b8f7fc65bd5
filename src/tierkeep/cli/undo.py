"""`tierkeep undo`."""

from __future__ import annotations

import json
import time
from argparse import ArgumentParser

from tierkeep.admin import undo
from tierkeep.admin.write_diffs import describe
from tierkeep.cli.history import show
from tierkeep.cli.shared_arguments import Options
from tierkeep.workspace.repo import locate_pack


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", nargs="?", help="from history; none means the latest")
    parser.add_argument("--agent", metavar="AGENT", help="the latest of this agent's writes")
    parser.add_argument("--json", action="store_true", help="report as JSON")


def run(options: Options) -> int:
    repo = locate_pack(options.launcher)
    write, done, warnings = undo.undo(repo, options.id, time.time(), options.agent)
    if options.json:
        print(json.dumps({**describe(repo, done), "warnings": warnings}))
        return 0
    show(describe(repo, done), in_full=False)
    back = f"Undid the {write.kind} of {write.line['at']}. To redo it: tierkeep undo {done.id}"
    print("\n".join([*warnings, back]))
    return 0
