"""`tierkeep undo`."""

from __future__ import annotations

import json
import os
import time
from argparse import ArgumentParser

from tierkeep.approvals import requests
from tierkeep.approvals.people import only_a_person
from tierkeep.cli.history import described, show
from tierkeep.cli.parser import Options
from tierkeep.guard import governed
from tierkeep.guard.second import aside
from tierkeep.memory import history, undoing
from tierkeep.policy import current
from tierkeep.workspace import files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import Change, Removal, Writer
from tierkeep.workspace.repo import Repo, locate_pack

# Nobody who types a bare `undo` means these.
_ONLY_BY_ID = (history.UNDO, history.REPORT, history.CHECKOUT, "create", "merge", "carry")


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", nargs="?", help="from history; none means the latest")
    parser.add_argument("--agent", metavar="AGENT", help="the latest of this agent's writes")
    parser.add_argument("--json", action="store_true", help="report as JSON")


def _latest(repo: Repo, every: list[history.Write], agent: str | None, now: float) -> history.Write:
    waiting = {request.id for request in requests.waiting(repo, now)}
    standing = [
        write
        for write in every
        if not write.undone_by and write.kind not in _ONLY_BY_ID and agent in (None, write.agent)
        if write.kind != history.ROLLBACK or write.request in waiting
    ]
    if not standing:
        raise Refusal("There is nothing to undo. `tierkeep history` lists this work tree's writes.")
    # The hook notes unsaved work as a session ends, which is after any rollback in it.
    chosen = next((write for write in standing if write.kind != "record"), standing[0])
    return chosen if chosen.kind == history.ROLLBACK else standing[0]


def _chosen(repo: Repo, options: Options, now: float) -> history.Write:
    every = history.writes(repo)
    if options.id is None:
        return _latest(repo, every, options.agent, now)
    write = history.find(every, options.id)
    if write.undone_by:
        raise Refusal(
            f"Write {write.id} is undone already. `tierkeep undo {write.undone_by}` brings it back."
        )
    return write


def _plain(repo: Repo, name: str) -> bytes | None:
    path = repo.path(name)
    return files.read(path) if os.path.isfile(path) and not os.path.islink(path) else None


def _swap_versions(repo: Repo, write: history.Write, now: float) -> None:
    """The second line keeps links and folders too, so it is what moves them."""
    if write.request not in {request.id for request in requests.waiting(repo, now)}:
        raise Refusal(
            f"Request {write.request} has been answered or has expired. For 30 days, its versions "
            f"stay in {aside.place(repo, write.request)}."
        )
    request, returning = requests.find(repo, write.request, now), write.kind == history.ROLLBACK
    names = list(request.payload["files"])
    with governed.changing_the_tree(repo, now, accepted=names) as writer:
        before = {name: _plain(repo, name) for name in names}
        (aside.accept if returning else aside.put_back)(repo, request.id, names)
        changes = [
            Removal(name, old) if new is None else Change(name, old, new)
            for name, old in before.items()
            if (new := _plain(repo, name)) != old
        ]
        writer.record(history.UNDO, changes, now, **undoing.facts(write))
    requests.answer(repo, request, returning, now)


def run(options: Options) -> int:
    repo, now = locate_pack(options.launcher), time.time()
    only_a_person("takes a write back")
    policy, warnings = current.load(repo), []
    governed.before_a_write(repo, now)
    with Writer(repo) as writer:
        write = _chosen(repo, options, now)
        if not write.request:
            warnings = undoing.undo(writer, policy, write, now)
    if write.request:
        _swap_versions(repo, write, now)
    done = next(w for w in history.writes(repo) if w.line.get("undoes") == write.id)
    if options.json:
        print(json.dumps({**described(repo, done), "warnings": warnings}))
        return 0
    show(described(repo, done), in_full=False)
    back = f"Took back the {write.kind} of {write.line['at']}. To redo it: tierkeep undo {done.id}"
    print("\n".join([*warnings, back]))
    return 0
