"""The tools through MCP, on standard input and output."""

from __future__ import annotations

import json
import math
import time
from typing import Any

import anyio
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from tierkeep import __version__
from tierkeep.host.doors import offering
from tierkeep.memory import caller
from tierkeep.policy.current import load
from tierkeep.tools import calling
from tierkeep.workspace.repo import Repo


def _listing(repo: Repo) -> types.ListToolsResult:
    tools = [
        types.Tool(
            name=tool.name,
            description=tool.description,
            input_schema=tool.listed_schema,
            annotations=types.ToolAnnotations(read_only_hint=tool.reads),
        )
        for tool in offering.tools(repo, load(repo))
    ]
    return types.ListToolsResult(tools=tools)


async def _serve(repo: Repo) -> None:
    async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
        return await anyio.to_thread.run_sync(_listing, repo)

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
        "tierkeep", version=__version__, on_list_tools=list_tools, on_call_tool=call_tool
    )
    async with (
        stdio_server() as (reading, writing),
        anyio.create_task_group() as connections,
        writing,
    ):
        # After a slow start, Copilot has given up on its first handshake and begun the older one.
        # The SDK holds a connection to the first that it sees, so each gets one of its own.
        current = None
        async for message in reading:
            method = getattr(getattr(message, "message", None), "method", None)
            if current is None or method == "initialize":
                if current is not None:
                    current.close()
                current, received = anyio.create_memory_object_stream[Any](math.inf)
                options = server.create_initialization_options()
                connections.start_soon(server.run, received, writing.clone(), options)
            current.send_nowait(message)
        if current is not None:
            current.close()


def serve(repo: Repo) -> None:
    anyio.run(_serve, repo)
