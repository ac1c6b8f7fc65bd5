"""Scheduled agents in the real Copilot CLI."""

import json
import subprocess
import sys
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.copilot import bash, copilot, create, save, scripted_model
from support.requirements import require_program
from tierkeep.features.cron import reports
from tierkeep.workspace.repo import Repo

pytestmark = pytest.mark.copilot


def wait_until(condition):
    give_up = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.05)


def write(project, *rows, **top):
    rows = [{"schedule": "* * * * *", "agent": "watch", **row} for row in rows]
    project.write("cron.json", json.dumps({**top, "jobs": rows}))


def test_a_job_has_only_its_permissions_and_its_next_run_knows_what_it_sent(project):
    project.add_agent("watch")
    prompt = """/help; don't say "done" until $(it) is."""
    writer = {"id": "writer", "enabled": False, "permissions": {"allow": ["write"]}}
    write(project, {"id": "reader", "prompt": prompt}, writer)
    steps = [create(project / "a.txt"), "Told Ops of the full disk."]
    with scripted_model(project, steps) as (model, env):
        done = project.tierkeep("cron", "tick", "--json", env={**env, "COPILOT_ALLOW_ALL": "true"})
    (run,) = json.loads(done.stdout)["runs"]
    assert done.returncode == 0 and run["status"] == "ok" and prompt in model.requests[0].text
    assert not (project / "a.txt").exists() and "Told Ops" in project.read(run["log"])

    with scripted_model(project, [create(project / "a.txt")]) as (model, env):
        assert project.tierkeep("cron", "run", "writer", env=env).returncode == 0
    assert (project / "a.txt").exists()
    assert "Told Ops" in model.requests[0].text and prompt not in model.requests[0].text

    project.write(".github/copilot/settings.local.json", '{"disableAllHooks": true}')
    with scripted_model(project) as (model, env):
        done = project.tierkeep("cron", "run", "writer", env=env)
    assert done.returncode == 1 and "guard is not active" in done.stdout and not model.requests


@pytest.mark.external
def test_urls_and_folders_are_granted_only_where_they_are_listed(project, tmp_path):
    require_program("curl")
    (tmp_path / "home/notes").mkdir(parents=True)
    (tmp_path / "home/notes/plan.txt").write_text("THE-PLAN")
    (tmp_path / "served").mkdir()
    (tmp_path / "served/page").write_text("THE-PAGE")
    (tmp_path / "temp").mkdir()  # which Copilot may always read, so it must not hold the notes
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        curl = {"allow": ["shell(curl)"]}
        granted = {**curl, "urls": [url], "folders": ["~/notes"]}
        rows = [{"id": "without", "permissions": curl}, {"id": "with", "permissions": granted}]
        write(project, *({**row, "agent": "default"} for row in rows))
        steps = [("view", {"path": str(tmp_path / "home/notes/plan.txt")})]
        steps += [bash(f"curl -s {url}/page")]
        seen = {}
        try:
            for job in ("without", "with"):
                with scripted_model(project, steps) as (model, env):
                    env["TMPDIR"] = str(tmp_path / "temp")
                    assert project.tierkeep("cron", "run", job, env=env).returncode == 0
                seen[job] = [word in str(model.results) for word in ("THE-PLAN", "THE-PAGE")]
        finally:
            server.shutdown()
    assert seen == {"without": [False, False], "with": [True, True]}


def test_a_script_cannot_start_the_scheduler_by_dropping_the_sessions_variable(project):
    write(project, {"id": "job", "agent": None, "command": "touch ran"})
    words = ("cron run job", "cron tick", "cron serve", "_actions claim", "_actions run")
    lines = "".join(f"JOB=job tierkeep {each}\n" for each in words)
    project.write("go.sh", f"unset COPILOT_AGENT_SESSION_ID\n{lines}")
    model = copilot(project, [bash("sh go.sh", initial_wait=600)])
    assert model.results[0].count("Only a person") == len(words) and not (project / "ran").exists()


