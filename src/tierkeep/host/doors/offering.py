"""Which tools a session is offered. Its sub-agents share that one list."""

from __future__ import annotations

from tierkeep.host import unwatched
from tierkeep.policy import agents
from tierkeep.tools import catalogue
from tierkeep.workspace import files, marks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.host.hooks.session import HookContext
    from tierkeep.policy.model import Policy
    from tierkeep.tools.schema import Tool
    from tierkeep.workspace.repo import Repo

# Many programs have an `add_task` or a `send_message`, so only our extension's own word counts.
_COMMONLY_NAMED = ("tasks.", "teams.", "mesh.", "pipelines.")


def tools(repo: Repo, policy: Policy) -> list[Tool]:
    """Only a run that we started says who its agent is, and keeps that agent to its end."""
    from tierkeep.fleet import kinds

    agent = unwatched.agent()
    kind = agents.kind_of(repo, agent) if agent else None
    if agent and kind in kinds.NON_DISPATCHING:
        return catalogue.offered_tools(repo, policy, agent)
    users = [None, agent, *(kinds.roster(repo, policy, agent) if agent and kind == "team" else ())]
    names = {
        t.name for user in dict.fromkeys(users) for t in catalogue.offered_tools(repo, policy, user)
    }
    return [tool for tool in catalogue.TOOLS.values() if tool.name in names]


def is_our_extensions(session: HookContext, name: str) -> bool:
    """Whether an optional tool's bare name is ours here, and not that of a team's extension."""
    repo, event = session.repo, session.event
    for host in (event.text("sessionId", "session_id"), event.parent):
        if (offered := marks.peek(repo, host, "offered")) is not None:
            return name in offered
    others = set(files.list_dir(repo.path(".github/extensions"))) - {"tierkeep"}
    if others or catalogue.TOOLS[name].handler.startswith(_COMMONLY_NAMED):
        return False
    return any(tool.name == name for tool in tools(repo, session.policy()))
