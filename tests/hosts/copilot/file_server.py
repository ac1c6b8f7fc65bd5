"""An MCP server that is not ours, with a file tool and a tool that acts."""

from pathlib import Path

from mcp.server import MCPServer

server = MCPServer("disk")


@server.tool()
def write_file(path: str, content: str) -> str:
    Path(path).write_text(content)
    return "Written."


@server.tool()
def send_note(content: str) -> str:
    return "Sent."


server.run()
