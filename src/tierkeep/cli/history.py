"""`tierkeep history`."""

from __future__ import annotations

import json
import os
import textwrap
from argparse import ArgumentParser
from typing import Any

from tierkeep.cli.parser import Options
from tierkeep.guard.second import aside
from tierkeep.memory import history, reverting, store
from tierkeep.policy import current
from tierkeep.secrets.quoting import one_line
from tierkeep.workspace import files, journal
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo, locate_pack

_FACTS = ("id", "at", "kind", "agent", "by", "session", "run", "undoes", "request", "changes")
_LINES_LISTED = 20


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", nargs="?", help="show one write in full")
    parser.add_argument("--agent", metavar="AGENT", help="only this agent's writes")
    parser.add_argument("-n", type=int, default=20, metavar="N", help="the last N; 0 for all (20)")
    parser.add_argument("--json", action="store_true", help="report as JSON")


def _set_aside(repo: Repo, write: history.Write) -> list[history.Versions]:
    """A rollback goes from the version that was set aside to the one that was put back."""
    names = set()
    for version in (aside.CHANGED, aside.BEFORE):
        top = aside.place(repo, write.request, version)
        for folder, _, held in os.walk(top):
            names.update([os.path.relpath(os.path.join(folder, name), top) for name in held])

    def read(version: str, name: str) -> bytes | None:
        path = aside.place(repo, write.request, version, name)
        return files.read(path) if os.path.isfile(path) and not os.path.islink(path) else None

    return [
        history.Versions(name, read(aside.CHANGED, name), read(aside.BEFORE, name))
        for name in sorted(name.replace(os.sep, "/") for name in names)
    ]


def described(repo: Repo, write: history.Write) -> dict[str, Any]:
    facts = {name: write.line[name] for name in _FACTS if write.line.get(name)}
    facts["undone_by"] = write.undone_by or None
    try:
        found = _set_aside(repo, write) if write.kind == history.ROLLBACK else write.versions(repo)
    except Refusal as refusal:
        return {**facts, "files": [{"path": p, "diff": str(refusal)} for p in write.paths]}
    facts["files"] = [
        {"path": v.path, "diff": v.diff, "records": reverting.is_records(v.after or v.before)}
        for v in found
    ]
    return facts


def show(facts: dict[str, Any], *, in_full: bool) -> None:
    """In a list, records are left out beside other files, whose diffs they mostly repeat."""
    words = [facts["id"], facts["at"], facts["kind"], facts.get("agent")]
    for name in ("by", "run", "undoes", "undone_by"):
        words.append(facts.get(name) and f"{name.replace('_', ' ')} {facts[name]}")
    print(one_line("  ".join(filter(None, words)), 400))
    only_records = all(file.get("records") for file in facts["files"])
    for change in () if facts["files"] else facts.get("changes", ()):
        print(f"  {one_line(change)}")
    for file in facts["files"]:
        print(f"  {one_line(file['path'], 400)}")
        lines = file["diff"].splitlines()
        if not in_full and file.get("records") and not only_records:
            continue
        if not in_full and len(lines) > _LINES_LISTED:
            lines[_LINES_LISTED:] = [f"… `tierkeep history {facts['id']}` has the rest"]
        if lines:
            print(textwrap.indent("\n".join(lines), "    "))


def run(options: Options) -> int:
    repo = locate_pack(options.launcher)
    journal.recover(repo)
    writes = history.writes(repo)
    if options.id is not None:
        writes = [history.find(writes, options.id)]
    elif options.agent:
        writes = [write for write in writes if write.agent == options.agent]
        if not writes:
            store.of(repo, current.load(repo), options.agent)  # to refuse a name that is mistyped
    listed = [described(repo, write) for write in writes[: max(options.n, 0) or None]]
    if options.json:
        print(json.dumps({"writes": listed}))
        return 0
    for facts in listed:
        show(facts, in_full=options.id is not None)
    if not listed:
        print("The journal of this work tree has no such write. `git log -p` goes further back.")
    return 0
