"""The life of a request: filing, answering, using up, reopening and expiring it."""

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

# Asking again within this time of a reported time-out or answer gives the same outcome.
_OUTCOME_LIFETIME = clock.HOUR


def create(repo: Repo, request: ApprovalRequest, now: float) -> ApprovalRequest:
    """File a request. If the same one is still current, return that one, with any answer."""
    with store.lock(repo):
        stored = store.read(repo, request.id, now)
        if stored and stored.is_current(now):
            return stored
        request.created, request.expires, request.serial = now, now + request.lifetime, new_id()
        store.write(repo, request)
        facts = {"type": request.kind, "fallback": request.fallback} if request.awaited else {}
        store.log_event(repo, "request", request, now, summary=request.summary, **facts)
    return request


def withdraw(repo: Repo, request_id: str, now: float) -> None:
    """Take back a request that no longer needs an answer."""
    with store.lock(repo):
        if stored := store.read(repo, request_id, now):
            store.remove(repo, request_id)
            store.log_event(repo, "withdrawn", stored, now)


def consume_approval(repo: Repo, request: ApprovalRequest, now: float) -> bool:
    """Use up an approval of exactly this, if there is one. Of racing calls, only one gets it."""
    if not os.path.exists(store.path(repo, request.id)):
        return False
    with store.lock(repo):
        stored = store.read(repo, request.id, now)
        if not stored or (stored.asked, stored.answer) != (request.asked, "granted"):
            return False
        if not stored.is_current(now):
            return False
        if stored.seal:
            signatures.mark_used(repo, stored.seal)
        store.remove(repo, request.id)
        store.log_event(repo, "grant-used", request, now)
    return True


def _read_all(repo: Repo, folders: tuple[str, ...], now: float) -> list[ApprovalRequest]:
    names = {name for folder in folders for name in files.list_dir(repo.state_path(folder))}
    ids = [name.removesuffix(".json") for name in sorted(names) if name.endswith(".json")]
    if not ids:
        return []
    with store.lock(repo):
        found = [request for request_id in ids if (request := store.read(repo, request_id, now))]
    return sorted(found, key=lambda request: request.created)


def pending(repo: Repo, now: float) -> list[ApprovalRequest]:
    """The requests that still need an answer, oldest first."""
    return [r for r in _read_all(repo, ("requests", "awaited"), now) if r.is_pending(now)]


def timed_out(repo: Repo, now: float) -> list[ApprovalRequest]:
    """The requests that timed out, which a person can reopen, oldest first."""
    return [r for r in _read_all(repo, ("requests",), now) if r.answer == TIMED_OUT]


def unreported(repo: Repo, now: float) -> list[ApprovalRequest]:
    """The requests whose outcome the agent has not been told. Reading them logs any time-out."""
    return [request for request in _read_all(repo, ("awaited",), now) if request.awaited]


def _reread(repo: Repo, request: ApprovalRequest, now: float) -> ApprovalRequest | None:
    """Under the lock, read the request again, unless it has been answered or refiled since."""
    stored = store.read(repo, request.id, now)
    same = stored and (stored.serial, stored.answer) == (request.serial, request.answer)
    return stored if same else None


def claim_report(repo: Repo, request: ApprovalRequest, now: float) -> bool:
    """Claim the job of telling the agent the outcome. Of racing callers, only one gets it."""
    with store.lock(repo):
        stored = _reread(repo, request, now)
        if not stored or not stored.awaited or stored.answer is None:
            return False
        stored.awaited = False
        if stored.answer == TIMED_OUT or stored.kind == "clarification":
            stored.expires = now + _OUTCOME_LIFETIME
        if stored.answer == "granted":
            signatures.mark_used(repo, stored.seal)
        store.write(repo, stored)
    return True


def _read_or_refuse(repo: Repo, request_id: str, now: float) -> ApprovalRequest:
    is_valid_id = request_id.isalnum() and len(request_id) < 99
    request = store.read(repo, request_id, now) if is_valid_id else None
    if request is None or (request.answer == "granted" and request.kind not in FOR_A_CALL):
        raise Refusal(
            f"There is no request {request_id}. `tierkeep approve` lists those that wait."
        )
    return request


def find(repo: Repo, request_id: str, now: float) -> ApprovalRequest:
    """Return a request that a person can still answer, or raise Refusal."""
    with store.lock(repo):
        request = _read_or_refuse(repo, request_id, now)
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
        stored = _reread(repo, request, now)
        if stored is None:
            raise Refusal(f"Request {request.id} has just been answered, used or filed anew.")
        if stored.answer == "granted" and stored.seal:
            signatures.mark_used(repo, stored.seal)
        request.awaited = stored.awaited or request.kind in ("approval", "clarification")
        if request.awaited and not stored.awaited:  # The agent is told of a second answer too.
            stored.answer, stored.awaited = None, True
            store.write(repo, stored)
        yes = "answered" if request.kind == "clarification" else "granted"
        request.answer, request.answered, request.reply = yes if granted else "refused", now, reply
        carried_out = request.kind == "change" or (granted and request.kind not in FOR_A_CALL)
        if carried_out and not request.awaited:
            store.remove(repo, request.id)
        else:
            request.expires = now + request.lifetime
            store.write(repo, request)
        facts = {"reply": reply} if reply else {}
        store.log_event(repo, "answer", request, now, answer=request.answer, **facts)


def reopen(repo: Repo, request_id: str, now: float) -> ApprovalRequest:
    """Let a request that has timed out wait again."""
    from tierkeep.approvals.human_check import require_human

    require_human("reopens a request", repo=repo)
    with store.lock(repo):
        request = _read_or_refuse(repo, request_id, now)
        if request.answer != TIMED_OUT:
            raise Refusal(f"Request {request_id} has not timed out, so it needs no reopening.")
        request.answer, request.answered, request.awaited = None, 0.0, True
        request.expires, request.serial = now + request.lifetime, new_id()
        store.write(repo, request)
        store.log_event(repo, "reopened", request, now)
    return request


def expire(repo: Repo, now: float) -> None:
    """Delete old requests. A question and its answer stay until the agent has been told."""
    for request in _read_all(repo, ("requests",), now):
        kept = request.awaited and request.kind == "clarification"
        old = max(request.answered, request.created) + RETENTION_SECONDS < now
        if old and request.expires <= now and not kept:
            store.remove(repo, request.id)
    files.expire(repo.state_path("spent"), now - 12 * RETENTION_SECONDS)
