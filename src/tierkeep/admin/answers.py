"""A person's answers to requests, the same from the command line and from a page."""

from __future__ import annotations

from tierkeep.admin import approval_preview, file_requests
from tierkeep.approvals import messages, requests
from tierkeep.approvals.human_check import require_human
from tierkeep.approvals.requests import ApprovalRequest
from tierkeep.guard.rollback import restore, trusted_writes
from tierkeep.memory.caller import from_stamp
from tierkeep.policy import current
from tierkeep.workspace import clock
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.locks import Lock
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text import credentials

_REPORTED = ("id", "kind", "agent", "summary", "detail", "answer", "reply")
# The request as it is afterwards, and what has come of it, in words for the person.
AnswerResult = tuple[ApprovalRequest, str]


def describe(request: ApprovalRequest) -> dict[str, object]:
    """A question has neither `expires` nor `fallback`."""
    ends = request.kind != "clarification"
    return {
        **{name: getattr(request, name) for name in _REPORTED},
        "folder": request.folder or None,
        "created": clock.stamp(request.created),
        "expires": clock.stamp(request.expires) if ends else None,
        "fallback": request.fallback if ends else None,
    }


def _tidy(repo: Repo, now: float) -> None:
    trusted_writes.check_before_write(
        repo, now
    )  # A held file may have changed again, or be cleared up.
    requests.expire(repo, now)
    restore.expire(repo, now - requests.RETENTION_SECONDS)


def pending(repo: Repo, now: float) -> list[ApprovalRequest]:
    _tidy(repo, now)
    return requests.pending(repo, now)


def _answer_for_files(repo: Repo, request: ApprovalRequest, accept: bool, now: float) -> str:
    file_requests.answer(repo, request, now, accept=accept)
    if accept:
        return "Accepted. `tierkeep undo` takes this answer back."
    return (
        "Put back. `tierkeep undo` takes this answer back. Git was left alone, so if the change "
        "was staged or committed, commit the files as they are now."
    )


def _write(repo: Repo, request: ApprovalRequest, now: float) -> str:
    if request.kind == "amendment":
        from tierkeep.features.constitution import document

        return document.amend(repo, current.load(repo), request, now)
    from tierkeep.tools import dispatch, memory_handlers

    memory_handlers.save_approved(
        dispatch.ToolContext(repo, from_stamp(request.payload["caller"]), now), request
    )
    return f"Granted, and saved to the memory of {request.agent}."


def _carry_out(repo: Repo, request: ApprovalRequest, now: float) -> str:
    if request.kind == "exception":
        return "Granted, for one call. Tell the agent to make it again."
    if request.kind == "approval":
        return f"Granted, for one call by {clock.stamp(now + request.lifetime)}. The agent is told."
    if request.kind == "clarification":
        raise Refusal(
            f"Request {request.id} is a question. Run `tierkeep approve answer {request.id} TEXT`, "
            f"or dismiss it with `tierkeep approve refuse {request.id}`."
        )
    if request.kind in file_requests.KINDS:
        return _answer_for_files(repo, request, True, now)
    try:
        outcome = _write(repo, request, now)
    except Refusal as refusal:
        raise Refusal(f"Request {request.id} can no longer be carried out. {refusal}") from None
    trusted_writes.check_before_write(
        repo, now
    )  # If the file is held, its accepted copy gets the write too.
    return outcome


def _turn(repo: Repo, now: float) -> Lock:
    """Held while one answer is given, so that two people cannot both carry a request out."""
    require_human("answers a request", repo=repo)
    _tidy(repo, now)
    return Lock(repo.state_path("answering.lock"))


def _reply(text: str) -> str:
    if len(text) > messages.MAX_REPLY_LENGTH:
        raise Refusal(
            f"That is {len(text):,} characters. The most is {messages.MAX_REPLY_LENGTH:,}."
        )
    if credentials.redact(text) != text:
        raise Refusal("That holds a credential, which would go to the model. Say where it is kept.")
    return text.strip()


def _find(
    repo: Repo, request_id: str, now: float, seen: str | None, *, grants: bool
) -> ApprovalRequest:
    """`seen` is the digest of what a page showed, which may have been open for hours."""
    request = requests.find(repo, request_id, now)
    if seen is not None:
        disclosed = approval_preview.preview(repo, request)
        if disclosed.digest != seen:
            raise Refusal(
                f"Nothing was done: request {request.id} has been answered or has changed since "
                "it was shown. Read it again."
            )
        if grants and disclosed.lacks:
            raise Refusal(f"Request {request.id} cannot be shown in full. {disclosed.lacks}")
    return request


def grant(repo: Repo, request_id: str, now: float, *, seen: str | None = None) -> AnswerResult:
    with _turn(repo, now):
        request = _find(repo, request_id, now, seen, grants=True)
        outcome = _carry_out(repo, request, now)
        requests.record_answer(repo, request, True, now)
    return request, outcome


def refuse(
    repo: Repo, request_id: str, now: float, reason: str = "", *, seen: str | None = None
) -> AnswerResult:
    reason = _reply(reason)
    with _turn(repo, now):
        request = _find(repo, request_id, now, seen, grants=False)
        outcome = "Refused."
        if request.kind == "change":
            outcome = _answer_for_files(repo, request, False, now)
        elif request.kind == "clarification":
            outcome = "Dismissed. The action is no longer held, and the agent is told."
        requests.record_answer(repo, request, False, now, reason)
    return request, outcome


def answer(
    repo: Repo, request_id: str, text: str, now: float, *, seen: str | None = None
) -> AnswerResult:
    """Give the fact that a clarification asks for."""
    if not (text := _reply(text)):
        raise Refusal(f"The answer is empty. To dismiss it: tierkeep approve refuse {request_id}")
    with _turn(repo, now):
        request = _find(repo, request_id, now, seen, grants=False)
        if request.kind != "clarification":
            raise Refusal(f"Request {request.id} is not a question. Grant it or refuse it.")
        requests.record_answer(repo, request, True, now, text)
    return request, "Answered. The action is no longer held, and the agent gets your answer."


def reopen(repo: Repo, request_id: str, now: float) -> AnswerResult:
    with _turn(repo, now):
        request = requests.reopen(repo, request_id, now)
    return request, f"It waits again, until {clock.stamp(request.expires)}."
