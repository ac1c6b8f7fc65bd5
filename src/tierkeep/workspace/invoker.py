"""Who started this process, which decides whether time limits apply and whether it may install.

A time limit is for work that nobody is watching: a hook, or a tool that a host is waiting for. A
person can press Ctrl-C, so their command waits for as long as a busy machine needs.
"""

from __future__ import annotations

import os

from tierkeep.hosts.constants import AGENT_VARIABLES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

# Tierkeep sets this for all that it starts: git hooks, a rule's steps, scheduled jobs. Such a
# process is not a person's, and its parent may hold the very lock that it would wait for.
NESTED = "TIERKEEP_NESTED"
# `redteam` sets this for the hooks that it runs, since no host is waiting for them.
NO_TIME_LIMITS = "TIERKEEP_NO_TIME_LIMITS"
# A caller sets these to name the workflow, and the step of it, that a run belongs to.
WORKFLOW_VARIABLES = ("WORKFLOW", "WORKFLOW_STEP")
_SET_FOR_AGENTS = (*AGENT_VARIABLES, "TIERKEEP_CALLER")
# The host starts these commands.
_STARTED_BY_HOST = ("hook", "mcp", "_tools", "_timer", "_notify")
# These do one step for a parent process, which applies its own limit if it has one.
_STARTED_BY_PARENT = ("_compile", "_merge", "_python")


class CommandInvocation:
    """`with Invocation(command):` runs one command. A program that imports Tierkeep has none."""

    __slots__ = ("_outer", "_was_nested", "by_person", "unlimited")

    def __init__(self, command: str) -> None:
        marked = any(name in os.environ for name in (NESTED, *_SET_FOR_AGENTS))
        self.by_person = not marked and command not in (*_STARTED_BY_HOST, *_STARTED_BY_PARENT)
        self.unlimited = (
            self.by_person or command in _STARTED_BY_PARENT or NO_TIME_LIMITS in os.environ
        )

    def __enter__(self) -> None:
        global _current
        self._outer, _current = _current, self
        self._was_nested = NESTED in os.environ
        os.environ[NESTED] = "1"

    def __exit__(self, *error: object) -> None:
        global _current
        _current = self._outer
        if not self._was_nested:
            os.environ.pop(NESTED, None)


_current: CommandInvocation | None = None


def is_person() -> bool:
    """As far as the environment tells. `approvals.people` looks harder, where more is at stake."""
    return _current is not None and _current.by_person


def time_limit(seconds: float | None) -> float | None:
    """The limit that applies to this process: `seconds`, or None where it may take its time."""
    return None if _current is not None and _current.unlimited else seconds


def successor_environment() -> dict[str, str]:
    """For a program that takes this command over, and so was started by whoever started it."""
    return {name: value for name, value in os.environ.items() if name != NESTED or not is_person()}


def workflow(env: Mapping[str, str]) -> tuple[str, str] | None:
    """The workflow, as a folder's name, and its step, if both are set."""
    name, step = (" ".join(env.get(variable, "").split())[:80] for variable in WORKFLOW_VARIABLES)
    folder = "".join([c if c.isalnum() or c in "_-" else "-" for c in name]).strip("-")
    return (folder, step) if folder and step else None
