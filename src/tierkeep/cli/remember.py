"""`tierkeep remember`."""

from __future__ import annotations

import json
import os
import time
from argparse import ArgumentParser
from typing import Any, cast

from tierkeep.admin import entries
from tierkeep.cli.shared_arguments import Options
from tierkeep.memory import tiers
from tierkeep.memory.arguments import EntryChange
from tierkeep.workspace.repo import Repo, locate_pack
from tierkeep.workspace.text.sanitizer import one_line


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("words", metavar="TEXT", nargs="+", help="what agents should know")
    place = parser.add_mutually_exclusive_group()
    for flag, section, meaning in (
        ("--fact", tiers.FACTS, "save a fact that every agent is told at its start"),
        ("--lesson", tiers.HISTORY, "save a lesson, which is recalled only when it matters"),
    ):
        place.add_argument(flag, dest="section", action="store_const", const=section, help=meaning)
    place.add_argument("--section", metavar="NAME", help=f"save it here (default: {tiers.RULES})")
    place.add_argument("--replace", dest="id", metavar="ID", help="correct this entry or note")
    parser.add_argument(
        "--file",
        dest="cites",
        action="append",
        metavar="PATH",
        help="recall it when an agent reads this file; may be repeated",
    )
    parser.add_argument("--avoid", metavar="COMMAND", help="hold this command once in a session")
    parser.add_argument("--instead", metavar="COMMAND", help="the command to use in its place")
    parser.add_argument("--expires", metavar="DAY", help="the last day on which it holds")
    parser.add_argument(
        "--private",
        dest="share",
        action="store_const",
        const=False,
        help="keep it in this clone, and do not offer it to the team",
    )
    parser.add_argument("--agent", help="whose memory (default: default)")
    parser.add_argument("--json", action="store_true", help="report as JSON")


def _entry(repo: Repo, options: Options) -> EntryChange:
    names = ("section", "id", "avoid", "instead", "expires", "share")
    given = {name: value for name in names if (value := getattr(options, name)) is not None}
    if options.cites:
        given["cites"] = [repo.relative(os.path.abspath(path)) or path for path in options.cites]
    return cast(EntryChange, {"text": " ".join(options.words), **given})


def _report(options: Options, result: dict[str, Any]) -> None:
    part = result.get("project_facts", result)
    if options.id:
        print(f"Corrected {one_line(options.id)}.")
    else:
        section = tiers.section_named(options.section or tiers.RULES) or options.section
        print(f"Saved as {part['added'][0]}, in {one_line(section)}.")
    for remark in part.get("notes", ()):
        print(one_line(remark, 400))
    if part.get("queued_notes"):
        print(
            "To give it to the team, run `tierkeep share` and commit. An agent's commit does too."
        )


def run(options: Options) -> int:
    repo = locate_pack(options.launcher)
    write = entries.correct if options.id else entries.remember
    result = write(repo, _entry(repo, options), time.time(), options.agent)
    if options.json:
        print(json.dumps(result))
    else:
        _report(options, result)
    return 0
