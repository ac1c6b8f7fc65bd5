"""The MCP server, through the official SDK's client and through raw lines."""

import json
import os
import sys

import anyio
import pytest
from mcp import Client, ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, LATEST_MODERN_VERSION

from support.mcp_client import RawClient, request, server_command
from support.project import MEMORY
from tierkeep import __version__
from tierkeep.hosts import mcp_server
from tierkeep.install import engine_zip
from tierkeep.tools.registry import TOOLS
from tierkeep.workspace import package_files

pytestmark = pytest.mark.slow

VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_NAMES = ("memory_load", "memory_save", "memory_recall", "dev_commit", "dev_publish", "dev_git")
LISTED = {name: TOOLS[name] for name in _NAMES}
COMMIT = {"name": "dev_commit", "arguments": {"message": "Slow", "paths": ["new.txt"]}}
PING = request("ping", "ping")
PONG = {"jsonrpc": "2.0", "id": "ping", "result": {}}


def parameters(project, folder):
    command, *args = server_command(project)
    return StdioServerParameters(command=command, args=args, cwd=folder, env=project.env)


@pytest.fixture
def client(project):
    with RawClient(project) as client:
        yield client


@pytest.fixture
def slow_commit(project, client, tmp_path):
    """Request 1 is a commit that stands in its git hook until the pipe that this gives closes."""
    os.mkfifo(tmp_path / "gate")
    project.write(".git/hooks/pre-commit", f"#!/bin/sh\ncat '{tmp_path}/gate'\n")
    (project / ".git/hooks/pre-commit").chmod(0o755)
    project.write("new.txt", "New.\n")
    client.send(request(1, "tools/call", **COMMIT))
    with open(tmp_path / "gate", "w") as gate:  # which opens once the hook has begun
        yield gate


def test_the_installed_entry_serves_every_tool_from_a_subfolder_of_a_worktree(project):
    project.add_agent("finance")
    project.commit()
    project.git("worktree", "add", "-q", "../other")
    other = project.root.parent / "other"

    async def use():
        start = parameters(project, other / "src")
        async with stdio_client(start) as streams, ClientSession(*streams) as session:
            await session.initialize()
            stamp = {"_caller": {"agent": "finance"}}
            saved = await session.call_tool("memory_save", {"summary": "By MCP", **stamp})
            commit = {"message": "M", "paths": [], **stamp}
            committed = await session.call_tool("dev_commit", commit)
            refused = await session.call_tool("memory_log", {})
            return (await session.list_tools()).tools, saved, committed, refused

    tools, saved, committed, refused = anyio.run(use)
    assert {
        t.name: (t.input_schema, t.annotations.read_only_hint) for t in tools if t.name in LISTED
    } == {name: (tool.listed_schema, tool.reads) for name, tool in LISTED.items()}
    assert not saved.is_error
    assert "By MCP" in (other / "data/agents/finance/working.md").read_text()
    assert json.loads(committed.content[0].text)["branch"] == "other"
    assert refused.is_error
    assert "`verb` is missing" in refused.content[0].text


@pytest.mark.parametrize(
    ("mode", "agreed"),
    [
        ("auto", LATEST_MODERN_VERSION),
        (LATEST_MODERN_VERSION, LATEST_MODERN_VERSION),
        ("legacy", HANDSHAKE_PROTOCOL_VERSIONS[-1]),
    ],
)
def test_the_sdks_client_connects_in_each_of_its_modes(project, mode, agreed):
    async def use():
        async with Client(stdio_client(parameters(project, project.root)), mode=mode) as client:
            await client.call_tool("memory_save", {"summary": "Ünïcode ✓"})
            loaded = await client.call_tool("memory_load")
            return client.protocol_version, (await client.list_tools()).tools, loaded

    version, tools, loaded = anyio.run(use)
    assert version == agreed
    assert [tool.name for tool in tools] == list(LISTED)
    assert "Ünïcode ✓" in loaded.content[0].text


def test_initialize_agrees_to_a_known_version_and_else_offers_the_newest(client):
    newest = HANDSHAKE_PROTOCOL_VERSIONS[-1]
    for wanted in (*HANDSHAKE_PROTOCOL_VERSIONS, "1999-01-01", None, {}):
        result = client.ask(request(1, "initialize", protocolVersion=wanted))["result"]
        known = wanted in HANDSHAKE_PROTOCOL_VERSIONS
        assert result["protocolVersion"] == (wanted if known else newest)
    assert result["serverInfo"] == {"name": "tierkeep", "version": __version__}


def test_a_client_may_fall_back_to_initialize_after_discover(client):
    discover = request(1, "server/discover", _meta={VERSION_KEY: LATEST_MODERN_VERSION})
    assert client.ask(discover)["result"]["supportedVersions"] == [LATEST_MODERN_VERSION]
    assert "result" in client.ask(request(2, "initialize", protocolVersion="2025-06-18"))
    assert list(client.ask(request(3, "tools/list"))["result"]) == ["tools"]


