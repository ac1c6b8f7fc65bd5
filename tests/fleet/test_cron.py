"""The commands, and schedulers on real files with an injected clock."""

import json
import queue
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from manual import example
from projects import Project, program
from tierkeep.fleet.cron import reports
from tierkeep.fleet.cron.scheduler import Scheduler
from tierkeep.fleet.errands import Outcome
from tierkeep.policy import current
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo

SAMPLE = (Path(__file__).parent / "cron_sample.json").read_text()
NOON = 1_800_014_400  # 2027-01-15T12:00Z, a Friday
NEVER = "0 0 29 2 *"


def write(project, *rows, **top):
    rows = [{"id": "job", "schedule": "* * * * *", **row} for row in rows]
    project.write("cron.json", json.dumps({**top, "jobs": rows}))


def tick(project, now, run=lambda order: Outcome("ok"), **more):
    entries = []
    made = Scheduler(Repo(project.root), run, run, lambda: now, report=entries.append, **more)
    made.tick()
    return [(entry["job"], entry["status"]) for entry in entries]


def until(condition):
    give_up = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.02)


def started(project, *words):
    argv = [sys.executable, "-m", "tierkeep", "cron", *words]
    return subprocess.Popen(argv, cwd=project.root, env=project.env, stdout=subprocess.PIPE)


def test_the_sample_is_listed_and_run_as_it_is(project, command):
    project.write("cron.json", SAMPLE)
    status, report = command("cron", "list", "--json")
    assert status == 1 and len(report["faults"]) == 3 and "no-such" not in str(report["faults"])
    for name in ("release-captain", "support-triage"):
        project.write(f".github/agents/{name}.agent.md", "---\ndescription: Works\n---\nWork.\n")
    status, report = command("cron", "list", "--json")
    assert status == 0 and report["jobs"][0]["_slot"] == "weekdays" and not report["notes"]
    assert "disabled" in command("cron", "list")[1]
    assert command("cron", "next", "tokyo", "-n", "3")[1].count("+09:00  tokyo") == 3
    errands = []
    for now in (NOON, NOON + 20 * 3600 + 1800):
        tick(project, now, lambda errand: errands.append(errand) or Outcome("ok"))
    morning, weekend = errands
    assert morning.agent == "release-captain" and "2027-01-15T06:00:00-06:00" in morning.prompt
    assert weekend.prompt.endswith("""Sort the queue; don't say "done" until $(it) is.""")
    assert weekend.model == "gpt-5.4" and weekend.must_save and not weekend.permissions.everything
    assert project.read("cron.json") == SAMPLE


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"schedule": "* * * * * *"}, "five fields"),
        ({"schedule": "61 * * * *"}, "bad minute"),
        ({"schedule": "0 0 */31 2 MON#5"}, "never fires"),
        ({"timezone": "../Mars"}, "`timezone` '../Mars' is unknown"),
        ({"timezone": "America"}, "is unknown"),
        ({"enabled": "false"}, "without quotes"),
        ({"retries": True}, "whole number"),
        ({"timeout": float("nan")}, "whole number"),
        ({"prompt": "a\0b"}, "no NUL"),
        ({"permissions": {"allow": "write"}}, "list of texts"),
        ({"command": "true"}, "either"),
        ({"missed": []}, "once, skip, all"),
    ],
)
def test_a_bad_job_is_named_and_the_others_run(project, fault, cause):
    write(project, {"id": "bad", "agent": "default", **fault}, {"agent": "default"})
    warnings = []
    assert tick(project, NOON, warn=warnings.append) == [("job", "ok")]
    assert len(warnings) == 1 and "job `bad`" in warnings[0] and cause in warnings[0]
    repo = Repo(project.root)
    assert reports.faults(repo, current.load(repo)) == warnings


