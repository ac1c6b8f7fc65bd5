"""`tierkeep forget`."""

from __future__ import annotations

import dataclasses
import json
import time
from argparse import ArgumentParser

from tierkeep.admin import entries
from tierkeep.cli.shared_arguments import Options
from tierkeep.workspace.repo import locate_pack
from tierkeep.workspace.text.sanitizer import one_line


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="from `tierkeep show` or `tierkeep recall`")
    parser.add_argument("--agent", help="whose entry, if several agents have that id")
    parser.add_argument("--json", action="store_true", help="report as JSON")


def _line(entry: entries.Found) -> str:
    return f"{one_line(entry.id, 20)}: {one_line(entry.text, 200)}"


def run(options: Options) -> int:
    done = entries.forget(locate_pack(options.launcher), options.id, time.time(), options.agent)
    if options.json:
        print(json.dumps(dataclasses.asdict(done)))
        return 0
    for entry in done.removed:
        print(f"Forgot {_line(entry)}")
    for entry in done.similar:
        print(f"Kept, though it is similar, {_line(entry)}")
    if done.is_note:
        print("It is a team note too. To remove its file, run `tierkeep share` and commit.")
    if done.is_in_instructions:
        print("An instructions file such as AGENTS.md says it too. Remove it there as well.")
    print("`tierkeep undo` brings it back.")
    return 0
