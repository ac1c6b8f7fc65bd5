"""Filing, answering and using up requests. They are local state, one file each."""

from __future__ import annotations

import os

from tierkeep.workspace import clock, files, journal, jsontext
from tierkeep.workspace.digests import digest
from tierkeep.workspace.errors import Refusal, newer_format

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

    from tierkeep.workspace.repo import Repo

    Kind = Literal["exception", "core", "rollback", "change"]

VERSION = 1
_ID_LENGTH = 10
# A proposal for core outlasts a weekend. An exception is for work that is going on now.
KEEP = 30 * clock.DAY
_LIFETIME = {"exception": 4 * clock.HOUR, "core": 14 * clock.DAY, "rollback": KEEP, "change": KEEP}


class Request:
    """Something that an agent may not do alone. Unanswered, it expires to a no.

    `asked` is a digest of exactly what is asked. `summary` and `detail` are for the person, and
    `payload` is what a grant carries out.
    """

    def __init__(self, kind: Kind, agent: str, what: object) -> None:
        self.v = VERSION
        self.kind = kind
        self.agent = agent
        self.asked = digest(jsontext.dumps([kind, agent, _sorted(what)]).encode())
        self.id = self.asked[:_ID_LENGTH]
        self.session = ""
        self.summary = ""
        self.detail = ""
        self.payload: dict[str, Any] = {}
        self.created = 0.0
        self.expires = 0.0
        self.fallback = "refused"
        self.answer: str | None = None

    def how_to_grant(self, repo: Repo) -> str:
        """It ends in a command, so it goes last in a message."""
        anywhere = repo.command("approve", self.id)
        return f"tierkeep approve {self.id} or, with nothing installed:\n{anywhere}"


def _sorted(value: object) -> object:
    if isinstance(value, dict):
        return {key: _sorted(value[key]) for key in sorted(value)}
    return [_sorted(item) for item in value] if isinstance(value, list) else value


def _path(repo: Repo, request_id: str) -> str:
    return repo.local("requests", f"{request_id}.json")


def _read(repo: Repo, request_id: str) -> Request | None:
    stored = jsontext.read_object(_path(repo, request_id))
    if not stored:
        return None
    if stored.get("v") != VERSION:
        raise newer_format(f"Request {request_id}", stored.get("v"))
    request = Request("exception", "", None)
    vars(request).update(stored)
    return request


def _store(repo: Repo, request: Request) -> None:
    data = jsontext.dumps(vars(request)).encode()
    files.write(_path(repo, request.id), data, durable=request.kind != "exception")


def file(repo: Repo, request: Request, now: float) -> Request:
    """Put a request to a person. Asking again gives the one that stands, with any answer."""
    standing = _read(repo, request.id)
    if standing and standing.expires > now:
        return standing
    request.created, request.expires = now, now + _LIFETIME[request.kind]
    _store(repo, request)
    facts = {"request": request.id, "agent": request.agent, "summary": request.summary}
    journal.note(repo, "request", now, **facts)
    return request


def use_grant(repo: Repo, request: Request, now: float) -> bool:
    """Whether a person granted exactly this. Of calls that race for one grant, one gets it."""
    standing = _read(repo, request.id)
    if not standing or (standing.asked, standing.answer) != (request.asked, "granted"):
        return False
    if standing.expires <= now:
        return False
    try:
        os.unlink(_path(repo, request.id))
    except FileNotFoundError:
        return False
    journal.note(repo, "grant-used", now, request=request.id, agent=request.agent)
    return True


def waiting(repo: Repo, now: float) -> list[Request]:
    """The requests that still want an answer, oldest first."""
    names = files.names(repo.local("requests"))
    found = (_read(repo, name.removesuffix(".json")) for name in names if name.endswith(".json"))
    unanswered = [r for r in found if r and r.answer is None and r.expires > now]
    return sorted(unanswered, key=lambda request: request.created)


def find(repo: Repo, request_id: str, now: float) -> Request:
    request = _read(repo, request_id) if request_id.isalnum() else None
    if request is None:
        raise Refusal(
            f"There is no request {request_id}. `tierkeep approve` lists those that wait."
        )
    if request.expires <= now:
        raise Refusal(
            f"Request {request_id} expired {clock.age(request.expires, now)}. "
            "Have the agent make the call again."
        )
    return request


def answer(repo: Repo, request: Request, granted: bool, now: float) -> None:
    request.answer = "granted" if granted else "refused"
    if request.kind == "change" or (granted and request.kind != "exception"):
        files.remove(_path(repo, request.id))  # the answer has carried it out
    else:
        request.expires = now + _LIFETIME[request.kind]
        _store(repo, request)
    journal.note(repo, "answer", now, request=request.id, answer=request.answer)


def expire(repo: Repo, now: float) -> None:
    files.expire(repo.local("requests"), now - KEEP)
