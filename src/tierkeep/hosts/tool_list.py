"""Which tools a session is offered. Its sub-agents share that one list."""

from __future__ import annotations

from tierkeep.features.unattended import headless
from tierkeep.policy import agents
from tierkeep.tools import registry
from tierkeep.workspace import files, session_state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.hosts.event import HookEvent
    from tierkeep.policy.model import Policy
    from tierkeep.tools.definition import Tool
    from tierkeep.workspace.repo import Repo


def tools(repo: Repo, policy: Policy) -> list[Tool]:
    """Only a run that we started says who its agent is, and keeps that agent to its end."""
    from tierkeep.features.agent_kinds import dispatch_rules

    agent = headless.agent()
    kind = agents.kind_of(repo, agent) if agent else None
    if agent and kind in dispatch_rules.NON_DISPATCHING:
        return registry.offered_tools(repo, policy, agent)
    users = [
        None,
        agent,
        *(dispatch_rules.roster(repo, policy, agent) if agent and kind == "team" else ()),
    ]
    names = {
        t.name for user in dict.fromkeys(users) for t in registry.offered_tools(repo, policy, user)
    }
    return [tool for tool in registry.TOOLS.values() if tool.name in names]


def is_offered_by_extension(repo: Repo, policy: Policy, event: HookEvent, name: str) -> bool:
    """Whether an optional tool's bare name is ours here, and not that of a team's extension."""
    for host in (event.host_session, event.parent):
        if (offered := session_state.snapshot(repo, host).extension_tools) is not None:
            return name in offered
    others = set(files.list_dir(repo.path(".github/extensions"))) - {"tierkeep"}
    if others or registry.TOOLS[name].generic_name:
        return False
    return any(tool.name == name for tool in tools(repo, policy))
