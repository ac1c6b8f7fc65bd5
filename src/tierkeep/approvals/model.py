"""A request to a person, and how long each kind of one lasts."""

from __future__ import annotations

from tierkeep.workspace import clock, formats, jsontext
from tierkeep.workspace.digests import digest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

    from tierkeep.workspace.repo import Repo

    Kind = Literal[
        "exception", "approval", "core", "amendment", "clarification", "rollback", "change"
    ]

_ID_LENGTH = 10
# A proposal outlasts a weekend. An exception is for work that is going on now.
RETENTION_SECONDS = 30 * clock.DAY
_LIFETIME = {
    "exception": 4 * clock.HOUR,
    "approval": 4 * clock.HOUR,
    "core": 14 * clock.DAY,
    "amendment": 14 * clock.DAY,
    "clarification": 36_500 * clock.DAY,
    "rollback": RETENTION_SECONDS,
    "change": RETENTION_SECONDS,
}
# A grant of these waits for the call that uses it. Any other is carried out as it is given.
FOR_A_CALL = ("exception", "approval")
TIMED_OUT = "timed-out"


class ApprovalRequest:
    """Something that an agent may not do alone. Unanswered, it expires to a no.

    `asked` is a digest of exactly what is asked. `summary` and `detail` are for the person, and
    `payload` is what a grant carries out. `reply` is what the person said with the answer.
    """

    def __init__(self, kind: Kind, agent: str, what: object) -> None:
        self.v = formats.REQUEST.version
        self.kind = kind
        self.agent = agent
        self.asked = digest(jsontext.dumps([kind, agent, _sorted(what)]).encode())
        self.id = self.asked[:_ID_LENGTH]
        self.session = ""
        self.summary = ""
        self.detail = ""
        # Where the call would run: from the root, which is ".", or absolute if it is outside.
        self.folder = ""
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
