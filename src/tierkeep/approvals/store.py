"""Requests on disk. They are local state, one file each, read and written under one lock.

A request whose outcome the agent is to hear of has a copy in `awaited` until it has. So a hook
lists one folder to learn that there is no news, and an edited or deleted request comes back.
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

_ONCE_UNSEALED = ("exception", "core", "rollback", "change")


def path(repo: Repo, request_id: str, folder: str = "requests") -> str:
    return repo.state_path(folder, f"{request_id}.json")


def lock(repo: Repo) -> Lock:
    return Lock(repo.state_path("requests.lock"), wait=5)


def note(repo: Repo, kind: str, request: ApprovalRequest, now: float, **facts: object) -> None:
    journal.log_event(repo, kind, now, request=request.id, agent=request.agent, **facts)


def _from(stored: dict[str, Any]) -> ApprovalRequest:
    request = ApprovalRequest("exception", "", None)
    vars(request).update(formats.REQUEST.upgrade_or_none(stored) or stored)
    return request


def _is_whole(request_id: str, stored: dict[str, Any]) -> bool:
    timed = all(isinstance(stored.get(name), (int, float)) for name in ("created", "expires"))
    readable = formats.REQUEST.can_read(formats.REQUEST.version_of(stored))
    return timed and readable and stored.get("id") == request_id


def copies(repo: Repo) -> list[ApprovalRequest]:
    """The awaited requests as they were filed. This needs no lock."""
    ids = [name.removesuffix(".json") for name in files.list_dir(repo.state_path("awaited"))]
    stored = {one: jsontext.read_object(path(repo, one, "awaited")) for one in ids}
    return [_from(copy) for one, copy in stored.items() if _is_whole(one, copy)]


def _is_genuine(repo: Repo, request_id: str, stored: dict[str, Any]) -> bool:
    if not _is_whole(request_id, stored):
        return False
    if "seal" in stored or stored.get("kind") not in _ONCE_UNSEALED:
        return signatures.is_valid(repo, stored)
    if stored.get("answer") != "granted":
        return True
    # Earlier engines sealed nothing, so the journal must bear their grant out.
    about = [line for line in journal.lines(repo) if line.get("request") == request_id]
    last = about[-1] if about else {}
    return last.get("answer") == "granted" and "agent" not in last


def read(repo: Repo, request_id: str, now: float) -> ApprovalRequest | None:
    """Under the lock. The request as it stands now: one whose time is up has timed out."""
    stored = jsontext.read_object(path(repo, request_id))
    # The seal covers the request as it was stored, so it is checked before any migration.
    if stored and formats.REQUEST.is_newer(version := formats.REQUEST.version_of(stored)):
        raise newer_format(f"Request {request_id}", version)
    genuine = _is_genuine(repo, request_id, stored)
    request = _from(stored) if genuine else _restore(repo, request_id, bool(stored), now)
    if request and request.answer is None and request.awaited and request.expires <= now:
        if request.kind == "clarification":
            request.expires = now + request.lifetime
        else:
            request.answer, request.answered = TIMED_OUT, request.expires
            note(repo, "fallback", request, request.expires, fallback=request.fallback)
        store(repo, request)
    return request


def _restore(repo: Repo, request_id: str, was_edited: bool, now: float) -> ApprovalRequest | None:
    copy = jsontext.read_object(path(repo, request_id, "awaited"))
    usable = _is_whole(request_id, copy)
    if was_edited or usable:
        cause = "its file was changed outside `tierkeep approve`, which counts for nothing"
        journal.log_event(repo, "tampering", now, request=request_id, cause=cause)
    if not usable:
        remove(repo, request_id)
        return None
    request = _from({**copy, "answer": None, "serial": new_id()})
    store(repo, request)
    return request


def store(repo: Repo, request: ApprovalRequest) -> None:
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
