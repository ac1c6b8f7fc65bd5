"""`tierkeep approve`."""

from __future__ import annotations

import json
import sys
import textwrap
import time
from argparse import ArgumentParser

from tierkeep.approvals import requests
from tierkeep.cli.parser import Options
from tierkeep.cli.people import only_a_person
from tierkeep.guard import governed
from tierkeep.guard.second import aside
from tierkeep.memory.caller import from_stamp
from tierkeep.secrets import hidden
from tierkeep.workspace import clock, files
from tierkeep.workspace.baseline import Baseline
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo, locate_pack

_REPORTED = ("id", "kind", "agent", "summary", "detail", "answer")


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", nargs="?", help="the request to grant; none lists them")
    parser.add_argument("--deny", action="store_true", help="refuse it instead")
    parser.add_argument("--json", action="store_true", help="report as JSON")


def _facts(request: requests.Request) -> dict[str, object]:
    times = {"created": clock.stamp(request.created), "expires": clock.stamp(request.expires)}
    return {**{name: getattr(request, name) for name in _REPORTED}, **times}


def _show(request: requests.Request, now: float) -> None:
    when = clock.age(request.created, now)
    print(f"{request.id}  {request.agent} asked {when} to {request.summary}")
    print(textwrap.indent(hidden.reveal(request.detail), "    "))


def _list(repo: Repo, as_json: bool, now: float) -> None:
    waiting = requests.waiting(repo, now)
    if as_json:
        print(json.dumps({"requests": [_facts(request) for request in waiting]}))
        return
    for request in waiting:
        _show(request, now)
    print("Grant one with `tierkeep approve ID`, or add --deny." if waiting else "Nothing waits.")


def _settle_files(repo: Repo, request: requests.Request, accepted: bool, now: float) -> str:
    signatures: dict[str, list[int]] = request.payload["files"]
    names = list(signatures)
    if request.kind == "change":
        for name in names if accepted else ():
            if name in Baseline(repo).held and files.signature(repo.path(name)) != signatures[name]:
                raise Refusal(f"{name} has changed again since request {request.id}.")
    with governed.changing_the_tree(repo, now, accepted=names):
        if request.kind == "rollback":
            aside.accept(repo, request.id, names)
        elif not accepted:
            aside.put_back(repo, request.id, names)
    kept = aside.place(repo, request.id)
    return f"{'Accepted' if accepted else 'Put back'}. The other version is in {kept}."


def _refuse(repo: Repo, request: requests.Request, now: float) -> str:
    return _settle_files(repo, request, False, now) if request.kind == "change" else "Refused."


def _carry_out(repo: Repo, request: requests.Request, now: float) -> str:
    if request.kind == "exception":
        return "Granted, for one call. Tell the agent to make it again."
    if request.kind != "core":
        return _settle_files(repo, request, True, now)
    from tierkeep.tools import calling, memory

    try:
        memory.grant(calling.Call(repo, from_stamp(request.payload["caller"]), now), request)
    except Refusal as refusal:
        raise Refusal(f"Request {request.id} can no longer be carried out. {refusal}") from None
    return f"Granted, and saved to the memory of {request.agent}."


def run(options: Options) -> int:
    repo, now = locate_pack(options.launcher), time.time()
    requests.expire(repo, now)
    aside.expire(repo, now - requests.KEEP)
    if options.id is None and options.deny:
        print("tierkeep approve: --deny needs the ID of a request.", file=sys.stderr)
        return 2
    if options.id is None:
        _list(repo, options.json, now)
        return 0
    only_a_person("answers a request")
    request = requests.find(repo, options.id, now)
    outcome = (_refuse if options.deny else _carry_out)(repo, request, now)
    requests.answer(repo, request, not options.deny, now)
    if options.json:
        print(json.dumps(_facts(request)))
    else:
        _show(request, now)
        print(outcome)
    return 0
