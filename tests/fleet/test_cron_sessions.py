"""Scheduled agents in the real Copilot CLI."""

import json
import time

from sessions import copilot, create, save, unattended
from tierkeep.fleet.cron import reports
from tierkeep.workspace.repo import Repo


def write(project, *rows, **top):
    rows = [{"schedule": "* * * * *", "agent": "watch", **row} for row in rows]
    project.write("cron.json", json.dumps({**top, "jobs": rows}))


def test_a_job_has_only_its_permissions_and_its_next_run_knows_what_it_sent(project):
    project.add_agent("watch")
    prompt = """/help; don't say "done" until $(it) is."""
    writer = {"id": "writer", "enabled": False, "permissions": {"allow": ["write"]}}
    write(project, {"id": "reader", "prompt": prompt}, writer)
    steps = [create(project / "a.txt"), "Told Ops of the full disk."]
    with unattended(project, steps) as (model, env):
        done = project.tierkeep("cron", "tick", "--json", env={**env, "COPILOT_ALLOW_ALL": "true"})
    (run,) = json.loads(done.stdout)["runs"]
    assert done.returncode == 0 and run["status"] == "ok" and prompt in model.requests[0].text
    assert not (project / "a.txt").exists() and "Told Ops" in project.read(run["log"])

    with unattended(project, [create(project / "a.txt")]) as (model, env):
        assert project.tierkeep("cron", "run", "writer", env=env).returncode == 0
    assert (project / "a.txt").exists()
    assert "Told Ops" in model.requests[0].text and prompt not in model.requests[0].text

    project.write(".github/copilot/settings.local.json", '{"disableAllHooks": true}')
    with unattended(project) as (model, env):
        done = project.tierkeep("cron", "run", "writer", env=env)
    assert done.returncode == 1 and "guard is not active" in done.stdout and not model.requests


def test_the_timer_gives_each_due_job_a_new_sub_agent(project):
    project.add_agent("watch", "name: The Watch\ndescription: Watches")
    project.remember("The disk was fine", agent="watch")
    write(
        project,
        {"id": "one", "prompt": "Look at ALPHA"},
        {"id": "two", "prompt": "Look at BETA"},
        {"id": "denied", "prompt": "Look at GAMMA", "permissions": {"deny": ["write"]}},
        {"id": "command", "agent": None, "command": "touch ran"},
        timer=True,
    )
    repo = Repo(project.root)

    def answer(request):
        if "MAIN-TASK" in request.text:  # which stays at work until both are recorded
            give_up = time.monotonic() + 120
            while time.monotonic() < give_up and not all(
                reports.outcomes(repo, job) for job in ("one", "two")
            ):
                time.sleep(0.05)
        elif "Look at ALPHA" not in request.text:
            return "BETA is calm."
        elif not any(message["role"] == "tool" for message in request.body["messages"]):
            return save({"add": [{"section": "Current State", "text": "Saved by one"}]})(request)
        return "Done."

    with unattended(project, otherwise=answer) as (model, env):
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
    assert not reports.outcomes(repo, "denied") and not (project / "ran").exists()


def test_the_timer_is_off_unless_asked_for(project):
    write(project, {"id": "one", "agent": "default"})
    assert len(copilot(project, [], "--experimental").requests) == 1
    assert not (project / ".git/tierkeep/cron").exists()