def test_faults_of_the_file_are_explained(project, command):
    assert "tierkeep cron init" in command("cron", "tick")[1]
    project.write("cron.json", '\n\n{"jobs": [\n{"id" "a"}]}')
    for action in ("list", "tick", "tick", "serve", "init"):
        status, said = command("cron", action)
        assert status == 1 and said.count("line 4") == 1
    assert len(command("trail", "--json")[1]["events"]) == 1
    write(project, {"command": "a"}, {"command": "b"}, {"id": "c", "command": "c", "enable": 0})
    status, said = command("cron", "list")
    assert status == 1 and "the same `id`" in said and "Is it `enabled`?" in said
    assert "Its jobs: c." in command("cron", "run", "d")[1]


def test_a_newer_or_damaged_state_is_left_alone(project):
    write(project, {"command": "true"})
    for text, cause in (('{"v": 2}', "newer"), ("[", "Delete it")):
        project.write(".git/tierkeep/cron/state.json", text)
        with pytest.raises(Refusal, match=cause):
            tick(project, NOON)
        assert project.read(".git/tierkeep/cron/state.json") == text


def test_processes_in_two_worktrees_run_each_firing_once(project, tmp_path):
    command = f'echo "$TIERKEEP_JOB $TIERKEEP_DUE" >> "{tmp_path}/ran"'
    write(project, *({"id": f"j{n}", "command": command} for n in range(10)))
    project.commit()
    project.git("worktree", "add", "-q", "--detach", tmp_path / "other")
    ticks = [started(each, "tick") for each in (project, Project(tmp_path / "other")) * 2]
    for process in ticks:
        process.communicate()
        assert process.returncode == 0
    lines = (tmp_path / "ran").read_text().splitlines()
    assert len(lines) == len(set(lines)) and len({line.split()[0] for line in lines}) == 10


def test_a_job_overlaps_itself_within_a_bound_that_all_ticks_share(project):
    write(project, {"command": "slow"}, parallel=2)
    begun, release = queue.SimpleQueue(), threading.Event()

    def slow(order):
        begun.put(order.env["TIERKEEP_DUE"][11:16])
        release.wait()
        return Outcome("ok")

    threads = []
    try:
        for minute in range(2):
            threads.append(threading.Thread(target=tick, args=(project, NOON + 60 * minute, slow)))
            threads[-1].start()
            assert begun.get(timeout=120) == f"12:0{minute}"
        assert tick(project, NOON + 120, slow) == [] and begun.empty()
        (row,) = reports.listing(Repo(project.root), NOON)["jobs"]
        assert (row["running"], row["waiting"]) == (2, 1)
    finally:
        release.set()
    for thread in threads:
        thread.join()
    assert begun.get_nowait() == "12:02" and begun.empty()


def test_retries_then_the_notify_command_and_the_trail_and_output_is_rotated(project, command):
    project.set_policy("approvals:\n  notify: cat >> told\n")
    script = 'echo "try $TIERKEEP_ATTEMPT"; exit 3'
    write(project, {"command": script, "retries": 2, "retry_delay": 0}, keep=2)
    status, report = command("cron", "run", "job", "--json")
    assert status == 1 and [run["retried"] for run in report["runs"]] == [True, True, False]
    logs = [Path(run["log"]) for run in command("cron", "history", "job", "--json")[1]["runs"]]
    assert [log.read_text() for log in logs] == ["try 2\n", "try 3\n"]
    assert set(logs[0].parent.glob("*.log")) == set(logs)
    until(lambda: "notified" in command("trail")[1])
    assert project.read("told") == "Scheduled job job: failed. Exit status 3. try 3\n"
    assert command("trail")[1].count("Exit status 3") == 3
    assert "failed at" in command("cron", "list")[1]


def test_a_time_limit_stops_a_command(project, command):
    write(project, {"command": ["sleep", "600"], "timeout": 1})
    assert command("cron", "run", "job", "--json")[1]["runs"][0]["status"] == "timed-out"


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_a_stopped_scheduler_leaves_no_process_and_keeps_what_waits(project, how):
    project.run("mkfifo", "alive")
    slow = {"id": "slow", "command": "exec sleep 600 > alive"}
    write(project, slow, {"command": "true"}, parallel=1)
    process = started(project, "serve")
    with open(project / "alive") as alive:
        process.send_signal(how)
        assert alive.read() == ""  # which ends when the command does
    process.communicate()
    assert process.returncode == (-how if how == signal.SIGKILL else 0)
    write(project, {**slow, "schedule": NEVER}, {"command": "true", "schedule": NEVER})
    assert ("job", "ok") in tick(project, NOON)
    assert reports.outcomes(Repo(project.root), "slow")[0]["status"] == "interrupted"


