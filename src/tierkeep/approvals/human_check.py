"""Keeping a person's commands from an agent's scripts, inside which the hook cannot see them."""

from __future__ import annotations

import os
import time
from itertools import pairwise

from tierkeep.approvals import peers
from tierkeep.hosts.copilot.constants import SESSION_VARIABLE
from tierkeep.workspace import open_calls as calls
from tierkeep.workspace import process_table, session_state
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo, find_root

# Set for the notify command, which may run a script that an agent can edit.
NOTIFYING = "TIERKEEP_NOTIFYING"
_IN_A_TERMINAL = "Run this in a terminal outside Copilot."
# Besides process 1, these adopt a process whose parent has ended.
_ADOPTERS = ("systemd", "init", "tini", "docker-init", "dumb-init")


def _hosts(open_calls: list[calls.OpenCall]) -> dict[str, float]:
    """The ids of Copilot's processes, each with a time at which it ran. A file is named for it."""
    return {call.host.split(".")[-2]: call.since for call in open_calls if "." in call.host}


def _commands_since(repo: Repo) -> list[float]:
    """When each agent's command that may still run began."""
    now = time.time()
    live = [call for call in calls.list_open(repo) if call.is_command and call.is_live(now)]
    return [call.since for call in live if call.background or not call.is_overdue(now)]


def _descent_from_an_agent(repo: Repo, line: list[process_table.Process]) -> str | None:
    """Only this work tree's agents count, so that a test under some other agent is a person."""
    hosts = _hosts(calls.list_open(repo))
    for process in line:
        session = process.variables.get(SESSION_VARIABLE)
        if session and os.path.exists(session_state.path_of(repo, session)):
            return "This was started by an agent's command."
        if process.variables.get(NOTIFYING):
            return "This was started by the notify command."
        if process.started <= hosts.get(str(process.id), -1):
            return "This was started by Copilot."
    return None


def cut_loose_at(ancestors: list[process_table.Process]) -> float:
    """When the eldest began, if it has lost its parent and none of them has a terminal."""
    for child, parent in pairwise(ancestors):
        if child.has_terminal:
            break
        if parent.id == 1 or parent.name in _ADOPTERS:
            return child.started if child.session != parent.session else 0.0
    return 0.0


def _cut_loose(repo: Repo, line: list[process_table.Process]) -> str | None:
    began = cut_loose_at(line)
    if began and any(since <= began for since in _commands_since(repo)):
        return "This has no terminal, and was cut loose while an agent's command ran."
    return None


def require_human(does: str, instead: str = _IN_A_TERMINAL, *, repo: Repo | None = None) -> None:
    if SESSION_VARIABLE in os.environ or NOTIFYING in os.environ:
        raise Refusal(f"Only a person {does}. {instead}")
    if repo is None and (root := find_root(os.getcwd())):
        repo = Repo(root)
    line = process_table.ancestors() if repo else []
    if repo and (sign := _descent_from_an_agent(repo, line) or _cut_loose(repo, line)):
        raise Refusal(f"Only a person {does}. {sign} {instead}")


def evidence_of_agent(repo: Repo, peer: peers.Peer, variables: tuple[str, ...] = ()) -> str | None:
    """What shows that a connection is not the person's. `variables` mark an agent's process."""
    if peer.has_hung_up:
        return "The program that sent this did not wait for the answer."
    if peer.is_another_user:
        return "This came from another user of this machine."
    for line in peer.lines:
        if any(name in line[0].variables for name in (SESSION_VARIABLE, NOTIFYING, *variables)):
            return "This was started by an agent's command."
        if sign := _descent_from_an_agent(repo, line):
            return sign
    return None


def why_unverified(repo: Repo, peer: peers.Peer) -> str | None:
    """Why a connection may be an agent's, though nothing shows that it is."""
    if not peer.lines and _commands_since(repo):
        return "An agent's command may be running, and the program that sent this cannot be seen."
    return next(filter(None, [_cut_loose(repo, line) for line in peer.lines]), None)
