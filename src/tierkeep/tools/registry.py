"""Every tool, by name."""

from __future__ import annotations

from tierkeep.features.clarifications import tools
from tierkeep.features.constitution import tools as constitution
from tierkeep.features.gates import tools as gates
from tierkeep.features.mesh import tools as mesh
from tierkeep.features.pipelines import tools as pipelines
from tierkeep.features.tasks import tools as tasks
from tierkeep.features.teams import tools as teams
from tierkeep.policy import agents
from tierkeep.tools import git_tools, memory_tools, search_tools
from tierkeep.tools.normalisation import normalise

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.policy.model import Policy
    from tierkeep.tools.definition import Tool
    from tierkeep.workspace.repo import Repo

_ROWS = (
    memory_tools,
    search_tools,
    git_tools,
    tools,
    gates,
    constitution,
    tasks,
    teams,
    pipelines,
    mesh,
)
TOOLS: dict[str, Tool] = {tool.name: tool for rows in _ROWS for tool in rows.TOOLS}


def normalize_arguments(name: str, arguments: object) -> object:
    """A call's arguments in the one form that hooks, rules and handlers all see."""
    return normalise(TOOLS[name].schema, arguments) if name in TOOLS else arguments


def is_forbidden(repo: Repo, tool: Tool, agent: str | None) -> bool:
    """Whether every door refuses it. A tool that is merely unlisted gives its own refusal."""
    return tool.writes_memory and agent is not None and not agents.has_memory(repo, agent)


def offered_tools(repo: Repo, policy: Policy, agent: str | None = None) -> list[Tool]:
    """Those that a model is offered. Each costs a part of every request."""
    return [
        tool
        for tool in TOOLS.values()
        if (not tool.optional or tool.name in policy.tools)
        and not is_forbidden(repo, tool, agent)
        and (tool.when is None or tool.when(repo, policy, agent))
    ]
