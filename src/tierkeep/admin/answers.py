"""Approves, refuses, answers and reopens requests, for the command line and the dashboard."""

from __future__ import annotations

from tierkeep.admin import approval_preview, file_change_requests
from tierkeep.approvals import messages, requests
from tierkeep.approvals.human_check import require_human
from tierkeep.approvals.requests import ApprovalRequest
from tierkeep.features.pipelines import questions
from tierkeep.guard.rollback import restore, trusted_writes
from tierkeep.memory.caller import from_stamp
from tierkeep.memory.store import AgentMemory
from tierkeep.policy import current
from tierkeep.workspace import clock
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.locks import Lock
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text import credentials

_DESCRIBED_FIELDS = ("id", "kind", "agent", "summary", "detail", "answer", "reply")
# The request after the answer, and a sentence that tells the person what happened.
AnswerResult = tuple[ApprovalRequest, str]


def describe(request: ApprovalRequest) -> dict[str, object]:
    """A question has neither `expires` nor `fallback`."""
    can_expire = request.kind != "clarification"
    return {
        **{name: getattr(request, name) for name in _DESCRIBED_FIELDS},
        "folder": request.folder or None,
        "created": clock.stamp(request.created),
        "expires": clock.stamp(request.expires) if can_expire else None,
        "fallback": request.fallback if can_expire else None,
    }


def _refresh(repo: Repo, now: float) -> None:
    trusted_writes.check_before_write(repo, now)  # A held file may have changed or been restored.
    requests.expire(repo, now)
    restore.expire(repo, now - requests.RETENTION_SECONDS)


def pending(repo: Repo, now: float) -> list[ApprovalRequest]:
    _refresh(repo, now)
    return requests.pending(repo, now)


def _answer_for_files(repo: Repo, request: ApprovalRequest, accept: bool, now: float) -> str:
    file_change_requests.answer(repo, request, now, accept=accept)
    if accept:
        return "Accepted. `tierkeep undo` takes this answer back."
    return (
        "Restored. `tierkeep undo` takes this answer back. Git was left alone, so if the change "
        "was staged or committed, commit the files as they are now."
    )


def _write_approved(repo: Repo, request: ApprovalRequest, now: float) -> str:
    if request.kind == "amendment":
        from tierkeep.features.constitution import document

        return document.amend(repo, current.load(repo), request, now)
    from tierkeep.tools import dispatch, memory_handlers

    memory_handlers.save_approved(
        dispatch.ToolContext(repo, from_stamp(request.payload["caller"]), now), request
    )
    return f"Approved, and saved to the memory of {request.agent}."


def _carry_out(repo: Repo, request: ApprovalRequest, now: float) -> str:
    if request.kind == "exception":
        return "Approved, for one call. Tell the agent to make it again."
    if request.kind == "approval":
        return f"Approved for one call by {clock.stamp(now + request.lifetime)}. The agent is told."
    if request.kind == "clarification":
        raise Refusal(
            f"Request {request.id} is a question. Run `tierkeep approve answer {request.id} TEXT`, "
            f"or dismiss it with `tierkeep approve refuse {request.id}`."
        )
    if request.kind in file_change_requests.KINDS:
        return _answer_for_files(repo, request, True, now)
    try:
        outcome = _write_approved(repo, request, now)
    except Refusal as refusal:
        raise Refusal(f"Request {request.id} can no longer be carried out. {refusal}") from None
    # If the file is held, this applies the write to its accepted copy too.
    trusted_writes.check_before_write(repo, now)
    return outcome


def _answer_lock(repo: Repo, now: float) -> Lock:
    """Return the lock for giving an answer, so that two people cannot both carry one out."""
    require_human("answers a request", repo=repo)
    _refresh(repo, now)
    return Lock(repo.state_path("answering.lock"))


def _validate_reply(text: str) -> str:
    if len(text) > messages.MAX_REPLY_LENGTH:
        raise Refusal(
            f"That is {len(text):,} characters. The most is {messages.MAX_REPLY_LENGTH:,}."
        )
    if credentials.redact(text) != text:
        raise Refusal("That holds a credential, which would go to the model. Say where it is kept.")
    return text.strip()


def _find(
    repo: Repo, request_id: str, now: float, seen: str | None, *, approving: bool
) -> ApprovalRequest:
    """`seen` is the digest of what the dashboard showed, perhaps hours ago. It must match."""
    request = requests.find(repo, request_id, now)
    if seen is not None:
        preview = approval_preview.preview(repo, request)
        if preview.digest != seen:
            raise Refusal(
                f"Nothing was done: request {request.id} has been answered or has changed since "
                "it was shown. Read it again."
            )
        if approving and preview.why_incomplete:
            raise Refusal(f"Request {request.id} cannot be shown in full. {preview.why_incomplete}")
    return request


def approve(repo: Repo, request_id: str, now: float, *, seen: str | None = None) -> AnswerResult:
    with _answer_lock(repo, now):
        request = _find(repo, request_id, now, seen, approving=True)
        outcome = _carry_out(repo, request, now)
        requests.record_answer(repo, request, True, now)
    return request, outcome


def refuse(
    repo: Repo, request_id: str, now: float, reason: str = "", *, seen: str | None = None
) -> AnswerResult:
    reason = _validate_reply(reason)
    with _answer_lock(repo, now):
        request = _find(repo, request_id, now, seen, approving=False)
        outcome = "Refused."
        if request.kind == "change":
            outcome = _answer_for_files(repo, request, False, now)
        elif request.kind == "clarification":
            outcome = "Dismissed. The action is no longer held, and the agent is told."
        requests.record_answer(repo, request, False, now, reason)
    if request.kind == "clarification":
        questions.resume_runs(AgentMemory(repo, current.load(repo), request.agent), request.id, now)
    return request, outcome


def answer(
    repo: Repo, request_id: str, text: str, now: float, *, seen: str | None = None
) -> AnswerResult:
    """Answer a clarification's question."""
    if not (text := _validate_reply(text)):
        raise Refusal(f"The answer is empty. To dismiss it: tierkeep approve refuse {request_id}")
    with _answer_lock(repo, now):
        request = _find(repo, request_id, now, seen, approving=False)
        if request.kind != "clarification":
            raise Refusal(f"Request {request.id} is not a question. Approve it or refuse it.")
        requests.record_answer(repo, request, True, now, text)
    questions.resume_runs(AgentMemory(repo, current.load(repo), request.agent), request.id, now)
    return request, "Answered. The action is no longer held, and the agent gets your answer."


def reopen(repo: Repo, request_id: str, now: float) -> AnswerResult:
    with _answer_lock(repo, now):
        request = requests.reopen(repo, request_id, now)
    return request, f"It waits again, until {clock.stamp(request.expires)}."