def test_an_unknown_version_on_a_request_is_told_the_supported_ones(client):
    error = client.ask(request(1, "tools/list", _meta={VERSION_KEY: "2099-01-01"}))["error"]
    assert (error["code"], error["data"]["supported"]) == (-32022, [LATEST_MODERN_VERSION])


@pytest.mark.parametrize(
    ("message", "number", "code"),
    [
        (b"{oops", None, -32700),
        (b'"\xff"', None, -32700),
        (b"[" * 100_000, None, -32700),
        (b" " + b"x" * (mcp_server.MAX_MESSAGE_BYTES + 5), None, -32600),
        (3, None, -32600),
        ([], None, -32600),
        ({"id": 7, "method": "ping"}, 7, -32600),
        ({"jsonrpc": "2.0", "id": 7}, 7, -32600),
        ({"jsonrpc": "2.0", "id": [], "method": "tools/list"}, None, -32600),
        (request(0, "resources/list"), 0, -32601),
        (request(7, "server/discover"), 7, -32601),
        (request("a", "tools/call"), "a", -32602),
        ({**request(7, "tools/list"), "params": [1]}, 7, -32602),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_message_gets_its_error_and_spoils_no_other(client, message, number, code):
    answer = client.ask(message)
    assert (answer["id"], answer["error"]["code"]) == (number, code)
    assert client.ask(PING) == PONG


def test_notifications_responses_and_blank_lines_get_no_answer(project, client):
    save = {"name": "memory_save", "arguments": {"summary": "Unasked"}}
    client.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
    client.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": 3})
    client.send({"jsonrpc": "2.0", "method": "tools/call", "params": save})
    client.send({"jsonrpc": "2.0", "id": 1, "result": {}})
    client.send(b"\r")
    client.send(PING)
    client.process.stdin.close()
    assert client.rest() == [PONG]
    assert "Unasked" not in project.read(f"{MEMORY}/working.md")


def test_a_batch_is_answered_as_one(client):
    assert client.ask([PING, {"jsonrpc": "2.0", "method": "notifications/x"}]) == [PONG]


def test_a_refusal_is_a_result_that_the_model_can_read(client):
    assert "Did you mean `memory_save`" in client.call("memory_sav", {})["error"]
    assert "must be an object" in client.call("memory_load", [1])["error"]
    assert "the most is 20,000" in client.call("memory_save", {"summary": "x" * 5_000_000})["error"]


def test_a_slow_call_blocks_no_other(client, slow_commit):
    assert client.ask(PING) == PONG
    assert client.ask(request(2, "tools/list"))["id"] == 2
    assert "text" in client.call("memory_load", {})
    slow_commit.close()
    answer = client.receive()
    assert (answer["id"], answer["result"]["isError"]) == (1, False)


def test_a_call_in_flight_is_finished_and_answered_after_the_input_ends(client, slow_commit):
    client.process.stdin.close()
    slow_commit.close()
    assert [(one["id"], one["result"]["isError"]) for one in client.rest()] == [(1, False)]


def test_a_cancelled_call_is_finished_and_not_answered(project, client, slow_commit):
    client.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}})
    assert client.ask(PING) == PONG
    client.process.stdin.close()
    slow_commit.close()
    assert client.rest() == []
    assert project.git("show", "HEAD:new.txt") == "New."


def test_a_call_is_finished_when_the_client_has_gone(project, client, slow_commit):
    client.process.stdout.close()
    client.process.stdin.close()
    slow_commit.close()
    assert client.process.wait() == 0
    assert project.git("show", "HEAD:new.txt") == "New."


def test_more_calls_at_once_than_the_limit_are_all_made(project):
    numbers = range(mcp_server.MAX_IN_FLIGHT + 20)
    lines = [
        request(n, "tools/call", name="memory_log", arguments={"verb": "note", "text": f"n{n}."})
        if n % 10 == 0
        else request(n, "tools/call", name="memory_load")
        for n in numbers
    ]
    done = project.run(*server_command(project), stdin="\n".join(map(json.dumps, lines)))
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert sorted(one["id"] for one in answers if not one["result"]["isError"]) == list(numbers)
    assert project.read(f"{MEMORY}/events.log").count("note: n") == len(numbers[::10])


def test_a_tool_that_prints_or_reads_cannot_touch_the_protocol(project):
    files = package_files.engine_files()
    noise = b"import os\nprint('noise', flush=True)\nos.system('echo noise; cat')\n"
    files["tierkeep/tools/memory_handlers.py"] += noise
    project.write(".github/tierkeep/engine.zip", engine_zip.build(files))
    with RawClient(project) as client:
        assert "text" in client.call("memory_load", {})
        assert client.ask(PING) == PONG


def test_the_entry_looks_for_another_python_when_the_noted_one_has_gone(project):
    project.write(".git/tierkeep/python", "/gone/python\n")
    with RawClient(project) as client:
        assert client.ask(PING) == PONG


def test_it_needs_no_library(project):
    argv = [sys.executable, "-I", "-S", ".github/tierkeep/run.py", "mcp"]
    with RawClient(project, argv) as client:
        assert len(client.ask(request(1, "tools/list"))["result"]["tools"]) == len(LISTED)
        assert client.call("memory_save", {"summary": "Saved"})["saved"]
