"""Checks that a command or a connection comes from a person, and not from an agent's script.

The hook cannot see the commands inside a script, so this looks at the process tree instead.
"""

from __future__ import annotations

import os
import time
from itertools import pairwise

from tierkeep.approvals import peer_process
from tierkeep.hosts.constants import COMMAND_VARIABLES, SESSION_VARIABLES, TERMINAL_VARIABLE
from tierkeep.workspace import open_calls as calls
from tierkeep.workspace import process_table, session_state
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo, find_root

# This is set for the notify command, which may run a script that an agent can edit.
NOTIFYING = "TIERKEEP_NOTIFYING"
_IN_A_TERMINAL = "Run this in a terminal that no agent uses."
# Besides process 1, these adopt a process whose parent has ended.
_REAPERS = ("systemd", "init", "tini", "docker-init", "dumb-init")


def _copilot_processes(open_calls: list[calls.OpenCall]) -> dict[str, float]:
    """Map the id of each Copilot process, from its host file's name, to a time when it ran."""
    return {call.host.split(".")[-2]: call.since for call in open_calls if "." in call.host}


def _command_start_times(repo: Repo) -> list[float]:
    """Return the start time of each agent's command that may still be running."""
    now = time.time()
    live = [call for call in calls.list_open(repo) if call.is_command and call.is_live(now)]
    return [call.since for call in live if call.background or not call.is_overdue(now)]


def _agent_ancestry(repo: Repo, ancestors: list[process_table.Process]) -> str | None:
    """Only this work tree's agents count, so a test run by another agent passes as a person."""
    hosts = _copilot_processes(calls.list_open(repo))
    for process in ancestors:
        sessions = filter(None, map(process.variables.get, SESSION_VARIABLES))
        if any(os.path.exists(session_state.path_of(repo, session)) for session in sessions) or (
            TERMINAL_VARIABLE in process.variables and _command_start_times(repo)
        ):
            return "This was started by an agent's command."
        if process.variables.get(NOTIFYING):
            return "This was started by the notify command."
        if process.started <= hosts.get(str(process.id), -1):
            return "This was started by Copilot."
    return None


def orphan_start_time(ancestors: list[process_table.Process]) -> float:
    """Return when the oldest ancestor started if it is an orphan and none has a terminal, or 0."""
    for child, parent in pairwise(ancestors):
        if child.has_terminal:
            break
        if parent.id == 1 or parent.name in _REAPERS:
            return child.started if child.session != parent.session else 0.0
    return 0.0


def _orphan_evidence(repo: Repo, ancestors: list[process_table.Process]) -> str | None:
    started = orphan_start_time(ancestors)
    if started and any(since <= started for since in _command_start_times(repo)):
        return "This has no terminal, and was orphaned while an agent's command ran."
    return None


def require_human(action: str, instead: str = _IN_A_TERMINAL, *, repo: Repo | None = None) -> None:
    if any(name in os.environ for name in (*COMMAND_VARIABLES, NOTIFYING)):
        raise Refusal(f"Only a person {action}. {instead}")
    if repo is None and (root := find_root(os.getcwd())):
        repo = Repo(root)
    ancestors = process_table.ancestors() if repo else []
    if repo and (evidence := _agent_ancestry(repo, ancestors) or _orphan_evidence(repo, ancestors)):
        raise Refusal(f"Only a person {action}. {evidence} {instead}")


def evidence_of_agent(
    repo: Repo, peer: peer_process.Peer, variables: tuple[str, ...] = ()
) -> str | None:
    """Return proof that a connection is not the person's. `variables` mark an agent's process."""
    if peer.has_hung_up:
        return "The program that sent this did not wait for the answer."
    if peer.is_another_user:
        return "This came from another user of this machine."
    for ancestors in peer.ancestries:
        if any(
            name in ancestors[0].variables for name in (*COMMAND_VARIABLES, NOTIFYING, *variables)
        ):
            return "This was started by an agent's command."
        if evidence := _agent_ancestry(repo, ancestors):
            return evidence
    return None


def why_unverified(repo: Repo, peer: peer_process.Peer) -> str | None:
    """Return why a connection may be an agent's, although nothing proves that it is."""
    if not peer.ancestries and _command_start_times(repo):
        return "An agent's command may be running, and the program that sent this cannot be seen."
    return next(
        filter(None, [_orphan_evidence(repo, ancestors) for ancestors in peer.ancestries]), None
    )
