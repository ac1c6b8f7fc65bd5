"""The messages that tell a person or an agent about a request."""

from __future__ import annotations

from tierkeep.approvals import requests
from tierkeep.approvals.requests import ApprovalRequest
from tierkeep.workspace import clock, jsontext
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line, sanitize

MAX_REPLY_LENGTH = 4000


def how_to_answer(repo: Repo, request: ApprovalRequest) -> str:
    """The text ends in a command, so put it last in a message."""
    if request.kind != "clarification":
        return request.how_to_approve(repo)
    anywhere = repo.command("approve", "answer", request.id, "TEXT")
    return f"tierkeep approve answer {request.id} TEXT or, with nothing installed:\n{anywhere}"


def deadline(request: ApprovalRequest) -> str:
    then = f"the fallback is: {request.fallback}"
    if request.kind != "approval":
        then = "it is refused."
    return f"With no answer by {clock.stamp(request.expires)}, {then}"


def folder_note(request: ApprovalRequest) -> str:
    """Name the only folder in which the approved call may run. Other requests have none."""
    if request.folder == ".":
        return "In the repository's root"
    return f"In the folder {_quoted(sanitize(request.folder, 4000))}" if request.folder else ""


def notification_text(repo: Repo, request: ApprovalRequest) -> str:
    lines = [f"{request.agent} asks to {request.summary}", sanitize(request.detail, 4000)]
    if request.kind == "clarification":
        return "\n".join([*lines, f"To answer, run {how_to_answer(repo, request)}"])
    refuse = f"To refuse, run tierkeep approve refuse {request.id}"
    lines += [folder_note(request), deadline(request), refuse]
    return "\n".join(filter(None, [*lines, f"To approve, run {request.how_to_approve(repo)}"]))


def _quoted(reply: str) -> str:
    return jsontext.dumps(reply) if not reply.isprintable() or '"' in reply else f'"{reply}"'


def outcome(request: ApprovalRequest, now: float) -> str:
    """Tell the agent what became of a request that is no longer pending."""
    reply = _quoted(sanitize(request.reply, 2 * MAX_REPLY_LENGTH))
    fallback = f" Follow its fallback: {request.fallback}" if request.kind == "approval" else ""
    if request.answer == requests.TIMED_OUT:
        return f"Nobody answered in time, so it has timed out and is not approved.{fallback}"
    if request.answer == "answered":
        return f"A person has answered, so the action is no longer held. The answer is: {reply}"
    reason = f" Their reason: {reply}" if request.reply else ""
    if request.kind == "clarification":
        return f"A person has dismissed the question, so the action is no longer held.{reason}"
    if request.answer == "refused":
        return f"A person has refused it.{reason}{fallback}"
    if request.kind not in requests.FOR_A_CALL:
        return "A person has approved it, and it has been carried out."
    if not request.is_current(now):
        return "A person's approval expired unused. Make the call to ask again."
    return (
        f"A person has approved it. Until {clock.stamp(request.expires)} you may make exactly this "
        f"call, once:\n{sanitize(request.detail, 4000)}"
    )


def outcome_notice(request: ApprovalRequest, now: float) -> str:
    asked = f"you asked {clock.age(request.created, now)} to {one_line(request.summary, 1500)}"
    return f"Tierkeep, request {request.id}: {asked}\n{outcome(request, now)}"


def status_message(repo: Repo, request: ApprovalRequest, now: float) -> str:
    """Tell an agent the state of its request, which it may have made before."""
    if request.answer not in (None, "granted"):
        return f"This is request {request.id}. {outcome(request, now)}"
    return (
        f"Request {request.id} waits for a person. Go on with other work, and do not try another "
        f"way: you will be told of the answer. {deadline(request)}\n"
        f"{request.how_to_lift(repo)}"
    )
