"""Keeping a person's commands from an agent's scripts, inside which the hook cannot see them."""

from __future__ import annotations

import os
import time

from tierkeep.approvals import ancestry
from tierkeep.workspace import calls, marks
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo, root_above

SESSION = "COPILOT_AGENT_SESSION_ID"
# Set for the notify command, which may run a script that an agent can edit.
NOTIFYING = "TIERKEEP_NOTIFYING"
_IN_A_TERMINAL = "Run this in a terminal outside Copilot."


def _hosts(open_calls: list[calls.OpenCall]) -> dict[str, float]:
    """The ids of Copilot's processes, each with a time at which it ran. A file is named for it."""
    return {call.host.split(".")[-2]: call.since for call in open_calls if "." in call.host}


def _sign_of_an_agent(repo: Repo) -> str | None:
    """Only this work tree's agents count, so that a test under some other agent is a person."""
    now = time.time()
    open_calls, line = calls.every(repo, now), ancestry.line()
    hosts = _hosts(open_calls)
    for process in line:
        session = process.variables.get(SESSION)
        if session and os.path.exists(marks.path_of(repo, session)):
            return "This was started by an agent's command."
        if process.variables.get(NOTIFYING):
            return "This was started by the notify command."
        if process.started <= hosts.get(str(process.id), -1):
            return "This was started by Copilot."
    began = ancestry.cut_loose_at(line)
    if began and any(c.is_command and c.is_live(now) and c.since <= began for c in open_calls):
        return "This has no terminal, and was cut loose while an agent's command ran."
    return None


def only_a_person(does: str, instead: str = _IN_A_TERMINAL, *, repo: Repo | None = None) -> None:
    if SESSION in os.environ or NOTIFYING in os.environ:
        raise Refusal(f"Only a person {does}. {instead}")
    if repo is None and (root := root_above(os.getcwd())):
        repo = Repo(root)
    if repo and (sign := _sign_of_an_agent(repo)):
        raise Refusal(f"Only a person {does}. {sign} {instead}")
