"""`tierkeep mesh`: the workspaces and their messages, for a person."""

from __future__ import annotations

import json
import sys
import textwrap
import time
from argparse import ArgumentParser
from typing import Any

from tierkeep.approvals.human_check import require_human
from tierkeep.cli import shared_arguments
from tierkeep.cli.shared_arguments import Options
from tierkeep.features.mesh import inbox, messages, operations
from tierkeep.features.mesh.settings import MeshSettings
from tierkeep.policy import current
from tierkeep.policy.model import Policy
from tierkeep.workspace import libraries
from tierkeep.workspace.errors import Refusal, describe_os_error
from tierkeep.workspace.repo import Repo, locate_pack

_ACTIONS = {
    "list": "show the workspaces (the default)",
    "messages": "list this workspace's messages",
    "read": "show a message's thread, and leave it unread for the agents",
    "send": "leave a message for a workspace",
    "reply": "answer a message",
    "claim": "say that this repository is the one that holds its name",
    "forget": "free the name of a workspace that is gone",
}
_FOR_PEOPLE = {
    "send": "An agent calls the tool send_message.",
    "reply": "An agent calls the tool reply_to_message.",
    "claim": "Ask the person to run it in a terminal.",
    "forget": "Ask the person to run it in a terminal.",
}
_MAX_LISTED = 100_000


def arguments(parser: ArgumentParser) -> None:
    each = shared_arguments.actions(parser, _ACTIONS, unlisted=operations.CHILD)
    add = each["messages"].add_argument
    add("--status", choices=inbox.STATUSES, default="open", help="which (default: open)")
    add(
        "--limit",
        type=shared_arguments.count(_MAX_LISTED),
        default=50,
        metavar="N",
        help="how many (default: 50)",
    )
    for name in ("send", "forget"):
        each[name].add_argument("name", metavar="WORKSPACE", help="its name")
    for name in ("read", "reply"):
        each[name].add_argument("id", metavar="ID", help="the message's id")
    for name in ("send", "reply"):
        each[name].add_argument("text", metavar="TEXT", help="the message")
        each[name].add_argument("--priority", choices=messages.PRIORITIES, help="how urgent it is")
    each["send"].add_argument("--notice", action="store_true", help="it needs no reply")
    each["reply"].add_argument("--needs-reply", action="store_true", help="it asks something back")


def _open(options: Options) -> tuple[Repo, Policy]:
    repo = locate_pack(options.launcher)
    policy = current.load(repo)
    if policy.problem:
        print(f"tierkeep: {policy.problem}", file=sys.stderr)
    if MeshSettings(policy).url:
        libraries.require(libraries.EXTRAS["postgres"], repo, options.argv)
    return repo, policy


def _run_as_child(options: Options) -> int:
    try:
        print(json.dumps(operations.perform_in_process(*_open(options), **json.load(sys.stdin))))
    except (Refusal, OSError) as error:
        cause = describe_os_error(error) if isinstance(error, OSError) else str(error)
        print(json.dumps({"error": cause}))
        return 1
    return 0


def _request(action: str, options: Options) -> tuple[str, dict[str, Any]]:
    if action == "list":
        return "workspaces", {}
    if action == "messages":
        return action, {"status": options.status, "limit": options.limit}
    if action == "read":
        return action, {"id": options.id, "mark": False}
    content = {"agent": "a person", "text": options.text}
    if options.priority:
        content["priority"] = options.priority
    if action == "send":
        return action, {**content, "to": options.name, "needs_reply": not options.notice}
    return action, {**content, "id": options.id, "needs_reply": options.needs_reply}


def _format_message(message: dict[str, Any]) -> str:
    state = ", needs a reply" if message["needs_reply"] else ""
    if message.get("overdue"):
        state = ", overdue"
    head = "{id}  {sent:.16}  {from} ({agent}) to {to}  {priority}, {status}".format_map(message)
    text = textwrap.indent(message.get("text") or message["preview"], "    ")
    return f"{head}{state}\n{text}"


def _format_result(action: str, result: dict[str, Any]) -> list[str]:
    if action == "list":
        form = "{name}  seen: {last_seen:.16}  unread: {unread}  {description}"
        head = "This is {you}, on {store}.".format_map(result)
        return [head, *map(form.format_map, result["workspaces"])]
    if action == "messages":
        count = f"{len(result['messages'])} of {result['total']} shown."
        return [
            *map(_format_message, result["messages"]),
            count if result["total"] else "There are none.",
        ]
    if action == "read":
        return [*map(_format_message, result["thread"])]
    forms = {
        "claim": "This repository is {claimed}.",
        "forget": "The name {forgotten} is free. Messages that it had not read: {unread}.",
    }
    sent = "Already sent" if result.get("already_sent") else "Sent"
    return [forms.get(action, sent + " to {to} as {id}.").format_map(result)]


def run(options: Options) -> int:
    action = options.action or "list"
    if action == operations.CHILD:
        return _run_as_child(options)
    if action in _FOR_PEOPLE:
        require_human(f"runs `tierkeep mesh {action}`", _FOR_PEOPLE[action])
    (repo, policy), now = _open(options), time.time()
    if action == "claim":
        result = operations.claim(repo, policy, now)
    elif action == "forget":
        result = operations.forget(policy, options.name, now)
    else:
        result = operations.perform(repo, policy, *_request(action, options), now)
    print(
        json.dumps(result, indent=2) if options.json else "\n".join(_format_result(action, result))
    )
    return 0
