"""What a pipeline is made of."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from tierkeep.features.unattended.agent_run import DEFAULT_TIMEOUT, Permissions

MAX_FAILURES = 3
STALL_HOURS = 4


@dataclass(frozen=True)
class PipelineState:
    """It has an `agent`, a `command` or an `end`, which is "success" or "failure"."""

    name: str
    agent: str = ""
    command: str = ""
    end: str = ""
    on_success: str = ""
    on_failure: str = ""
    prompt: str = ""
    role: str = ""
    stage: str = ""
    model: str = ""
    seconds: float = DEFAULT_TIMEOUT
    permissions: Permissions = field(default_factory=Permissions)
    sets: tuple[str, ...] = ()
    splits: bool = False
    per_subtask: bool = False
    report: str = ""


@dataclass(frozen=True)
class Pipeline:
    """`fields` says of each whether it is fixed once set."""

    name: str
    description: str
    start: str
    states: Mapping[str, PipelineState]
    fields: Mapping[str, bool]
    max_failures: int
    stall_hours: float

    def onward(self, name: str) -> list[str]:
        """The states that successes lead through, up to an end or to a repeat."""
        path: list[str] = []
        while name and name not in path:
            path.append(name)
            name = self.states[name].on_success
        return path

    @property
    def loop(self) -> list[str]:
        """The states that each subtask goes through, in order."""
        return [name for name in self.onward(self.start) if self.states[name].per_subtask]


@dataclass(frozen=True)
class Result:
    """How a step went. One that is `unfinished` is tried again, whatever `on_failure` says."""

    ok: bool
    text: str
    fields: tuple[tuple[str, str], ...] = ()
    subtasks: tuple[str, ...] | None = None
    unfinished: bool = False
