"""A crash leaves a redacted traceback in a log that the message and `doctor` name."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.copilot import copilot, use
from support.mcp_client import RawClient, request
from support.project import MEMORY
from tierkeep.install import engine_zip
from tierkeep.workspace import crash_log, package_files
from tierkeep.workspace.repo import Repo

pytestmark = pytest.mark.slow

LOG = ".git/tierkeep/crash.log"
TOKEN = "ghp_" + "a1B2" * 9
CRASH = f"def crash_here(*_, **__):\n    raise ValueError('with {TOKEN}')\n"


@pytest.fixture(autouse=True)
def _as_users_run_it(project):
    del project.env["TIERKEEP_TRACEBACK"]


def break_engine(project, module, code):
    files = package_files.engine_files()
    files[f"tierkeep/{module}"] += code.encode()
    for folder in (".github/tierkeep", ".git/tierkeep"):
        project.write(f"{folder}/engine.zip", engine_zip.build(files))


def assert_logged(project, said, where):
    log = project.read(LOG)
    assert str(project / LOG) in said
    assert f" in {where} (Tierkeep " in log
    assert ", in crash_here" in log
    assert "ValueError: with [a GitHub token, redacted]" in log
    assert TOKEN not in log + said


@pytest.mark.parametrize(
    ("event", "tool"),
    [
        ("preToolUse", "bash"),
        ("postToolUse", "bash"),
        ("sessionStart", None),
        ("userPromptSubmitted", None),
    ],
)
def test_a_hook_names_the_log(project, event, tool):
    break_engine(project, "hooks/context.py", f"{CRASH}HookContext.session_state = crash_here\n")
    call = {"toolName": tool, "toolArgs": {"command": "touch a"}} if tool else {}
    assert_logged(project, project.fire(event, call)["additionalContext"], f"the {event} hook")


def test_a_hook_that_can_tell_nobody_logs_all_the_same(project):
    assert project.fire("agentStop", raw='{"toolCalls": [3]}') == {}
    assert "AttributeError" in project.read(LOG)


def test_a_hook_that_runs_out_of_time_logs_where_it_stood(project):
    stall = "def stall_here(*_):\n    deadline._ALARM.set(0)\n    time.sleep(500)\n"
    break_engine(project, "hooks/entry_point.py", f"{stall}_resolve_own_calls = stall_here\n")
    assert LOG in project.before("edit", {"path": f"{MEMORY}/core.md"})["permissionDecisionReason"]
    assert ", in stall_here" in project.read(LOG)


def test_the_shell_form_answers_a_crash_and_goes_on(project):
    break_engine(project, "tools/memory_handlers.py", f"{CRASH}load = crash_here\n")
    done = project.launcher("tool", "memory_load", stdin="{}\n{}\n")
    first, second = map(json.loads, done.stdout.splitlines())
    assert (done.returncode, first) == (1, second)
    assert_logged(project, first["error"], "the tool memory_load")


@pytest.mark.copilot
@pytest.mark.parametrize("flags", [[], ["--experimental"]], ids=["mcp", "extension"])
def test_copilot_is_told_of_a_tools_crash_and_the_next_call_works(project, flags):
    break_engine(project, "tools/memory_handlers.py", f"{CRASH}load = crash_here\n")
    steps = [use("memory_load", {}), use("memory_log", {"verb": "go", "text": "On"})]
    project.compile_policy("version: 1\n")  # It lists memory_log.
    crashed, logged = copilot(project, steps, *flags).results
    assert_logged(project, crashed, "the tool memory_load")
    assert '"logged"' in logged


def test_the_mcp_server_outlives_a_crash_of_its_own(project):
    break_engine(project, "hosts/tool_list.py", f"{CRASH}tools = crash_here\n")
    with RawClient(project) as client:
        error = client.ask(request(1, "tools/list"))["error"]
        assert client.ask(request(2, "ping"))["result"] == {}
    assert_logged(project, error["message"], "the MCP server")


def test_a_command_names_the_log(project):
    break_engine(project, "cli/trail.py", f"{CRASH}run = crash_here\n")
    assert_logged(project, project.launcher("trail").stderr, "`tierkeep trail`")


def test_doctor_names_the_log_once_there_is_one(project):
    assert "crash.log" not in project.tierkeep("doctor").stdout
    project.fire("preToolUse", raw="[]")
    said = project.tierkeep("doctor").stdout
    assert f"{project / LOG}: 1 so far" in said
    assert "in the preToolUse hook" in said


def test_a_refusal_is_no_crash(project):
    assert "error" in project.tool("memory_save", {"summary": 1})
    assert project.before("bash", {"command": "git push"})["permissionDecision"] == "deny"
    assert not (project / LOG).exists()


def test_secret_variables_and_local_paths_are_left_out(project, monkeypatch):
    monkeypatch.setenv("SHOP_PASSWORD", "correct horse")
    monkeypatch.setenv("HOME", project.env["HOME"])
    error = KeyError(f"correct horse in {project / 'a.txt'} or {project.env['HOME']}/b")
    error.__cause__ = ValueError("x" * 1990 + TOKEN + "\x1b[2J")
    crash_log.record(Repo(str(project.root)), "a test", error)
    log = project.read(LOG)
    assert "[$SHOP_PASSWORD, redacted] in ./a.txt or ~/b" in log
    assert "ghp_" not in log
    assert "correct horse" not in crash_log.summary(error)


def test_the_log_keeps_the_newest_entries_whole_within_its_limit(project):
    repo = Repo(str(project.root))
    huge = ValueError("=== not a heading\n" * 100_000)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: crash_log.record(repo, f"test {n}", huge), range(120)))
    crash_log.record(repo, "the last", huge)
    assert crash_log.MAX_BYTES / 2 < (project / LOG).stat().st_size <= crash_log.MAX_BYTES
    assert project.read(LOG).startswith("=== 2")
    assert "in the last" in crash_log.headings(repo)[-1]
    assert all("(Tierkeep " in heading for heading in crash_log.headings(repo))


def test_with_no_room_for_the_log_a_hook_still_answers(project):
    (project / LOG).mkdir()
    said = project.fire("preToolUse", raw="[]")["additionalContext"]
    assert "cannot check" in said
    assert "crash.log" not in said
    assert "trust" in project.tierkeep("doctor").stdout