def test_serve_follows_edits_and_survives_a_bad_one(project):
    write(project, {"command": "first"})
    now, ran, warned = [NOON], queue.SimpleQueue(), queue.SimpleQueue()

    def run(order):
        ran.put(order.words)
        return Outcome("ok")

    made = Scheduler(Repo(project.root), run, run, lambda: now[0], warn=warned.put, pause=0.01)
    thread = threading.Thread(target=made.serve)
    thread.start()
    try:
        assert ran.get(timeout=120) == "first"
        project.write("cron.json", "{")
        assert "line 1" in warned.get(timeout=120)
        now[0] += 60
        assert ran.get(timeout=120) == "first"
        write(project, {"id": "new", "command": "second"})
        assert ran.get(timeout=120) == "second"
    finally:
        made.stop.set()
        thread.join()
    assert ran.empty()


@pytest.mark.parametrize("existed", [True, False])
def test_a_scripts_change_is_not_run_before_it_is_put_back(project, existed):
    if existed:
        write(project, {"command": "the team's"})
    call, ran = {"command": "make"}, []
    project.before("bash", call)
    write(project, {"command": "the script's"})
    try:
        tick(project, time.time(), lambda order: ran.append(order.words) or Outcome("ok"))
    except Refusal as refusal:
        assert "while an agent's call was open" in str(refusal)
    assert ran == ["the team's"] * existed
    assert "cron.json" in project.after("bash", call)["additionalContext"]


def test_an_agent_cannot_run_the_scheduler(project):
    write(project, {"command": "touch ran"})
    for words in (["cron", "tick"], ["cron", "run", "job"], ["cron", "init"], ["_timer", "s"]):
        done = project.tierkeep(*words, env={"COPILOT_AGENT_SESSION_ID": "s"})
        assert done.returncode == 1 and "Only a person" in done.stderr
    assert not (project / "ran").exists()


def test_init_adds_the_shipped_jobs_and_they_run_with_nothing_on_the_path(project, command):
    assert command("cron", "init", "--json") == (0, {"added": ["audit", "maintain"]})
    assert project.run(program("prettier"), "--check", "cron.json").returncode == 0
    project.add_agent("finance")
    (project / "data/agents/finance/long-term.md").unlink()
    launcher, env = project / ".github/tierkeep/run.py", {"PATH": "/usr/bin:/bin"}
    audit, maintain = (
        project.run(sys.executable, "-I", launcher, "cron", "run", job, env=env)
        for job in ("audit", "maintain")
    )
    assert audit.returncode == 1 and "finance/long-term.md" in audit.stdout
    assert maintain.returncode == 0 and "Nothing needs upkeep" in maintain.stdout


def test_init_leaves_every_byte_of_a_teams_file(project, command):
    before = ("\ufeff" + SAMPLE).replace("\n", "\r\n").encode()
    project.write("cron.json", before)
    assert [command("cron", "init", "--json")[1]["added"] for _ in "12"] == [
        ["audit", "maintain"],
        [],
    ]
    after, cut = (project / "cron.json").read_bytes(), before.rindex(b"\r\n  ]")
    assert after.startswith(before[:cut]) and after.endswith(before[cut:])
    assert after.count(b"\n") == after.count(b"\r\n") and len(json.loads(after)["jobs"]) == 6


def test_the_manuals_example(project, command):
    project.add_agent("support")
    project.write("cron.json", example("schedules.md", "An example"))
    for line in example("schedules.md", "An example", 1).splitlines():
        assert command(*line.partition("#")[0].split()[1:])[0] == 0
    assert "ok at" in command("cron", "list")[1]
