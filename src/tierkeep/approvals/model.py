"""ApprovalRequest, and how long each kind of request lasts."""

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
# An answered or expired request is kept for this long.
RETENTION_SECONDS = 30 * clock.DAY
# A proposal must outlast a weekend. An exception is for work that is going on now.
_LIFETIME = {
    "exception": 4 * clock.HOUR,
    "approval": 4 * clock.HOUR,
    "core": 14 * clock.DAY,
    "amendment": 14 * clock.DAY,
    "clarification": 36_500 * clock.DAY,
    "rollback": RETENTION_SECONDS,
    "change": RETENTION_SECONDS,
}
# An approval of these kinds waits for the call that uses it. Others are carried out at once.
FOR_A_CALL = ("exception", "approval")
TIMED_OUT = "timed-out"


class ApprovalRequest:
    """Something that an agent may not do without a person. Expiring unanswered means no.

    `asked` is a digest of exactly what is requested. `summary` and `detail` are for the person,
    `payload` is what an approval carries out, and `reply` is the text given with the answer. The
    attribute names are the keys of the stored file.
    """

    def __init__(self, kind: Kind, agent: str, what: object) -> None:
        self.v = formats.REQUEST.version
        self.kind = kind
        self.agent = agent
        self.asked = digest(jsontext.dumps([kind, agent, _with_sorted_keys(what)]).encode())
        self.id = self.asked[:_ID_LENGTH]
        self.session = ""
        self.summary = ""
        self.detail = ""
        # The call's folder: relative to the root (which is "."), or absolute if it is outside.
        self.folder = ""
        self.payload: dict[str, Any] = {}
        self.created = 0.0
        self.expires = 0.0
        self.timeout = 0
        self.fallback = "refused"
        self.answer: str | None = None
        self.answered = 0.0
        self.reply = ""
        # This is True until the agent has been told of the outcome.
        self.awaited = False
        # Filing the same request again gives the same id, but a new serial.
        self.serial = ""
        self.seal = ""  # See signatures.py.

    @property
    def lifetime(self) -> int:
        return self.timeout or _LIFETIME[self.kind]

    def is_pending(self, now: float) -> bool:
        return self.answer is None and self.expires > now

    def is_current(self, now: float) -> bool:
        """Whether asking again returns this request, instead of filing a new one."""
        if self.answer == "granted":
            return self.kind in FOR_A_CALL and self._can_be_used(now)
        if self.answer == TIMED_OUT:
            return self.kind == "approval" and (self.awaited or self.expires > now)
        return self.expires > now

    def _can_be_used(self, now: float) -> bool:
        return now < min(self.expires, (self.answered or now) + self.lifetime)

    def how_to_lift(self, repo: Repo) -> str:
        """For the agent to pass on. A grant from inside Copilot would be refused."""
        how = self.how_to_approve(repo)
        return (
            f"In another terminal, a person can let this very call through, once, by running {how}"
        )

    def how_to_approve(self, repo: Repo) -> str:
        """The text ends in a command, so put it last in a message."""
        portable = repo.command("approve", self.id)
        return f"tierkeep approve {self.id} or, with nothing installed:\n{portable}"


def _with_sorted_keys(value: object) -> object:
    if isinstance(value, dict):
        return {key: _with_sorted_keys(value[key]) for key in sorted(value)}
    return [_with_sorted_keys(item) for item in value] if isinstance(value, list) else value
