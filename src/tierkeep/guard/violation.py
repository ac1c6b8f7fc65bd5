"""What the guard has against a call."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal


class Violation:
    """`subject` is the path or command at fault. `reason` names it, and a way forward.

    A person can lift one for a single call, unless it is `final`. One with a `fallback` asks
    for approval: a person is told, and after `timeout` seconds (0 for the policy's default) the
    agent is to do as the fallback says.
    """

    __slots__ = ("action", "fallback", "final", "reason", "rule", "subject", "timeout")

    def __init__(
        self, action: Literal["ask", "deny"], rule: str, subject: str, reason: str
    ) -> None:
        self.action = action
        self.rule = rule
        self.subject = subject
        self.reason = reason
        self.final = False
        self.fallback = ""
        self.timeout = 0
