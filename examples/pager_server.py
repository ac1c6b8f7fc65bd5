"""A memory-aware MCP server: python pager_server.py FOLDER, from a repository that has Tierkeep.

So that it runs with no account anywhere, FOLDER stands in for the outside world. A page is a line
of FOLDER/outbox.jsonl, and a service's status is the text of FOLDER/SERVICE.txt.
"""

import asyncio
import json
import sys
from pathlib import Path

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from tierkeep import ToolMemory

MINUTE = 60
HOUR = 60 * MINUTE

if len(sys.argv) != 2:
    sys.exit("usage: python pager_server.py FOLDER")
world = Path(sys.argv[1])
server = MCPServer("pager")
memory = ToolMemory("pager")


@server.tool()
@memory.aware(once_within=10 * MINUTE, log=["to"])
def send_page(to: str, text: str) -> str:
    """Page a phone number or an e-mail address."""
    try:
        with (world / "outbox.jsonl").open("a", encoding="utf-8") as outbox:
            print(json.dumps({"to": to, "text": text}), file=outbox)
    except OSError as error:
        raise ToolError(f"The page was not sent: {error.strerror}.") from error
    earlier = memory.context.history
    return f"Sent. The call before this one: {earlier[-1]}." if earlier else "Sent."


@server.tool()
@memory.aware(fallback_within=HOUR, log=None)
async def get_status(service: str) -> str:
    """Read a service's status, by its name or its nickname."""
    service = memory.learned("nicknames").get(service, service)
    if not service.replace("-", "").isalnum():
        raise ToolError("A service's name is made of letters, digits and hyphens.")
    try:
        return await asyncio.to_thread((world / f"{service}.txt").read_text, encoding="utf-8")
    except OSError as error:
        raise ToolError(f"{service} has no status: {error.strerror}.") from error


@server.tool()
@memory.aware(log=["nickname"])
def set_nickname(nickname: str, service: str) -> str:
    """Remember what the team calls a service."""
    if not memory.learn("nicknames", nickname, service):
        raise ToolError("The nickname is not saved. The server's log says why.")
    return "Remembered."


if __name__ == "__main__":
    server.run()
