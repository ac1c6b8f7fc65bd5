import asyncio
import signal
import subprocess
import sys
import threading
from typing import Any

import pytest
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.types import CallToolResult, InputRequiredResult
from pydantic import BaseModel, SecretStr

from support.project import MEMORY
from tierkeep import CallContext, Refusal, ToolMemory
from tierkeep.api import error_isolation, invocation, state
from tierkeep.workspace.journal import Writer
from tierkeep.workspace.repo import Repo

SENDER = """
import os, sys, time, tierkeep

@tierkeep.ToolMemory("pager").aware(once_within=600)
def send(to: str) -> str:
    if "die" in sys.argv:
        os.kill(os.getpid(), 9)
    time.sleep(0.3)
    with open("sent", "a") as file:
        file.write(to)
    return "Sent."

print(send("x"))
"""


class Reading(BaseModel):
    degrees: int
    note: str = ""


@pytest.fixture(params=["sync", "async"])
def scripted(request):
    """Makes a tool that gives or raises each outcome in turn. `tool.calls` are its real runs."""

    def make(memory, *outcomes, **options):
        calls = []

        def act(to="a", text=""):
            calls.append(memory.context)
            outcome = outcomes[len(calls) - 1]
            if isinstance(outcome, Exception):
                raise outcome
            return outcome

        async def act_async(to="a", text=""):
            await asyncio.sleep(0)
            return act(to, text)

        is_sync = request.param == "sync"
        aware = memory.aware(name="act", **options)(act if is_sync else act_async)

        def tool(*given, **named):
            return aware(*given, **named) if is_sync else asyncio.run(aware(*given, **named))

        tool.calls = calls
        return tool

    return make


def test_the_schemas_stay_as_they_were_and_the_sdks_context_is_no_part_of_a_call(memory):
    def send(to: str, context: "Context", times: int = 1) -> str:
        """Send it."""
        return "Sent."

    async def read(place: Reading) -> dict[str, Any]:
        return {"degrees": 4}

    bare, aware = MCPServer("bare"), MCPServer("aware")
    for tool in (send, read):
        bare.tool()(tool)
        aware.tool()(memory.aware(once_within=600)(tool))
    assert asyncio.run(aware.list_tools()) == asyncio.run(bare.list_tools())
    for call in (("send", {"to": "a"}), ("read", {"place": {"degrees": 1}})):
        first, second = (asyncio.run(aware.call_tool(*call)).content[0].text for _ in range(2))
        assert "Not repeated" in second and "Not repeated" not in first


def test_a_tool_is_given_the_agents_memory_and_its_own_last_outcomes(project, memory, scripted):
    project.remember("No pages at night", "Active Rules")
    tool = scripted(memory, {"error": "down"}, "Sent.", "Sent.")
    for _ in range(3):
        tool()
    assert "No pages at night" in tool.calls[0].text
    outcomes = [line.partition(" ")[2] for line in tool.calls[2].history]
    assert outcomes == ["failed (error result)", "ok"]
    assert memory.context == CallContext()


def test_the_same_call_is_made_once_until_its_time_is_over(memory, scripted, later):
    tool = scripted(memory, "one", "two", "three", once_within=600)
    assert tool("a") == "one"
    later(400)
    assert tool(text="", to="a").startswith("[Not repeated: the same call succeeded 6 minutes ago")
    assert tool("b") == "two"
    later(400)
    assert tool("a") == "three"


@pytest.mark.parametrize(
    "failure",
    [
        {"error": "down"},
        CallToolResult(content=[], is_error=True),
        InputRequiredResult(request_state="asked"),
    ],
)
def test_a_call_that_did_not_succeed_is_made_again(memory, scripted, failure):
    tool = scripted(memory, OSError("down"), failure, "Sent.", once_within=600)
    with pytest.raises(OSError, match="down"):
        tool()
    assert tool() is failure and tool() == "Sent."


