"""The options with which an app on the Copilot SDK gets Tierkeep's tools, hooks and skills."""

from __future__ import annotations

import asyncio
import json
import os
import time
import uuid
from typing import TYPE_CHECKING, Any

from tierkeep.api.memory import Folder, find_repo
from tierkeep.hosts import mcp_config
from tierkeep.hosts.constants import SKILL_FOLDERS
from tierkeep.memory import caller
from tierkeep.policy import agents, current, definition_checks
from tierkeep.tools import dispatch, registry
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.session_state import SessionState
from tierkeep.workspace.suggestions import suggestion
from tierkeep.workspace.text.sanitizer import one_line

if TYPE_CHECKING:
    from copilot.tools import Tool, ToolInvocation, ToolResult

    from tierkeep.tools import definition


def _in_process(repo: Repo, tool: definition.Tool, agent: str) -> Tool:
    from copilot.tools import Tool, ToolResult

    async def handle(invocation: ToolInvocation) -> ToolResult:
        arguments = invocation.arguments or {}
        # The hook names the caller, which may be a sub-agent.
        stamp = arguments.pop(caller.ARGUMENT, None) if isinstance(arguments, dict) else None
        who = caller.from_stamp(stamp) if stamp else caller.Caller(agent)
        result = await asyncio.to_thread(
            dispatch.call_for_client, repo, tool.name, arguments, who, time.time()
        )
        text = json.dumps(result, ensure_ascii=False)
        if "error" in result:
            return ToolResult(text_result_for_llm=text, result_type="failure", error=text)
        return ToolResult(text_result_for_llm=text)

    return Tool(tool.name, tool.description, handle, dict(tool.listed_schema), defer="never")


def session_options(agent: str = "default", *, root: Folder = ".") -> dict[str, Any]:
    """Keyword arguments for one call of `create_session`, in the repository around `root`.

    The session has the memory of `agent`, and is run by that agent's file if there is one.
    """
    repo = find_repo(root)
    defined = agents.find_by_name(repo, agent)
    if defined is None and agent != agents.DEFAULT:
        known = suggestion(agent, agents.paths(repo))
        raise Refusal(f"There is no agent {one_line(agent)}. `tierkeep agent new` adds one.{known}")
    offered = registry.offered_tools(repo, current.load(repo), agent)
    try:
        tools = [_in_process(repo, tool, agent) for tool in offered]
    except ModuleNotFoundError as error:
        raise Refusal(f"This needs Tierkeep's `sdk` extra, and Python 3.11: {error}.") from None
    session = str(uuid.uuid4())
    with SessionState(repo, session) as state:  # This is how the hooks learn of the app.
        state.fixed_agent, state.transport = agent, "extension"
        state.extension_tools = [tool.name for tool in offered]
    options: dict[str, Any] = {
        "session_id": session,
        "working_directory": os.path.abspath(root),
        "tools": tools,
        "disabled_mcp_servers": [mcp_config.SERVER],
        "enable_file_hooks": True,
        "enable_skills": True,
        "skill_directories": [repo.path(SKILL_FOLDERS[0])],
    }
    if defined:
        prompt = definition_checks.body_of(definition_checks.read_markdown(repo, defined.path))
        listed = [tool.name for tool in offered if defined.lists_tool(tool.name, "mcp")]
        allowed = None if defined.tools is None else [*defined.tools, *listed]
        custom = {"name": defined.title, "prompt": prompt.strip(), "tools": allowed}
        options |= {"custom_agents": [custom], "agent": defined.title}
    return options
