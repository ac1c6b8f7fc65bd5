"""The exported workflow: its text, and its shell steps against a bare remote."""

import json
from datetime import datetime, timezone
from itertools import takewhile
from pathlib import Path

import pytest
import yaml
from cronsim import CronSim

from support.copilot import save, scripted_model
from support.project import Project
from support.requirements import require_program
from tierkeep.features.cron import jobs, workflow, workflow_steps
from tierkeep.features.cron.scheduler import Scheduler
from tierkeep.workspace.repo import Repo

SAMPLE = (Path(__file__).parent / "cron_sample.json").read_text()
NOON = 1_800_014_400
HOSTILE_ID = 'it\'s "$(touch oops)" ${{ github.token }}'
WORKING = "data/agents/default/working.md"


def push_jobs(project, *rows):
    project.write("cron.json", json.dumps({"jobs": rows}))
    assert project.tierkeep("cron", "export").returncode == 0
    project.commit()
    origin = project.root.parent / "origin.git"
    project.git("clone", "-q", "--bare", ".", origin)
    project.git("remote", "add", "origin", origin)


def runner_clone(project, name):
    return Project(project.root.parent / "origin.git").clone(name)


def steps(clone, *names, env=None):
    defined = yaml.safe_load(clone.read(workflow.PATH))["jobs"]["cron"]["steps"]
    for name in names:
        (step,) = [step for step in defined if step.get("name", "").startswith(name)]
        done = clone.run("bash", "-ec", step["run"], env=env)
        assert done.returncode == 0 or name == names[-1], done.stderr
    return done


@pytest.mark.external
def test_it_passes_actionlint_and_prettier_and_holds_none_of_the_teams_text(project, command):
    table = json.loads(SAMPLE)
    table["jobs"].append({"id": HOSTILE_ID, "schedule": "* 3 * * *", "command": HOSTILE_ID})
    project.write("cron.json", json.dumps(table))
    assert command("cron", "export")[0] == 0
    for argv in ([require_program("actionlint")], [require_program("prettier"), "--check"]):
        done = project.run(*argv, workflow.PATH)
        assert done.returncode == 0, done.stdout + done.stderr
    assert not any(word in project.read(workflow.PATH) for word in ("oops", "queue", "tokyo"))
    assert "cron export" not in command("cron", "list")[1]
    project.write("cron.json", SAMPLE.replace("0 6 *", "0 7 *"))
    assert "Run `tierkeep cron export`" in command("cron", "list")[1]
    project.write(workflow.PATH, "name: Ours\n")
    assert command("cron", "export")[0] == 1 and project.read(workflow.PATH) == "name: Ours\n"


@pytest.mark.parametrize("zone", ["America/Chicago", "Asia/Kathmandu", "Australia/Lord_Howe"])
@pytest.mark.parametrize(
    "text", ["58 23 * * 6", "0 6 * * 1-5", "0 0 1 * *", "7 1 13 * 5", "0 9 * * 5L"]
)
def test_it_wakes_within_five_minutes_of_each_firing_of_a_year(zone, text):
    row = {"id": "a", "schedule": text, "command": "true", "timezone": zone}
    schedule = jobs.parse(json.dumps({"jobs": [row]}).encode()).jobs["a"].schedule
    lines = workflow.wakeup_lines([schedule], NOON)
    for due in takewhile(lambda due: due < NOON + 366 * 86400, schedule.following(NOON)):
        before = datetime.fromtimestamp(due - 1, timezone.utc)
        assert min(next(CronSim(line, before)).timestamp() for line in lines) - due < 300


def test_late_and_racing_starts_claim_each_firing_once(project):
    project.env["GIT_COMMITTER_DATE"] = f"{NOON - 600} +0000"
    push_jobs(project, {"id": "a", "schedule": "0 * * * *", "command": "true"})

    def start(name, now):
        return workflow_steps.claim(
            Scheduler(Repo(runner_clone(project, name).root), None, None, now)
        )

    assert start("first and late", lambda: NOON + 1500) == 1
    assert start("again", lambda: NOON + 1600) == 0
    rival = []

    def clock_with_rival():
        """Once this one has fetched the state, another claims."""
        if not rival and (project.root.parent / "slow/.git" / workflow_steps.REF).exists():
            rival.append(start("quick", lambda: NOON + 3700))
        return NOON + 3700

    assert (start("slow", clock_with_rival), rival) == (0, [1])


@pytest.mark.copilot
def test_the_steps_run_an_agent_and_merge_its_memory_with_a_teammates(project):
    row = {"id": HOSTILE_ID, "schedule": "0 0 29 2 *", "agent": "default"}
    project.remember("From the start")
    push_jobs(project, row)
    clone = runner_clone(project, "runner")
    step = save({"add": [{"section": "Current State", "text": "From the workflow"}]})
    with scripted_model(clone, [step]) as (_, env):
        assert steps(clone, "Claim", "Run", env={**env, "JOB": HOSTILE_ID}).returncode == 0
    clone.write("src/app.py", "committed by the job\n")
    clone.git("commit", "-qm", "Code", "src/app.py")
    project.remember("From a teammate")
    project.commit()
    project.git("push", "-q", "origin", "main")
    done = steps(clone, "Push")
    assert done.returncode == 0, done.stderr
    project.git("pull", "-q", "--ff-only", "origin", "main")
    assert all(f"From {who}" in project.read(WORKING) for who in ("the workflow", "a teammate"))
    assert project.read("src/app.py") == "print('app')\n" and not (clone / "oops").exists()


def test_memory_that_the_branch_refuses_goes_to_a_branch_of_its_own(project):
    command = ["tierkeep", "tool", "memory_save", '{"summary": "Kept all the same"}']
    push_jobs(project, {"id": "a", "schedule": "* * * * *", "command": command})
    hook = project.root.parent / "origin.git/hooks/update"
    hook.write_text('#!/bin/sh\n[ "$1" != refs/heads/main ]\n')
    hook.chmod(0o755)
    done = steps(runner_clone(project, "runner"), "Claim", "Run", "Push")
    assert done.returncode == 1
    branch = done.stderr.partition("on the branch ")[2].partition(".")[0]
    project.git("fetch", "-q", "origin")
    assert "Kept all the same" in project.git("show", f"origin/{branch}:{WORKING}")
