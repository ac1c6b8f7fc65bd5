"""`tierkeep show`."""

from __future__ import annotations

import json
import os
import time
from argparse import ArgumentParser

from tierkeep.admin import preview
from tierkeep.approvals.human_check import require_human
from tierkeep.cli.shared_arguments import Options
from tierkeep.memory import refresh, store
from tierkeep.policy import agents, current
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import locate_pack
from tierkeep.workspace.text.sanitizer import one_line, printable


def arguments(parser: ArgumentParser) -> None:
    subject = parser.add_mutually_exclusive_group()
    subject.add_argument(
        "words",
        metavar="PROMPT_OR_FILE",
        nargs="*",
        default=[],
        help="show what this would recall (default: what a session starts with)",
    )
    subject.add_argument("--prompt", metavar="TEXT", help="take it as a prompt, whatever it is")
    subject.add_argument("--file", metavar="PATH", help="take it as a file, even one that is gone")
    parser.add_argument("--agent", default=agents.DEFAULT, help="whose memory (default: default)")
    parser.add_argument("--json", action="store_true", help="report as JSON")


def run(options: Options) -> int:
    repo, now = locate_pack(options.launcher), time.time()
    require_human("uses `tierkeep show`", "An agent calls memory_load.", repo=repo)
    memory = store.for_agent(repo, current.load(repo), options.agent)
    if not agents.has_memory(repo, memory.agent):
        raise store.no_memory_error(repo, memory.agent)
    refresh.refresh(memory, now)
    words = " ".join(options.words)
    if file := options.file or (words if os.path.isfile(words) else None):
        if not (path := repo.relative(os.path.abspath(file))):
            raise Refusal(f"{one_line(file)} is not a file in this repository.")
        moment, (text, ids) = "file", preview.for_file(memory, path, now)
    elif prompt := options.prompt or words:
        moment, (text, ids) = "prompt", preview.for_prompt(memory, prompt, now)
    else:
        moment, (text, ids) = "start", preview.at_start(memory, now)
    if options.json:
        print(json.dumps({"agent": memory.agent, "moment": moment, "ids": ids, "text": text}))
    elif text:
        print(printable(text))
    else:
        print(f"This {moment} recalls nothing. `tierkeep show` lists what every session is told.")
    return 0
