"""`tierkeep approve`."""

from __future__ import annotations

import json
import sys
import textwrap
import time
from argparse import ArgumentParser

from tierkeep.admin import answers, approval_preview, file_change_requests
from tierkeep.approvals import messages
from tierkeep.approvals.requests import ApprovalRequest
from tierkeep.cli.shared_arguments import Options
from tierkeep.workspace import clock
from tierkeep.workspace.repo import Repo, locate_pack
from tierkeep.workspace.text import hidden_characters

_VERBS = ("list", "grant", "refuse", "answer", "reopen")
_FORMS = "list, grant ID, refuse ID, answer ID TEXT or reopen ID"


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "words",
        metavar="WORD",
        nargs="*",
        help=f"{_FORMS}; an ID alone approves it (default: list)",
    )
    parser.add_argument("--deny", action="store_true", help="refuse the ID instead")
    parser.add_argument("--reason", metavar="TEXT", help="what to tell the agent with a refusal")
    parser.add_argument("--denied", action="store_true", help="also list calls that were denied")
    parser.add_argument("--json", action="store_true", help="report as JSON")


def _diffs(repo: Repo, request: ApprovalRequest) -> dict[str, str]:
    """The changes that approving would make to files, which a person cannot judge by name alone."""
    if request.kind not in file_change_requests.KINDS:
        return {}
    preview = approval_preview.preview(repo, request)
    if preview.why_incomplete:
        return {**preview.diffs, "(not all is shown)": preview.why_incomplete}
    return preview.diffs


def _show(request: ApprovalRequest, now: float, diffs: dict[str, str]) -> None:
    when = clock.age(request.created, now)
    heading = f"{request.id}  {request.agent} asked {when} to {request.summary}"
    print(hidden_characters.reveal(heading))
    lines = [request.detail, messages.folder_note(request)]
    if diffs:
        lines = ["Accepting makes this change:"]
        if request.kind == "change":
            lines = ["Accepting keeps this change, and refusing takes it back:"]
        for name, diff in diffs.items():
            lines += [name, textwrap.indent(diff, "  ")]
    if request.answer is None and request.kind == "clarification":
        lines.append(f"To answer: tierkeep approve answer {request.id} TEXT")
    elif request.answer is None and request.kind == "approval":
        lines.append(messages.deadline(request))
    print(textwrap.indent(hidden_characters.reveal("\n".join(filter(None, lines))), "    "))


def _as_json(repo: Repo, request: ApprovalRequest) -> dict[str, object]:
    described, diffs = answers.describe(request), _diffs(repo, request)
    return {**described, "diffs": diffs} if diffs else described


def _list(repo: Repo, options: Options, now: float) -> None:
    """A denied call can be let through, but no agent waits for that."""
    pending = answers.pending(repo, now)
    if options.json:
        print(json.dumps({"requests": [_as_json(repo, request) for request in pending]}))
        return
    shown = [request for request in pending if options.denied or request.kind != "exception"]
    for request in shown:
        _show(request, now, _diffs(repo, request))
    print("Approve one with `tierkeep approve ID`, or add --deny." if shown else "Nothing waits.")
    if denied := len(pending) - len(shown):
        print(f"Denied calls that you could let through: {denied}. See them with --denied.")


def _split_verb(options: Options) -> tuple[str, list[str]]:
    words: list[str] = options.words
    if words and words[0] in _VERBS:
        return words[0], words[1:]
    if options.deny:
        return "refuse", words
    return "grant" if words else "list", words


def _usage_error(options: Options, verb: str, rest: list[str]) -> str | None:
    if options.deny and verb != "refuse":
        return f"--deny does not go with {verb}."
    if options.denied and verb != "list":
        return "--denied goes only with list."
    if options.reason is not None and verb != "refuse":
        return "--reason goes only with refuse."
    if verb != "list" and not rest:
        return f"{'--deny' if options.deny else verb} needs the ID of a request."
    if verb == "answer":
        return None if rest[1:] else "answer needs the text of the answer, after the ID."
    return f"give one of {_FORMS}." if len(rest) > (0 if verb == "list" else 1) else None


def run(options: Options) -> int:
    repo, now = locate_pack(options.launcher), time.time()
    verb, rest = _split_verb(options)
    if error := _usage_error(options, verb, rest):
        print(f"tierkeep approve: {error}", file=sys.stderr)
        return 2
    if verb == "list":
        _list(repo, options, now)
        return 0
    shown = [request for request in answers.pending(repo, now) if request.id == rest[0]]
    diffs = _diffs(repo, shown[0]) if shown else {}
    if verb == "answer":
        request, outcome = answers.answer(repo, rest[0], " ".join(rest[1:]), now)
    elif verb == "refuse":
        request, outcome = answers.refuse(repo, rest[0], now, options.reason or "")
    else:
        act = answers.approve if verb == "grant" else answers.reopen
        request, outcome = act(repo, rest[0], now)
    if options.json:
        print(json.dumps(answers.describe(request)))
    else:
        _show(request, now, diffs)
        print(outcome)
    return 0
