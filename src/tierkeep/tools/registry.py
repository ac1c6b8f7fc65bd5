"""The registry of all tools, the core's and the features', by name."""

from __future__ import annotations

from tierkeep import features
from tierkeep.policy import agents
from tierkeep.tools import git_tools, memory_tools
from tierkeep.tools.normalisation import normalise

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.policy.model import Policy
    from tierkeep.tools.definition import Tool
    from tierkeep.workspace.repo import Repo

_CORE_TOOLS = (*memory_tools.TOOLS, *git_tools.TOOLS)
TOOLS: dict[str, Tool] = {tool.name: tool for tool in (*_CORE_TOOLS, *features.all_tools())}


def normalize_arguments(name: str, arguments: object) -> object:
    """A call's arguments in the one form that hooks, rules and handlers all see."""
    return normalise(TOOLS[name].schema, arguments) if name in TOOLS else arguments


def is_forbidden(repo: Repo, tool: Tool, agent: str | None) -> bool:
    """Whether an agent may never call a tool. One that is only unlisted can still be called."""
    return tool.writes_memory and agent is not None and not agents.has_memory(repo, agent)


def offered_tools(repo: Repo, policy: Policy, agent: str | None = None) -> list[Tool]:
    """The tools to list for a model. Each one makes every prompt longer."""
    return [
        tool
        for tool in TOOLS.values()
        if (not tool.optional or tool.name in policy.tools)
        and (tool not in git_tools.TOOLS or policy.lists_git_tool(tool.name))
        and not is_forbidden(repo, tool, agent)
        and (tool.when is None or tool.when(repo, policy, agent))
    ]
