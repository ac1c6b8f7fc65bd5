"""Filing, answering and using up requests."""

from __future__ import annotations

import os

from tierkeep.approvals import signatures, store
from tierkeep.approvals.model import FOR_A_CALL as FOR_A_CALL
from tierkeep.approvals.model import RETENTION_SECONDS as RETENTION_SECONDS
from tierkeep.approvals.model import TIMED_OUT as TIMED_OUT
from tierkeep.approvals.model import ApprovalRequest as ApprovalRequest
from tierkeep.workspace import clock, files
from tierkeep.workspace.digests import new_id
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.approvals.model import Kind as Kind
    from tierkeep.workspace.repo import Repo

# For so long after an agent has heard of a time-out or had its answer, asking again gets the same.
_OUTCOME_STANDS = clock.HOUR


def create(repo: Repo, request: ApprovalRequest, now: float) -> ApprovalRequest:
    """Put a request to a person. Asking again gives the one that stands, with any answer."""
    with store.lock(repo):
        standing = store.read(repo, request.id, now)
        if standing and standing.stands(now):
            return standing
        request.created, request.expires, request.serial = now, now + request.lifetime, new_id()
        store.store(repo, request)
        facts = {"type": request.kind, "fallback": request.fallback} if request.awaited else {}
        store.note(repo, "request", request, now, summary=request.summary, **facts)
    return request


def withdraw(repo: Repo, request_id: str, now: float) -> None:
    """Take back a request that no longer needs an answer."""
    with store.lock(repo):
        if standing := store.read(repo, request_id, now):
            store.remove(repo, request_id)
            store.note(repo, "withdrawn", standing, now)


def consume_approval(repo: Repo, request: ApprovalRequest, now: float) -> bool:
    """Whether a person granted exactly this. Of calls that race for one grant, one gets it."""
    if not os.path.exists(store.path(repo, request.id)):
        return False
    with store.lock(repo):
        standing = store.read(repo, request.id, now)
        if not standing or (standing.asked, standing.answer) != (request.asked, "granted"):
            return False
        if not standing.stands(now):
            return False
        if standing.seal:
            signatures.spend(repo, standing.seal)
        store.remove(repo, request.id)
        store.note(repo, "grant-used", request, now)
    return True


def _every(repo: Repo, folders: tuple[str, ...], now: float) -> list[ApprovalRequest]:
    names = {name for folder in folders for name in files.list_dir(repo.state_path(folder))}
    ids = [name.removesuffix(".json") for name in sorted(names) if name.endswith(".json")]
    if not ids:
        return []
    with store.lock(repo):
        found = [request for one in ids if (request := store.read(repo, one, now))]
    return sorted(found, key=lambda request: request.created)


def pending(repo: Repo, now: float) -> list[ApprovalRequest]:
    """The requests that still want an answer, oldest first."""
    return [r for r in _every(repo, ("requests", "awaited"), now) if r.waits(now)]


def timed_out(repo: Repo, now: float) -> list[ApprovalRequest]:
    """Those that a person can reopen, oldest first."""
    return [r for r in _every(repo, ("requests",), now) if r.answer == TIMED_OUT]


def unreported(repo: Repo, now: float) -> list[ApprovalRequest]:
    """Those whose outcome an agent has yet to hear. Any time-out goes into the trail by this."""
    return [request for request in _every(repo, ("awaited",), now) if request.awaited]


def _same(repo: Repo, request: ApprovalRequest, now: float) -> ApprovalRequest | None:
    """Under the lock. The stored request, unless it has been answered or filed anew meanwhile."""
    standing = store.read(repo, request.id, now)
    same = standing and (standing.serial, standing.answer) == (request.serial, request.answer)
    return standing if same else None


def claim_report(repo: Repo, request: ApprovalRequest, now: float) -> bool:
    """Take it on oneself to tell the agent of the outcome. Of those who race, one does."""
    with store.lock(repo):
        standing = _same(repo, request, now)
        if not standing or not standing.awaited or standing.answer is None:
            return False
        standing.awaited = False
        if standing.answer == TIMED_OUT or standing.kind == "clarification":
            standing.expires = now + _OUTCOME_STANDS
        if standing.answer == "granted":
            signatures.spend(repo, standing.seal)
        store.store(repo, standing)
    return True


def _named(repo: Repo, request_id: str, now: float) -> ApprovalRequest:
    request = (
        store.read(repo, request_id, now) if request_id.isalnum() and len(request_id) < 99 else None
    )
    if request is None or (request.answer == "granted" and request.kind not in FOR_A_CALL):
        raise Refusal(
            f"There is no request {request_id}. `tierkeep approve` lists those that wait."
        )
    return request


def find(repo: Repo, request_id: str, now: float) -> ApprovalRequest:
    """One that a person can answer."""
    with store.lock(repo):
        request = _named(repo, request_id, now)
    if request.answer == TIMED_OUT:
        raise Refusal(
            f"Request {request_id} expired {clock.age(request.answered, now)}, so its fallback "
            f"holds. To answer it after all, first run `tierkeep approve reopen {request_id}`."
        )
    if request.expires <= now:
        raise Refusal(
            f"Request {request_id} expired {clock.age(request.expires, now)}. "
            "Have the agent make the call again."
        )
    return request


def record_answer(
    repo: Repo, request: ApprovalRequest, granted: bool, now: float, reply: str = ""
) -> None:
    from tierkeep.approvals.human_check import require_human

    require_human("answers a request", repo=repo)
    with store.lock(repo):
        standing = _same(repo, request, now)
        if standing is None:
            raise Refusal(f"Request {request.id} has just been answered, used or filed anew.")
        if standing.answer == "granted" and standing.seal:
            signatures.spend(repo, standing.seal)
        request.awaited = standing.awaited or request.kind in ("approval", "clarification")
        if request.awaited and not standing.awaited:  # a second answer is news too
            standing.answer, standing.awaited = None, True
            store.store(repo, standing)
        yes = "answered" if request.kind == "clarification" else "granted"
        request.answer, request.answered, request.reply = yes if granted else "refused", now, reply
        carried_out = request.kind == "change" or (granted and request.kind not in FOR_A_CALL)
        if carried_out and not request.awaited:
            store.remove(repo, request.id)
        else:
            request.expires = now + request.lifetime
            store.store(repo, request)
        store.note(
            repo, "answer", request, now, answer=request.answer, **{"reply": reply} if reply else {}
        )


def reopen(repo: Repo, request_id: str, now: float) -> ApprovalRequest:
    """Let a request that has timed out wait again."""
    from tierkeep.approvals.human_check import require_human

    require_human("reopens a request", repo=repo)
    with store.lock(repo):
        request = _named(repo, request_id, now)
        if request.answer != TIMED_OUT:
            raise Refusal(f"Request {request_id} has not timed out, so it needs no reopening.")
        request.answer, request.answered, request.awaited = None, 0.0, True
        request.expires, request.serial = now + request.lifetime, new_id()
        store.store(repo, request)
        store.note(repo, "reopened", request, now)
    return request


def expire(repo: Repo, now: float) -> None:
    """Drop what is long over. A question, and its answer until the agent has it, stay."""
    for request in _every(repo, ("requests",), now):
        kept = request.awaited and request.kind == "clarification"
        old = (
            request.expires <= now
            and max(request.answered, request.created) + RETENTION_SECONDS < now
        )
        if old and not kept:
            store.remove(repo, request.id)
    files.expire(repo.state_path("spent"), now - 12 * RETENTION_SECONDS)