def test_an_author_says_which_results_are_failures(memory, scripted):
    tool = scripted(memory, "No", "Yes", once_within=600, failed=lambda result: result == "No")
    assert [tool(), tool()] == ["No", "Yes"]


def test_calls_that_differ_only_in_a_secret_are_not_duplicates(memory, scripted):
    tool = scripted(memory, "one", "two", once_within=600)
    assert [tool(SecretStr("a")), tool(SecretStr("b"))] == ["one", "two"]


@pytest.mark.parametrize(
    "result", [object(), "x" * (state.MAX_VALUE_BYTES + 1)], ids=["odd", "big"]
)
def test_a_call_whose_result_cannot_be_kept_is_still_not_repeated(memory, scripted, result):
    tool = scripted(memory, result, once_within=600)
    assert tool() is result and "Not repeated" in tool()


def test_processes_that_make_the_same_call_at_once_act_once_even_after_a_death(project):
    assert project.run(sys.executable, "-c", SENDER, "die").returncode == -signal.SIGKILL
    options = {"cwd": project.root, "env": project.env, "stdout": subprocess.PIPE, "text": True}
    senders = [subprocess.Popen([sys.executable, "-c", SENDER], **options) for _ in range(4)]
    outputs = [sender.communicate(timeout=120)[0] for sender in senders]
    assert project.read("sent") == "x"
    assert sum("Not repeated" in output for output in outputs) == 3
    assert not list((project / ".git/tierkeep/servers/calls").iterdir())


def test_of_calls_at_once_in_one_loop_the_second_runs_only_if_the_first_fails(memory):
    runs = []

    @memory.aware(once_within=600, log=None)
    async def send() -> str:
        runs.append(1)
        await asyncio.sleep(0.05)
        if len(runs) == 1:
            raise OSError
        return "Sent."

    async def many():
        return await asyncio.gather(*[send() for _ in range(12)], return_exceptions=True)

    assert asyncio.run(many()).count("Sent.") == 1 and len(runs) == 2


def test_a_cancelled_call_is_logged_and_may_be_made_again(project, memory):
    async def cancel_then_retry():
        begun = asyncio.Event()

        @memory.aware(once_within=600)
        async def send() -> str:
            if not begun.is_set():
                begun.set()
                await asyncio.sleep(600)
            return "Sent."

        first = asyncio.create_task(send())
        await begun.wait()
        first.cancel()
        return await send()

    assert asyncio.run(cancel_then_retry()) == "Sent."
    assert "pager.send interrupted" in project.read(f"{MEMORY}/events.log")


def test_a_call_whose_twin_never_ends_is_refused_and_not_made(memory, monkeypatch):
    monkeypatch.setattr(invocation, "LONGEST_WAIT", 0)

    @memory.aware(once_within=600)
    def send() -> str:
        return send()

    with pytest.raises(Refusal, match="still running"):
        send()


def test_a_failure_gets_the_last_result_with_its_age_until_that_is_too_old(memory, scripted, later):
    tool = scripted(memory, {"n": 1}, {"n": 2}, *[OSError("down")] * 3, fallback_within=3 * 3600)
    assert [tool(), tool()] == [{"n": 1}, {"n": 2}]
    later(2 * 3600)
    stale = tool()
    assert stale["n"] == 2 and "(OSError). This result is from 2 hours ago" in stale["tierkeep"]
    with pytest.raises(OSError):
        tool("other")
    later(2 * 3600)
    with pytest.raises(OSError):
        tool()


def test_a_result_of_the_authors_own_type_is_restated_by_the_author(memory):
    def read() -> Reading:
        return Reading(degrees=4)

    with pytest.raises(Refusal, match="restate"):
        memory.aware(once_within=60)(read)
    tool = memory.aware(once_within=60, restate=lambda old, note: Reading(**old | {"note": note}))(
        read
    )
    assert tool() == Reading(degrees=4) and "Not repeated" in tool().note


