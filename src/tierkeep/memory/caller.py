"""Who is calling a tool. This comes from the host, never from the model."""

from __future__ import annotations

from tierkeep.policy.agents import DEFAULT

# The reserved argument, and the variable, in which the hook names the caller.
ARGUMENT = "_caller"
VARIABLE = "TIERKEEP_CALLER"


class Caller:
    """`stamped` is false where nobody said who is calling. A call outside a session has no run."""

    __slots__ = ("agent", "leaves_record", "run", "session", "stamped")

    def __init__(self, agent: str | None = None, session: str = "", run: str = "") -> None:
        self.agent = agent or DEFAULT
        self.stamped = bool(agent)
        self.session = session
        self.run = run
        # False for bookkeeping that is no part of the agent's work.
        self.leaves_record = True

    def as_stamp(self) -> dict[str, str]:
        return {"agent": self.agent, "session": self.session, "run": self.run}


def from_stamp(stamp: object) -> Caller:
    fields = stamp if isinstance(stamp, dict) else {}
    agent, session, run = (
        value[:200] if isinstance(value := fields.get(name), str) else ""
        for name in ("agent", "session", "run")
    )
    return Caller(agent, session, run)
