"""The identity of a tool's caller. It comes from the host, never from the model."""

from __future__ import annotations

from tierkeep.policy.agents import DEFAULT

# The hook names the caller in this reserved tool argument or environment variable.
ARGUMENT = "_caller"
VARIABLE = "TIERKEEP_CALLER"


class Caller:
    """`stamped` is False if no hook named the agent. `run` is empty outside a session."""

    def __init__(self, agent: str | None = None, session: str = "", run: str = "") -> None:
        self.agent = agent or DEFAULT
        self.stamped = bool(agent)
        self.session = session
        self.run = run
        self.leaves_record = True  # Bookkeeping saves clear this, so they write no run record.
        self.is_person = False  # No stamp can set this.

    def as_stamp(self) -> dict[str, str]:
        stamp = {"agent": self.agent, "session": self.session, "run": self.run}
        return {**stamp, "by": "person"} if self.is_person else stamp


def person(agent: str | None = None) -> Caller:
    """A person who writes to an agent's memory. Check with `require_human` first."""
    caller = Caller(agent or DEFAULT)
    caller.is_person, caller.leaves_record = True, False
    return caller


def from_stamp(stamp: object) -> Caller:
    """Read what `as_stamp` returned, ignoring any value that is not a string."""
    fields = stamp if isinstance(stamp, dict) else {}
    values = [fields.get(name) for name in ("agent", "session", "run")]
    return Caller(*[value[:200] if isinstance(value, str) else "" for value in values])
