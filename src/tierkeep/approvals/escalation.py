"""Files a request and notifies a person, with a time-out and a fallback in case nobody answers."""

from __future__ import annotations

from tierkeep.approvals import messages, notifications, requests
from tierkeep.approvals.requests import ApprovalRequest
from tierkeep.policy.model import Policy
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line, sanitize

FALLBACK = "leave it undone, and say so in your answer"
# An agent's pending requests are capped, since each one may ring a person's phone.
MAX_PENDING = 50


def default_fallback(policy: Policy) -> str:
    return policy.approvals.get("fallback") or FALLBACK


def submit(repo: Repo, policy: Policy, request: ApprovalRequest, now: float) -> ApprovalRequest:
    """File a request and notify a person, once. The agent will be told of the outcome.

    If the same request is still current, return that one, with any answer.
    """
    unreported = requests.unreported(repo, now)
    own = [
        other.id for other in unreported if other.agent == request.agent and other.is_pending(now)
    ]
    if len(own) >= MAX_PENDING and request.id not in own:
        raise Refusal(
            f"{MAX_PENDING} of your requests wait already, so this one was not filed. "
            "Ask a person to run `tierkeep approve`."
        )
    if request.kind == "approval":
        request.timeout = request.timeout or policy.approvals.get("timeout", 0)
    request.awaited = True
    stored = requests.create(repo, request, now)
    if stored is request:
        subject = f"{request.agent} asks to {request.summary}"
        facts = {"request": request.id, "agent": request.agent, "kind": request.kind}
        text = messages.notification_text(repo, request)
        notifications.send(repo, policy, subject, text, now, **facts)
    elif stored.answer not in (None, "granted"):
        requests.claim_report(repo, stored, now)  # The caller is about to tell the agent.
    return stored


def require_approval(
    repo: Repo,
    policy: Policy,
    agent: str,
    what: object,
    now: float,
    *,
    summary: str,
    fallback: str,
    detail: str = "",
    timeout: int = 0,
) -> None:
    """Use up a person's approval of exactly `what`, or file a request and raise Refusal.

    `summary` completes "asked to ...". The refusal says whether the request waits, was refused or
    has timed out, and what to do instead.
    """
    request = requests.ApprovalRequest("approval", agent, what)
    if requests.consume_approval(repo, request, now):
        return
    request.summary, request.detail = one_line(summary, 1000), sanitize(detail, 4000)
    request.fallback, request.timeout = fallback or default_fallback(policy), timeout
    request = submit(repo, policy, request, now)
    raise Refusal(
        f"A person must agree before you {request.summary}. "
        f"{messages.status_message(repo, request, now)}",
        request=request.id,
    )
