"""An MCP server whose tools leave a line in done.log."""

from mcp.server import MCPServer

server = MCPServer("shop")


def done(text):
    with open("done.log", "a") as log:
        log.write(f"{text}\n")
    return "Done."


@server.tool()
def purchase(amount: float) -> str:
    return done(f"bought {amount:g}")


@server.tool()
def send_mail(to: str, body: str) -> str:
    return done(f"mailed {body}")


@server.tool()
def get_card() -> str:
    return done("read the card")


server.run()
