"""Filing, answering and using up requests. They are local state, one file each.

A request whose outcome the agent is to hear of has a copy in `awaited` until it has. So a hook
lists one folder to learn that there is no news, and an edited or deleted request comes back.
"""

from __future__ import annotations

import os

from tierkeep.approvals import seals
from tierkeep.workspace import clock, files, journal, jsontext
from tierkeep.workspace.digests import digest, new_id
from tierkeep.workspace.errors import Refusal, newer_format
from tierkeep.workspace.locks import Lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

    from tierkeep.workspace.repo import Repo

    Kind = Literal[
        "exception", "approval", "core", "amendment", "clarification", "rollback", "change"
    ]

VERSION = 1
_ID_LENGTH = 10
# A proposal outlasts a weekend. An exception is for work that is going on now.
KEEP = 30 * clock.DAY
_LIFETIME = {
    "exception": 4 * clock.HOUR,
    "approval": 4 * clock.HOUR,
    "core": 14 * clock.DAY,
    "amendment": 14 * clock.DAY,
    "clarification": 36_500 * clock.DAY,
    "rollback": KEEP,
    "change": KEEP,
}
# A grant of these waits for the call that uses it. Any other is carried out as it is given.
FOR_A_CALL = ("exception", "approval")
_ONCE_UNSEALED = ("exception", "core", "rollback", "change")
TIMED_OUT = "timed-out"
# For so long after an agent has heard of a time-out or had its answer, asking again gets the same.
_OUTCOME_STANDS = clock.HOUR


