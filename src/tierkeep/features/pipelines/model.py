"""A pipeline's definition, its states, and the result of a step."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from tierkeep.features.unattended.agent_run import DEFAULT_TIMEOUT, Permissions

MAX_FAILURES = 3
STALL_HOURS = 4


@dataclass(frozen=True)
class PipelineState:
    """A state has an `agent`, a `command` or an `end`, which is "success" or "failure"."""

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
    name: str
    description: str
    start: str
    states: Mapping[str, PipelineState]
    fields: Mapping[str, bool]  # Whether each field is fixed once it is set.
    max_failures: int
    stall_hours: float

    def success_path(self, name: str) -> list[str]:
        """The states reached by `on_success` from `name`, up to an end or a repeat."""
        path: list[str] = []
        while name and name not in path:
            path.append(name)
            name = self.states[name].on_success
        return path

    @property
    def subtask_states(self) -> list[str]:
        """The states that each subtask goes through, in order."""
        return [name for name in self.success_path(self.start) if self.states[name].per_subtask]


@dataclass(frozen=True)
class StepResult:
    """An `unfinished` step is tried again, whatever its `on_failure` says."""

    ok: bool
    text: str
    fields: tuple[tuple[str, str], ...] = ()
    subtasks: tuple[str, ...] | None = None
    unfinished: bool = False
    questions: tuple[str, ...] = ()  # The ids of the requests that it made.