def test_servers_and_users_share_a_log_but_no_results(project, scripted):
    tools = [
        scripted(ToolMemory(server, root=project.root, user=user), server + user, once_within=600)
        for server, user in (("a", "1"), ("a", "2"), ("b", "1"))
    ]
    assert [tool() for tool in tools] == ["a1", "a2", "b1"]
    assert project.read(f"{MEMORY}/events.log").count(".act ok\n") == 3


def test_a_user_may_come_from_each_call_and_an_unknown_one_gets_no_state(project):
    memory = ToolMemory("pager", root=project.root, user=lambda given: given["account"])

    @memory.aware()
    def count(account):
        memory.put("count", memory.get("count", 0) + 1, expires_in=60)
        return memory.get("count")

    assert [count(account) for account in ("first", "first", "second", None)] == [1, 2, 1, None]
    assert memory.get("count") is None
    log = project.read(f"{MEMORY}/events.log")
    assert log.count("user:") == 3 and "first" not in log


def test_a_tool_that_logs_nothing_changes_no_file_of_the_work_tree(project, memory, scripted):
    before = project.files()
    scripted(memory, "up", fallback_within=60, log=None)()
    assert project.files() == before


@pytest.mark.parametrize(
    ("path", "content"),
    [
        (".git/tierkeep/servers", "a file where a folder belongs"),
        (".git/tierkeep/servers/calls", "a file where a folder belongs"),
        (".git/tierkeep/servers/pager.sqlite", "not a database" * 100),
        (f"{MEMORY}/events.log", "[2026-05-06T07:30:00Z] create: memory began, log format 9\n"),
    ],
)
def test_a_fault_in_memory_neither_fails_nor_repeats_the_action(
    project, memory, scripted, caplog, capsys, path, content
):
    project.write(path, content)
    tool = scripted(memory, "Sent.", KeyError("its own"), once_within=600, fallback_within=600)
    assert tool() == "Sent."
    with pytest.raises(KeyError, match="its own"):
        tool("b")
    assert len(tool.calls) == 2
    assert "Tierkeep could not" in caplog.text and not capsys.readouterr().out


def test_outside_a_repository_a_tool_works_and_nothing_is_written(tmp_path, scripted, caplog):
    assert scripted(ToolMemory("pager", root=tmp_path), "Sent.", once_within=600)() == "Sent."
    assert "git repository" in caplog.text and not list(tmp_path.iterdir())


def test_a_held_write_lock_does_not_hold_the_answer_and_the_line_follows(
    project, memory, scripted, monkeypatch
):
    monkeypatch.setattr(error_isolation, "WAIT_SECONDS", 0.01)
    before = set(threading.enumerate())
    with Writer(Repo(str(project.root))):
        assert scripted(memory, "Sent.")() == "Sent."
    for thread in set(threading.enumerate()) - before:
        thread.join()
    assert "pager.act ok" in project.read(f"{MEMORY}/events.log")


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"once_within": 0}, "once_within"),
        ({"once_within": "60"}, "once_within"),
        ({"fallback_within": float("nan")}, "fallback_within"),
        ({"log": "to"}, "log"),
        ({"private": ["too"]}, "private"),
        ({"failed": True}, "failed"),
    ],
)
def test_a_wrong_option_is_refused_when_the_tool_is_defined(memory, options, named):
    with pytest.raises(Refusal, match=named):
        memory.aware(**options)(lambda to: "Sent.")


def test_a_generator_a_name_used_twice_and_a_path_as_a_name_are_refused(memory):
    with pytest.raises(Refusal, match="returns its result"):
        memory.aware()(lambda: (yield))
    memory.aware()(lambda: 1)
    with pytest.raises(Refusal, match="`name`"):
        memory.aware()(lambda: 2)
    with pytest.raises(Refusal, match="name of a server"):
        ToolMemory("../pager")