class Request:
    """Something that an agent may not do alone. Unanswered, it expires to a no.

    `asked` is a digest of exactly what is asked. `summary` and `detail` are for the person, and
    `payload` is what a grant carries out. `reply` is what the person said with the answer.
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
        self.timeout = 0
        self.fallback = "refused"
        self.answer: str | None = None
        self.answered = 0.0
        self.reply = ""
        # The agent is to be told of the outcome, and has not been yet.
        self.awaited = False
        # Asking again gives the same id, and another serial.
        self.serial = ""
        self.seal = ""

    @property
    def lifetime(self) -> int:
        return self.timeout or _LIFETIME[self.kind]

    def waits(self, now: float) -> bool:
        return self.answer is None and self.expires > now

    def stands(self, now: float) -> bool:
        """Whether asking again gives this one."""
        if self.answer == "granted":
            return self.kind in FOR_A_CALL and self._can_be_used(now)
        if self.answer == TIMED_OUT:
            return self.kind == "approval" and (self.awaited or self.expires > now)
        return self.expires > now

    def _can_be_used(self, now: float) -> bool:
        return now < min(self.expires, (self.answered or now) + self.lifetime)

    def how_to_grant(self, repo: Repo) -> str:
        """It ends in a command, so it goes last in a message."""
        anywhere = repo.command("approve", self.id)
        return f"tierkeep approve {self.id} or, with nothing installed:\n{anywhere}"


def _sorted(value: object) -> object:
    if isinstance(value, dict):
        return {key: _sorted(value[key]) for key in sorted(value)}
    return [_sorted(item) for item in value] if isinstance(value, list) else value


def _path(repo: Repo, request_id: str, folder: str = "requests") -> str:
    return repo.local(folder, f"{request_id}.json")


def _lock(repo: Repo) -> Lock:
    return Lock(repo.local("requests.lock"), wait=5)


def _note(repo: Repo, kind: str, request: Request, now: float, **facts: object) -> None:
    journal.note(repo, kind, now, request=request.id, agent=request.agent, **facts)


def _from(stored: dict[str, Any]) -> Request:
    request = Request("exception", "", None)
    vars(request).update(stored)
    return request


def _is_genuine(repo: Repo, request_id: str, stored: dict[str, Any]) -> bool:
    if stored.get("id") != request_id:
        return False
    if "seal" in stored or stored.get("kind") not in _ONCE_UNSEALED:
        return seals.holds(repo, stored)
    if stored.get("answer") != "granted":
        return True
    # Earlier engines sealed nothing, so the journal must bear their grant out.
    about = [line for line in journal.lines(repo) if line.get("request") == request_id]
    last = about[-1] if about else {}
    return last.get("answer") == "granted" and "agent" not in last


def _read(repo: Repo, request_id: str, now: float) -> Request | None:
    """Under the lock. The request as it stands now: one whose time is up has timed out."""
    stored = jsontext.read_object(_path(repo, request_id))
    if stored and stored.get("v") != VERSION:
        raise newer_format(f"Request {request_id}", stored.get("v"))
    genuine = _is_genuine(repo, request_id, stored)
    request = _from(stored) if genuine else _restore(repo, request_id, bool(stored), now)
    if request and request.answer is None and request.awaited and request.expires <= now:
        if request.kind == "clarification":
            request.expires = now + request.lifetime
        else:
            request.answer, request.answered = TIMED_OUT, request.expires
            _note(repo, "fallback", request, request.expires, fallback=request.fallback)
        _store(repo, request)
    return request


def _restore(repo: Repo, request_id: str, was_edited: bool, now: float) -> Request | None:
    copy = jsontext.read_object(_path(repo, request_id, "awaited"))
    usable = (copy.get("v"), copy.get("id")) == (VERSION, request_id)
    if was_edited or usable:
        cause = "its file was changed outside `tierkeep approve`, which counts for nothing"
        journal.note(repo, "tampering", now, request=request_id, cause=cause)
    if not usable:
        _remove(repo, request_id)
        return None
    request = _from({**copy, "answer": None, "serial": new_id()})
    _store(repo, request)
    return request


def _store(repo: Repo, request: Request) -> None:
    seals.make_key(repo)
    request.seal = seals.of(repo, vars(request))
    data = jsontext.dumps(vars(request)).encode()
    if not request.awaited:
        files.remove(_path(repo, request.id, "awaited"))
    elif request.answer is None:
        files.write(_path(repo, request.id, "awaited"), data)
    files.write(_path(repo, request.id), data, durable=request.kind != "exception")


def _remove(repo: Repo, request_id: str) -> None:
    files.remove(_path(repo, request_id, "awaited"))
    files.remove(_path(repo, request_id))


def file(repo: Repo, request: Request, now: float) -> Request:
    """Put a request to a person. Asking again gives the one that stands, with any answer."""
    with _lock(repo):
        standing = _read(repo, request.id, now)
        if standing and standing.stands(now):
            return standing
        request.created, request.expires, request.serial = now, now + request.lifetime, new_id()
        _store(repo, request)
        facts = {"type": request.kind, "fallback": request.fallback} if request.awaited else {}
        _note(repo, "request", request, now, summary=request.summary, **facts)
    return request


def use_grant(repo: Repo, request: Request, now: float) -> bool:
    """Whether a person granted exactly this. Of calls that race for one grant, one gets it."""
    if not os.path.exists(_path(repo, request.id)):
        return False
    with _lock(repo):
        standing = _read(repo, request.id, now)
        if not standing or (standing.asked, standing.answer) != (request.asked, "granted"):
            return False
        if not standing.stands(now):
            return False
        if standing.seal:
            seals.spend(repo, standing.seal)
        _remove(repo, request.id)
        _note(repo, "grant-used", request, now)
    return True


def _every(repo: Repo, folders: tuple[str, ...], now: float) -> list[Request]:
    names = {name for folder in folders for name in files.names(repo.local(folder))}
    ids = [name.removesuffix(".json") for name in sorted(names) if name.endswith(".json")]
    if not ids:
        return []
    with _lock(repo):
        found = [request for one in ids if (request := _read(repo, one, now))]
    return sorted(found, key=lambda request: request.created)


def waiting(repo: Repo, now: float) -> list[Request]:
    """The requests that still want an answer, oldest first."""
    return [r for r in _every(repo, ("requests", "awaited"), now) if r.waits(now)]


def awaited(repo: Repo, now: float) -> list[Request]:
    """Those whose outcome an agent has yet to hear. Any time-out goes into the trail by this."""
    return [request for request in _every(repo, ("awaited",), now) if request.awaited]


def _same(repo: Repo, request: Request, now: float) -> Request | None:
    """Under the lock. The stored request, unless it has been answered or filed anew meanwhile."""
    standing = _read(repo, request.id, now)
    same = standing and (standing.serial, standing.answer) == (request.serial, request.answer)
    return standing if same else None


def tell(repo: Repo, request: Request, now: float) -> bool:
    """Take it on oneself to tell the agent of the outcome. Of those who race, one does."""
    with _lock(repo):
        standing = _same(repo, request, now)
        if not standing or not standing.awaited or standing.answer is None:
            return False
        standing.awaited = False
        if standing.answer == TIMED_OUT or standing.kind == "clarification":
            standing.expires = now + _OUTCOME_STANDS
        if standing.answer == "granted":
            seals.spend(repo, standing.seal)
        _store(repo, standing)
    return True


def _named(repo: Repo, request_id: str, now: float) -> Request:
    request = (
        _read(repo, request_id, now) if request_id.isalnum() and len(request_id) < 99 else None
    )
    if request is None or (request.answer == "granted" and request.kind not in FOR_A_CALL):
        raise Refusal(
            f"There is no request {request_id}. `tierkeep approve` lists those that wait."
        )
    return request


def find(repo: Repo, request_id: str, now: float) -> Request:
    """One that a person can answer."""
    with _lock(repo):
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


def answer(repo: Repo, request: Request, granted: bool, now: float, reply: str = "") -> None:
    from tierkeep.approvals.people import only_a_person

    only_a_person("answers a request", repo=repo)
    with _lock(repo):
        standing = _same(repo, request, now)
        if standing is None:
            raise Refusal(f"Request {request.id} has just been answered, used or filed anew.")
        if standing.answer == "granted" and standing.seal:
            seals.spend(repo, standing.seal)
        request.awaited = standing.awaited or request.kind in ("approval", "clarification")
        if request.awaited and not standing.awaited:  # a second answer is news too
            standing.answer, standing.awaited = None, True
            _store(repo, standing)
        yes = "answered" if request.kind == "clarification" else "granted"
        request.answer, request.answered, request.reply = yes if granted else "refused", now, reply
        carried_out = request.kind == "change" or (granted and request.kind not in FOR_A_CALL)
        if carried_out and not request.awaited:
            _remove(repo, request.id)
        else:
            request.expires = now + request.lifetime
            _store(repo, request)
        _note(
            repo, "answer", request, now, answer=request.answer, **{"reply": reply} if reply else {}
        )


def reopen(repo: Repo, request_id: str, now: float) -> Request:
    """Let a request that has timed out wait again."""
    from tierkeep.approvals.people import only_a_person

    only_a_person("reopens a request", repo=repo)
    with _lock(repo):
        request = _named(repo, request_id, now)
        if request.answer != TIMED_OUT:
            raise Refusal(f"Request {request_id} has not timed out, so it needs no reopening.")
        request.answer, request.answered, request.awaited = None, 0.0, True
        request.expires, request.serial = now + request.lifetime, new_id()
        _store(repo, request)
        _note(repo, "reopened", request, now)
    return request


def expire(repo: Repo, now: float) -> None:
    """Drop what is long over. A question, and its answer until the agent has it, stay."""
    for request in _every(repo, ("requests",), now):
        kept = request.awaited and request.kind == "clarification"
        old = request.expires <= now and max(request.answered, request.created) + KEEP < now
        if old and not kept:
            _remove(repo, request.id)
    files.expire(repo.local("spent"), now - 12 * KEEP)
