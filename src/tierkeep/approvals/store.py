"""Stores requests as local state, one file each, read and written under one lock.

A request also has a copy in `awaited` until the agent has been told of its outcome. So a hook
learns that there is no news by listing one folder, and an edited or deleted request is restored.
"""

from __future__ import annotations

from tierkeep.approvals import signatures
from tierkeep.approvals.model import TIMED_OUT, ApprovalRequest
from tierkeep.workspace import files, formats, journal, jsontext
from tierkeep.workspace.digests import new_id
from tierkeep.workspace.errors import newer_format
from tierkeep.workspace.locks import Lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tierkeep.workspace.repo import Repo

# Earlier releases stored these kinds without a signature.
_UNSIGNED_KINDS = ("exception", "core", "rollback", "change")


def path(repo: Repo, request_id: str, folder: str = "requests") -> str:
    return repo.state_path(folder, f"{request_id}.json")


def lock(repo: Repo) -> Lock:
    return Lock(repo.state_path("requests.lock"), wait=5)


def log_event(repo: Repo, kind: str, request: ApprovalRequest, now: float, **facts: object) -> None:
    journal.log_event(repo, kind, now, request=request.id, agent=request.agent, **facts)


def _from_stored(stored: dict[str, Any]) -> ApprovalRequest:
    request = ApprovalRequest("exception", "", None)
    vars(request).update(formats.REQUEST.upgrade_or_none(stored) or stored)
    return request


def _is_well_formed(request_id: str, stored: dict[str, Any]) -> bool:
    timed = all(isinstance(stored.get(name), (int, float)) for name in ("created", "expires"))
    readable = formats.REQUEST.can_read(formats.REQUEST.version_of(stored))
    return timed and readable and stored.get("id") == request_id


def copies(repo: Repo) -> list[ApprovalRequest]:
    """Return the awaited requests as they were filed. This needs no lock."""
    ids = [name.removesuffix(".json") for name in files.list_dir(repo.state_path("awaited"))]
    stored = {
        request_id: jsontext.read_object(path(repo, request_id, "awaited")) for request_id in ids
    }
    return [
        _from_stored(copy)
        for request_id, copy in stored.items()
        if _is_well_formed(request_id, copy)
    ]


def _is_genuine(repo: Repo, request_id: str, stored: dict[str, Any]) -> bool:
    if not _is_well_formed(request_id, stored):
        return False
    if "seal" in stored or stored.get("kind") not in _UNSIGNED_KINDS:
        return signatures.is_valid(repo, stored)
    if stored.get("answer") != "granted":
        return True
    # An unsigned approval counts only if the journal confirms it.
    request_lines = [line for line in journal.lines(repo) if line.get("request") == request_id]
    last = request_lines[-1] if request_lines else {}
    return last.get("answer") == "granted" and "agent" not in last


def read(repo: Repo, request_id: str, now: float) -> ApprovalRequest | None:
    """Under the lock, read a request. If its time is up, this marks it as timed out."""
    stored = jsontext.read_object(path(repo, request_id))
    # The signature covers the request as stored, so it is checked before any migration.
    if stored and formats.REQUEST.is_newer(version := formats.REQUEST.version_of(stored)):
        raise newer_format(f"Request {request_id}", version)
    genuine = _is_genuine(repo, request_id, stored)
    request = _from_stored(stored) if genuine else _restore(repo, request_id, bool(stored), now)
    if request and request.answer is None and request.awaited and request.expires <= now:
        if request.kind == "clarification":
            request.expires = now + request.lifetime
        else:
            request.answer, request.answered = TIMED_OUT, request.expires
            log_event(repo, "fallback", request, request.expires, fallback=request.fallback)
        write(repo, request)
    return request


def _restore(repo: Repo, request_id: str, was_edited: bool, now: float) -> ApprovalRequest | None:
    copy = jsontext.read_object(path(repo, request_id, "awaited"))
    usable = _is_well_formed(request_id, copy)
    if was_edited or usable:
        cause = "its file was changed outside `tierkeep approve`, which counts for nothing"
        journal.log_event(repo, "tampering", now, request=request_id, cause=cause)
    if not usable:
        remove(repo, request_id)
        return None
    request = _from_stored({**copy, "answer": None, "serial": new_id()})
    write(repo, request)
    return request


def write(repo: Repo, request: ApprovalRequest) -> None:
    signatures.make_key(repo)
    request.seal = signatures.sign(repo, vars(request))
    data = jsontext.dumps(vars(request)).encode()
    if not request.awaited:
        files.remove(path(repo, request.id, "awaited"))
    elif request.answer is None:
        files.write(path(repo, request.id, "awaited"), data)
    files.write(path(repo, request.id), data, durable=request.kind != "exception")


def remove(repo: Repo, request_id: str) -> None:
    files.remove(path(repo, request_id, "awaited"))
    files.remove(path(repo, request_id))