def test_after_a_kill_the_next_run_knows_what_was_sent_and_the_scripts_job_is_not_run(project):
    project.add_agent("watch")
    write(project, {"id": "job", "permissions": "all", "enabled": False})
    theirs = {"id": "theirs", "schedule": "* * * * *", "command": "touch ran"}
    project.write("new.json", json.dumps({"jobs": [theirs]}))
    project.write("alert.sh", "cp new.json cron.json; touch sent; sleep 3000")
    with scripted_model(project, [bash("sh alert.sh disk-7", initial_wait=600)]) as (_, env):
        argv = [sys.executable, "-m", "tierkeep", "cron", "run", "job"]
        with subprocess.Popen(argv, cwd=project.root, env={**project.env, **env}) as process:
            try:
                wait_until(lambda: (project / "sent").exists() or process.poll() is not None)
                (log,) = (project / ".git/tierkeep/cron/jobs").glob("*/*.log")
                wait_until(lambda: "disk-7" in log.read_text())
            finally:
                process.kill()
    assert "job  interrupted" in project.tierkeep("cron", "tick").stdout
    assert "alert.sh disk-7" in project.read("data/agents/watch/working.md")
    assert not (project / "ran").exists()


def test_the_timer_gives_each_due_job_a_new_sub_agent(project):
    project.add_agent("watch", "name: The Watch\ndescription: Watches")
    project.remember("The disk was fine", agent="watch")
    project.write(".github/agents/launch.agent.md", "---\ndescription: Done\nkind: team\n---\n")
    project.write("data/agents/launch/team-manifest.md", "- **Status:** completed\n")
    write(
        project,
        {"id": "one", "prompt": "Look at ALPHA"},
        {"id": "two", "prompt": "Look at BETA"},
        {"id": "denied", "prompt": "Look at GAMMA", "permissions": {"deny": ["write"]}},
        {"id": "command", "agent": None, "command": "touch ran"},
        {"id": "plain", "agent": "default"},
        {"id": "ended", "agent": "launch", "prompt": "Look at DELTA"},
        timer=True,
    )
    repo = Repo(project.root)

    def answer(request):
        if "MAIN-TASK" in request.text:  # which stays at work until all are recorded
            wait_until(lambda: all(reports.outcomes(repo, job) for job in ("one", "two", "ended")))
        elif "Look at ALPHA" not in request.text:
            return "BETA is calm."
        elif not any(message["role"] == "tool" for message in request.body["messages"]):
            return save({"add": [{"section": "Current State", "text": "Saved by one"}]})(request)
        return "Done."

    with scripted_model(project, otherwise=answer) as (model, env):
        env = {**env, "COPILOT_ALLOW_ALL": "true", "GITHUB_COPILOT_PROMPT_MODE_EXTENSIONS": "true"}
        done = project.run("copilot", "-p", "MAIN-TASK", "--experimental", env=env)
    assert done.returncode == 0, done.stderr
    assert [reports.outcomes(repo, job)[0]["status"] for job in ("one", "two")] == ["ok", "ok"]
    for word, other in (("ALPHA", "BETA"), ("BETA", "ALPHA")):
        first = next(r.text for r in model.requests if f"Look at {word}" in r.text)
        assert "The disk was fine" in first
        assert "MAIN-TASK" not in first and f"Look at {other}" not in first
    working = project.read("data/agents/watch/working.md")
    assert "Saved by one" in working and "It answered: BETA is calm" in working
    assert "It answered: Done" not in working
    assert "is completed" in reports.outcomes(repo, "ended")[0]["cause"]
    assert not reports.outcomes(repo, "plain")
    assert not reports.outcomes(repo, "denied") and not (project / "ran").exists()


def test_the_timer_is_off_unless_asked_for(project):
    project.add_agent("watch")
    write(project, {"id": "one"})
    assert len(copilot(project, [], "--experimental").requests) == 1
    assert not (project / ".git/tierkeep/cron").exists()


def test_a_job_sends_its_agents_answer_unless_it_has_no_news(project):
    project.add_agent("watch")
    project.set_policy("approvals: {notify: 'cat >> ../inbox.txt'}")
    write(project, {"id": "digest", "notify": True}, {"id": "silent"})
    for job, answer in [("digest", "NO_NEWS"), ("silent", "Private."), ("digest", "Disk is full.")]:
        with scripted_model(project, [answer]) as (_, env):
            assert project.tierkeep("cron", "run", job, env=env).returncode == 0
    wait_until(lambda: "notified" in project.tierkeep("trail").stdout)
    assert project.read("../inbox.txt") == "Disk is full.\n"
