"""The tools through MCP, on standard input and output."""

from __future__ import annotations

import json
import time
from typing import Any

import anyio
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from tierkeep import __version__
from tierkeep.memory import caller
from tierkeep.tools import calling
from tierkeep.tools.catalogue import TOOLS
from tierkeep.workspace.repo import Repo


async def _list_tools(context: Any, params: Any) -> types.ListToolsResult:
    tools = [
        types.Tool(
            name=tool.name,
            description=tool.description,
            input_schema=tool.schema,
            annotations=types.ToolAnnotations(read_only_hint=tool.reads),
        )
        for tool in TOOLS.values()
    ]
    return types.ListToolsResult(tools=tools)


async def _serve(repo: Repo) -> None:
    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        arguments = dict(params.arguments or {})
        who = caller.from_stamp(arguments.pop(caller.ARGUMENT, None))
        result = await anyio.to_thread.run_sync(
            calling.call, repo, params.name, arguments, who, time.time()
        )
        text = json.dumps(result, ensure_ascii=False).encode(errors="replace").decode()
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=text)], is_error="error" in result
        )

    server = Server(
        "tierkeep", version=__version__, on_list_tools=_list_tools, on_call_tool=call_tool
    )
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


def serve(repo: Repo) -> None:
    anyio.run(_serve, repo)
