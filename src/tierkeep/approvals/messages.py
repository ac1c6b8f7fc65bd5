"""What a person and an agent are told of a request."""

from __future__ import annotations

from tierkeep.approvals import requests
from tierkeep.workspace import clock, jsontext
from tierkeep.workspace.text.sanitizer import one_line, sanitize

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.approvals.requests import ApprovalRequest
    from tierkeep.workspace.repo import Repo

MAX_REPLY_LENGTH = 4000


def how_to_answer(repo: Repo, request: ApprovalRequest) -> str:
    """It ends in a command, so it goes last in a message."""
    if request.kind != "clarification":
        return request.how_to_grant(repo)
    anywhere = repo.command("approve", "answer", request.id, "TEXT")
    return f"tierkeep approve answer {request.id} TEXT or, with nothing installed:\n{anywhere}"


def deadline(request: ApprovalRequest) -> str:
    then = (
        f"the fallback is: {request.fallback}" if request.kind == "approval" else "it is refused."
    )
    return f"With no answer by {clock.stamp(request.expires)}, {then}"


def folder_note(request: ApprovalRequest) -> str:
    """A grant holds only in the call's folder. Empty for a request that is not of a call."""
    if request.folder == ".":
        return "In the repository's root"
    return f"In the folder {_quoted(sanitize(request.folder, 4000))}" * bool(request.folder)


def for_the_person(repo: Repo, request: ApprovalRequest) -> str:
    lines = [f"{request.agent} asks to {request.summary}", sanitize(request.detail, 4000)]
    if request.kind == "clarification":
        return "\n".join([*lines, f"To answer, run {how_to_answer(repo, request)}"])
    lines += [
        folder_note(request),
        deadline(request),
        f"To refuse, run tierkeep approve refuse {request.id}",
    ]
    return "\n".join(filter(None, [*lines, f"To grant, run {request.how_to_grant(repo)}"]))


def _quoted(reply: str) -> str:
    return jsontext.dumps(reply) if not reply.isprintable() or '"' in reply else f'"{reply}"'


def outcome(request: ApprovalRequest, now: float) -> str:
    """For the agent, of a request that no longer waits."""
    said = _quoted(sanitize(request.reply, 2 * MAX_REPLY_LENGTH))
    instead = f" Follow its fallback: {request.fallback}" * (request.kind == "approval")
    if request.answer == requests.TIMED_OUT:
        return f"Nobody answered in time, so it has timed out and is not granted.{instead}"
    if request.answer == "answered":
        return f"A person has answered, so the action is no longer held. The answer is: {said}"
    reason = f" Their reason: {said}" * bool(request.reply)
    if request.kind == "clarification":
        return f"A person has dismissed the question, so the action is no longer held.{reason}"
    if request.answer == "refused":
        return f"A person has refused it.{reason}{instead}"
    if request.kind not in requests.FOR_A_CALL:
        return "A person has granted it, and it has been carried out."
    if not request.stands(now):
        return "A person granted it, but the grant expired unused. Make the call to ask again."
    return (
        f"A person has granted it. Until {clock.stamp(request.expires)} you may make exactly this "
        f"call, once:\n{sanitize(request.detail, 4000)}"
    )


def outcome_notice(request: ApprovalRequest, now: float) -> str:
    asked = f"you asked {clock.age(request.created, now)} to {one_line(request.summary, 1500)}"
    return f"Tierkeep, request {request.id}: {asked}\n{outcome(request, now)}"


def status_message(repo: Repo, request: ApprovalRequest, now: float) -> str:
    """For an agent that asks, perhaps not for the first time."""
    if request.answer not in (None, "granted"):
        return f"This is request {request.id}. {outcome(request, now)}"
    return (
        f"Request {request.id} waits for a person. Go on with other work, and do not try another "
        f"way: you will be told of the answer. {deadline(request)}\n"
        f"A person can let this very call through, once, by running {request.how_to_grant(repo)}"
    )
