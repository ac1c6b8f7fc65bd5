import json
import re
import sys

import anyio
import pytest
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

from support.copilot import copilot
from support.project import CHECKOUT, MEMORY

pytestmark = pytest.mark.slow

SERVER = str(CHECKOUT / "examples/pager_server.py")
PAGE = {"to": "+1 202 555 0143", "text": "The build is red"}


@pytest.fixture
def world(tmp_path):
    (tmp_path / "world").mkdir()
    return tmp_path / "world"


def serve(project, world, *steps):
    """One life of the server. A step is a call, or something to do between two."""
    start = StdioServerParameters(
        command=sys.executable, args=[SERVER, str(world)], cwd=project / "src", env=project.env
    )

    async def use():
        results = []
        async with stdio_client(start) as streams, ClientSession(*streams) as session:
            await session.initialize()
            for step in steps:
                if callable(step):
                    step()
                    continue
                result = await session.call_tool(*step)
                results.append("error: " * result.is_error + result.content[0].text)
        return results

    return anyio.run(use)


def sent(world):
    return [json.loads(line) for line in (world / "outbox.jsonl").read_text().splitlines()]


def test_a_failed_page_is_retried_and_a_sent_one_is_not_repeated_by_the_next_server(project, world):
    world.rmdir()
    first = serve(project, world, ("send_page", PAGE), world.mkdir, ("send_page", PAGE))
    assert first[0].startswith("error: ") and "failed (ToolError)" in first[1]
    assert "Not repeated" in serve(project, world, ("send_page", PAGE))[0]
    assert sent(world) == [PAGE]
    log = project.read(f"{MEMORY}/events.log")
    outcomes = re.findall(r"tool: pager.send_page (\w+).* to=phone:\w{8}\n", log)
    assert outcomes == ["failed", "ok", "duplicate"]


def test_a_status_is_found_by_a_learned_nickname_and_outlives_its_source(project, world):
    (world / "billing-api.txt").write_text("up")
    status = ("get_status", {"service": "the till"})
    nickname = ("set_nickname", {"nickname": "the till", "service": "billing-api"})
    gone = (world / "billing-api.txt").unlink
    unknown, _, fresh, stale = serve(project, world, status, nickname, status, gone, status)
    assert unknown.startswith("error: ") and fresh == "up"
    assert re.fullmatch(r"\[Not current: .* is from .* ago, at 20.*\]\nup", stale)
    assert '"the till" = "billing-api"' in project.read(f"{MEMORY}/long-term.md")


@pytest.mark.copilot
def test_under_copilot_a_page_goes_once_and_the_guard_lets_the_servers_writes_stand(project, world):
    config = json.loads(project.read(".github/mcp.json"))
    entry = {"type": "local", "command": sys.executable, "args": [SERVER, str(world)]}
    config["mcpServers"]["pager"] = {**entry, "tools": ["*"]}
    project.write(".github/mcp.json", json.dumps(config))
    nickname = ("pager-set_nickname", {"nickname": "the till", "service": "billing-api"})
    model = copilot(project, [("pager-send_page", PAGE), ("pager-send_page", PAGE), nickname])
    assert "Sent." in model.results[0] and "Not repeated" in model.results[1]
    assert "Remembered." in model.results[2]
    assert sent(world) == [PAGE]
    assert "pager.send_page duplicate to=phone:" in project.read(f"{MEMORY}/events.log")
    assert "the till" in project.read(f"{MEMORY}/long-term.md")
