"""What the guard has against a call."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal


class Objection:
    """`subject` is the path or command at fault. `reason` names it, and a way forward."""

    __slots__ = ("action", "reason", "rule", "subject")

    def __init__(
        self, action: Literal["ask", "deny"], rule: str, subject: str, reason: str
    ) -> None:
        self.action = action
        self.rule = rule
        self.subject = subject
        self.reason = reason
