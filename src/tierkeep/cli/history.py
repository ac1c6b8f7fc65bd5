"""`tierkeep history`."""

from __future__ import annotations

import json
import textwrap
import time
from argparse import ArgumentParser
from typing import Any

from tierkeep.admin.write_diffs import describe
from tierkeep.cli.shared_arguments import Options
from tierkeep.memory import history, refresh, store
from tierkeep.policy import current
from tierkeep.workspace.repo import locate_pack
from tierkeep.workspace.text.sanitizer import one_line

_LINES_LISTED = 20


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", nargs="?", help="show one write in full")
    parser.add_argument("--agent", metavar="AGENT", help="only this agent's writes")
    parser.add_argument("-n", type=int, default=20, metavar="N", help="the last N; 0 for all (20)")
    parser.add_argument("--json", action="store_true", help="report as JSON")


def show(write: dict[str, Any], *, in_full: bool) -> None:
    """In a list, records are left out beside other files, whose diffs they mostly repeat."""
    words = [write["id"], write["at"], write["kind"], write.get("agent")]
    for name in ("by", "run", "undoes", "answers", "undone_by"):
        words.append(write.get(name) and f"{name.replace('_', ' ')} {write[name]}")
    print(one_line("  ".join(filter(None, words)), 400))
    only_records = all(file.get("records") for file in write["files"])
    for change in () if write["files"] else write.get("changes", ()):
        print(f"  {one_line(change)}")
    for file in write["files"]:
        print(f"  {one_line(file['path'], 400)}")
        lines = file["diff"].splitlines()
        if not in_full and file.get("records") and not only_records:
            continue
        if not in_full and len(lines) > _LINES_LISTED:
            lines[_LINES_LISTED:] = [f"… `tierkeep history {write['id']}` has the rest"]
        if lines:
            print(textwrap.indent("\n".join(lines), "    "))


def run(options: Options) -> int:
    repo = locate_pack(options.launcher)
    refresh.refresh_all(repo, current.load(repo), time.time())
    writes = history.writes(repo)
    if options.id is not None:
        writes = [history.find(writes, options.id)]
    elif options.agent:
        writes = [write for write in writes if write.agent == options.agent]
        if not writes:
            store.for_agent(repo, current.load(repo), options.agent)  # Refuses a mistyped name.
    listed = [describe(repo, write) for write in writes[: max(options.n, 0) or None]]
    if options.json:
        print(json.dumps({"writes": listed}))
        return 0
    for write in listed:
        show(write, in_full=options.id is not None)
    if not listed:
        print("The journal of this work tree has no such write. `git log -p` goes further back.")
    return 0
