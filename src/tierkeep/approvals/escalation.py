"""Asking a person who may not be there."""

from __future__ import annotations

from tierkeep.approvals import messages, notifications, requests
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import one_line, sanitize

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.approvals.requests import ApprovalRequest
    from tierkeep.policy.model import Policy
    from tierkeep.workspace.repo import Repo

FALLBACK = "leave it undone, and say so in your answer"
# Each one may ring a person's phone.
MOST_WAITING = 50


def default_fallback(policy: Policy) -> str:
    return policy.approvals.get("fallback") or FALLBACK


def submit(repo: Repo, policy: Policy, request: ApprovalRequest, now: float) -> ApprovalRequest:
    """File a request and notify a person, once. The agent will be told of the outcome.

    Asking again gives the one that stands, with any answer.
    """
    own = [
        r.id for r in requests.unreported(repo, now) if r.agent == request.agent and r.waits(now)
    ]
    if len(own) >= MOST_WAITING and request.id not in own:
        raise Refusal(
            f"{MOST_WAITING} of your requests wait already, so this one was not filed. "
            "Ask a person to run `tierkeep approve`."
        )
    if request.kind == "approval":
        request.timeout = request.timeout or policy.approvals.get("timeout", 0)
    request.awaited = True
    standing = requests.create(repo, request, now)
    if standing is request:
        subject = f"{request.agent} asks to {request.summary}"
        facts = {"request": request.id, "agent": request.agent, "kind": request.kind}
        notifications.send(
            repo, policy, subject, messages.for_the_person(repo, request), now, **facts
        )
    elif standing.answer not in (None, "granted"):
        requests.claim_report(repo, standing, now)  # as whoever asked is about to
    return standing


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
    """Use up a person's grant for exactly `what`, or file a request and raise Refusal.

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
