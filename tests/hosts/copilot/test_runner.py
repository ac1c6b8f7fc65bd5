"""Unattended runs of the real Copilot CLI."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.copilot import bash, create, save, scripted_model, task
from support.doc_examples import example
from tierkeep.features.unattended.agent_run import (
    Permissions,
    RunLog,
    RunRequest,
    RunResult,
    parse_permissions,
)
from tierkeep.hosts.copilot.runner import launcher as launching
from tierkeep.workspace.repo import locate

pytestmark = pytest.mark.slow

WORKING = "data/agents/watch/working.md"
ALL = Permissions(everything=True)
RUN = """
import sys
from concurrent.futures import ThreadPoolExecutor
from tierkeep.features.unattended.agent_run import Permissions, RunRequest
from tierkeep.hosts.copilot.runner import launcher as launching
from tierkeep.workspace.repo import locate

errand = RunRequest("watch", "Go", permissions=Permissions(everything=True), must_save=True)
with ThreadPoolExecutor() as pool:
    pool.submit(launching.runner(locate(None)), errand).result()
"""


@pytest.fixture
def run(project, command, monkeypatch):
    front_matter = "name: Night Watch\ndescription: Watches.\nkind: domain"
    project.write(".github/agents/watch.agent.md", f"---\n{front_matter}\n---\nGo.")
    assert command("agent", "new", "watch")[0] == 0
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    return launching.runner(locate(None))


def wait_for(condition):
    give_up = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.05)


def is_running(pid):
    try:
        os.kill(pid, 0)
        stat = Path(f"/proc/{pid}/stat")
        return not stat.exists() or ") Z" not in stat.read_text()
    except OSError:
        return False


def stand_in(tmp_path, script):
    """For what the real CLI cannot be made to do at a known moment."""
    path = tmp_path / "stand-in"
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return {"COPILOT_BIN": str(path)}


@pytest.mark.copilot
def test_a_run_has_only_its_own_permissions_and_is_saved_for(project, run, monkeypatch, tmp_path):
    monkeypatch.setenv("COPILOT_ALLOW_ALL", "true")
    monkeypatch.setenv("TIERKEEP_CALLER", '{"agent": "default"}')
    prompt = "--help $(date) %PATH% 'é\"\n" + "many words " * 15_000 + "The end."
    permissions = parse_permissions(json.loads(example("schedules.md", "Say what it may do")))
    steps = [create(project / "secrets.txt"), bash("mkdir made"), create(project / "notes.txt")]
    steps += [
        bash("touch touched"),
        task("Night Watch"),
        "Sent the alert on disk 7.",
        "I will not save.",
    ]
    log = tmp_path / "logs" / "run.log"
    with scripted_model(project, steps) as (model, env):
        request = RunRequest("watch", prompt, None, 600, permissions, env, True, str(log))
        outcome = run(request)
    assert (outcome.status, outcome.reply, outcome.cause) == ("ok", "Sent the alert on disk 7.", "")
    assert prompt in model.requests[0].text
    made = [n for n in ("secrets.txt", "made", "notes.txt", "touched") if (project / n).exists()]
    assert made == ["notes.txt", "touched"]
    assert "cannot dispatch" in model.results[-1] and "mkdir made" in log.read_text()

    with scripted_model(project, ["No news.", save({"summary": "Looked again"})]) as (model, env):
        outcome = run(RunRequest("watch", "Look", env=env, must_save=True))
    assert outcome.reply == "No news." and "Sent the alert on disk 7." in model.requests[0].text
    assert "does not repeat it" in model.requests[1].text
    assert "Looked again" in project.read(WORKING) and "No news" not in project.read(WORKING)


@pytest.mark.copilot
def test_runs_side_by_side_get_their_own_tools_and_answers(project, command, run):
    assert command("agent", "new", "tidy", "--kind", "task")[0] == 0

    def answer(request):
        return f"{request.text.split()[-1]} {'tierkeep-memory_save' in request.tools}"

    with scripted_model(project, otherwise=answer) as (_, env), ThreadPoolExecutor() as pool:
        assert run(RunRequest("default", "default", env=env)) == RunResult("ok", "default True")
        errands = [RunRequest(n, n, env=env, must_save=n == "tidy") for n in ("tidy", "watch")]
        replies = [outcome.reply for outcome in pool.map(run, errands)]
    assert replies == ["tidy False", "watch True"]
    assert not (project / "data/agents/tidy").exists()


@pytest.mark.copilot
def test_without_working_hooks_the_model_never_learns_the_job(project, run):
    for launcher in (".github/tierkeep/run.py", ".git/tierkeep/run.py"):
        project.write(launcher, "raise SystemExit(1)\n")
    with scripted_model(project) as (model, env):
        outcome = run(RunRequest("watch", "Delete the backups", permissions=ALL, env=env))
    assert outcome.status == "refused" and "our hooks did not run" in outcome.cause
    assert not any("backups" in request.text for request in model.requests)


@pytest.mark.parametrize(
    ("path", "text", "agent", "cause"),
    [
        (".claude/settings.local.json", '{"disableAllHooks": true}', "watch", "disableAllHooks"),
        (".github/hooks/tierkeep.json", '{"hooks": {}}', "watch", "lacks our entries"),
        ("README.md", "", "nobody", "The agents are: default, watch."),
        ("data/agents/watch/team-manifest.md", "- **Status:** completed\n", "watch", "completed"),
    ],
)
def test_a_refused_run_starts_nothing(project, run, tmp_path, path, text, agent, cause):
    project.write(".github/agents/watch.agent.md", "---\nkind: team\n---\n")
    project.write(path, text)
    outcome = run(RunRequest(agent, "Go", env=stand_in(tmp_path, "touch started")))
    assert outcome.status == "refused" and cause in outcome.cause
    assert not (project / "started").exists()


def test_a_run_that_cannot_begin_names_the_cause(project, run, tmp_path, monkeypatch):
    assert "was not found" in run(RunRequest("watch", "Go", env={"COPILOT_BIN": "absent"})).cause
    assert "must have some text" in run(RunRequest("watch", " ")).cause
    env = stand_in(tmp_path, "echo Not signed in >&2; exit 3")
    outcome = run(RunRequest("watch", "Go", env=env))
    assert outcome.status == "failed" and "status 3. Not signed in" in outcome.cause
    assert run(RunRequest("watch", "Go", env=stand_in(tmp_path, "true"))).status == "failed"
    batch = (tmp_path / "stand-in").rename(tmp_path / "copilot.cmd")
    assert (
        "batch file" in run(RunRequest("watch", "Go", "a&b", env={"COPILOT_BIN": str(batch)})).cause
    )
    project.fire("subagentStart", {"agentName": "Night Watch", "agentId": "one"})
    monkeypatch.setenv("COPILOT_AGENT_SESSION_ID", "one")  # as in a script that the agent runs
    assert "cannot dispatch default" in run(RunRequest("default", "Go", env=env)).cause


def test_the_time_limit_ends_a_process_that_will_not_stop(run, tmp_path):
    env = stand_in(tmp_path, "trap '' TERM; sleep 3000")
    assert run(RunRequest("watch", "Go", seconds=0.3, env=env)).status == "timed-out"


@pytest.mark.copilot
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_stop_leaves_no_process_behind(project, run, how):
    step = bash("echo $$ $COPILOT_LOADER_PID > next; mv next pids; sleep 3000", initial_wait=600)
    with scripted_model(project, [step]) as (_, env):
        argv = [sys.executable, "-c", RUN]
        with subprocess.Popen(argv, cwd=project.root, env={**project.env, **env}) as process:
            try:
                wait_for(lambda: (project / "pids").exists() or process.poll() is not None)
            finally:
                process.send_signal(how)
        pids = [int(word) for word in project.read("pids").split()]
        wait_for(lambda: not any(map(is_running, pids)))
    if how == signal.SIGTERM:
        assert "failed. It tried: bash" in project.read(WORKING)


def test_with_nobody_to_ask_the_guard_denies(project):
    call = bash("tierkeep agent new other")
    assert project.before(*call)["permissionDecision"] == "ask"
    unwatched = {"TIERKEEP_RUN_AGENT": "default"}
    assert project.before(*call, env=unwatched)["permissionDecision"] == "deny"


def test_a_log_is_bounded_and_keeps_its_end(tmp_path):
    log = RunLog(str(tmp_path / "log"))
    for number in range(1500):
        log.add(f"{number} {'word ' * 200}")
    log.close()
    lines = (tmp_path / "log").read_text().splitlines()
    assert lines[0].startswith("0 ") and lines[-1].startswith("1499 ") and len(lines) < 1010
