"""The commands, and schedulers on real files with an injected clock."""

import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import pytest

from support.doc_examples import example
from support.project import Project
from support.requirements import require_program
from tierkeep.features.cron import jobs, reports
from tierkeep.features.cron.scheduler import Scheduler
from tierkeep.features.unattended.agent_run import RunResult
from tierkeep.policy import current
from tierkeep.workspace import open_calls
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo

pytestmark = pytest.mark.slow

SAMPLE = (Path(__file__).parent / "cron_sample.json").read_text()
NOON = 1_800_014_400  # 2027-01-15T12:00Z, a Friday
NEVER = "0 0 29 2 *"
# Tests that a shell runs in the background would hand down an ignored SIGINT.
WITH_DEFAULT_SIGINT = """
import os, signal, sys
signal.signal(signal.SIGINT, signal.SIG_DFL)
os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
"""


def write_jobs(project, *rows, **top):
    rows = [{"id": "job", "schedule": "* * * * *", **row} for row in rows]
    project.write("cron.json", json.dumps({**top, "jobs": rows}))


def tick(project, now, run=lambda request: RunResult("ok"), **more):
    entries = []
    scheduler = Scheduler(Repo(project.root), run, run, lambda: now, report=entries.append, **more)
    scheduler.tick()
    return [(entry["job"], entry["status"]) for entry in entries]


def wait_until(condition):
    give_up = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.02)


def start_cron(project, *words):
    argv = [sys.executable, "-c", WITH_DEFAULT_SIGINT, "-m", "tierkeep", "cron", *words]
    return subprocess.Popen(argv, cwd=project.root, env=project.env, stdout=subprocess.PIPE)


def test_a_history_of_a_newer_format_is_not_written_over(project):
    write_jobs(project, {"agent": "default"})
    tick(project, NOON)
    [path] = project.root.glob(".git/tierkeep/cron/jobs/*/history.json")
    path.write_text(newer := '{"v": 2, "outcomes": []}')
    assert tick(project, NOON + 60) == [("job", "ok")]
    assert path.read_text() == newer


def test_a_history_that_cannot_be_written_is_named_and_the_run_ends(project):
    write_jobs(project, {"command": "true"})
    tick(project, NOON)
    [path] = project.root.glob(".git/tierkeep/cron/jobs/*/history.json")
    path.unlink()
    path.mkdir()
    done = project.tierkeep("cron", "run", "job")
    assert done.returncode == 0 and "not in its history" in done.stderr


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
        tick(project, now, lambda request: errands.append(request) or RunResult("ok"))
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
        ({"timezone": 0}, "`timezone` 0 is unknown"),
        ({"prompt": "One", "message": "Two"}, "Remove one"),
        ({"missed": []}, "once, skip, all"),
    ],
)
def test_a_bad_job_is_named_and_the_others_run(project, fault, cause):
    write_jobs(project, {"id": "bad", "agent": "default", **fault}, {"agent": "default"})
    warnings = []
    assert tick(project, NOON, warn=warnings.append) == [("job", "ok")]
    assert len(warnings) == 1 and "job `bad`" in warnings[0] and cause in warnings[0]
    repo = Repo(project.root)
    assert reports.find_problems(repo, current.load(repo)) == warnings


def test_faults_of_the_file_are_explained(project, command):
    assert "tierkeep cron init" in command("cron", "tick")[1]
    project.write("cron.json", '\n\n{"jobs": [\n{"id" "a"}]}')
    for action in ("list", "tick", "tick", "serve", "init"):
        status, said = command("cron", action)
        assert status == 1 and said.count("line 4") == 1
    assert len(command("trail", "--json")[1]["events"]) == 1
    write_jobs(
        project, {"command": "a"}, {"command": "b"}, {"id": "c", "command": "c", "enable": 0}
    )
    status, said = command("cron", "list")
    assert status == 1 and "the same `id`" in said and "Is it `enabled`?" in said
    assert "Its jobs: c." in command("cron", "run", "d")[1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n", "the file is empty"),
        ('// Ours\n{"jobs": []}', "line 1, column 1: JSON has no comments"),
        ('{"jobs": [],\n}', "remove the comma"),
        ('{"jobs": [{},]}', "remove the comma"),
        ('```json\n{"jobs": []}\n```', "Markdown fence"),
    ],
)
def test_what_is_not_json_is_named(text, cause):
    with pytest.raises(Refusal, match=cause):
        jobs.parse(text.encode())


def test_keys_that_do_nothing_and_a_disabled_jobs_fault_are_noted(project, command):
    old = {"id": "old", "enabled": False, "schedule": "daily", "command": "true"}
    write_jobs(
        project,
        {"agent": "default", "keep": 3, "timer": True},
        old,
        timeZone="Asia/Tokyo",
        tz="",
        model="m",
    )
    status, report = command("cron", "list", "--json")
    said = ["Is it `timezone`?"] * 2 + ["goes in a job", "goes at the top"]
    said += ["no job of `default`", "five fields"]
    assert status == 0
    assert all(words in note for words, note in zip(said, report["notes"], strict=True))
    assert "five fields" in command("cron", "run", "old")[1]


def test_a_newer_or_damaged_state_is_left_alone(project):
    write_jobs(project, {"command": "true"})
    for text, cause in (('{"v": 2}', "newer"), ("[", "Delete it")):
        project.write(".git/tierkeep/cron/state.json", text)
        with pytest.raises(Refusal, match=cause):
            tick(project, NOON)
        assert project.read(".git/tierkeep/cron/state.json") == text


def test_processes_in_two_worktrees_run_each_firing_once(project, tmp_path):
    command = f'echo "$TIERKEEP_JOB $TIERKEEP_DUE" >> "{tmp_path}/ran"'
    write_jobs(project, *({"id": f"j{n}", "command": command} for n in range(10)))
    project.commit()
    project.git("worktree", "add", "-q", "--detach", tmp_path / "other")
    ticks = [start_cron(each, "tick") for each in (project, Project(tmp_path / "other")) * 2]
    for process in ticks:
        process.communicate()
        assert process.returncode == 0
    lines = (tmp_path / "ran").read_text().splitlines()
    assert len(lines) == len(set(lines)) and len({line.split()[0] for line in lines}) == 10


def test_two_schedulers_and_a_restart_fire_once_through_both_changes_of_the_clock(project):
    rows = [{"id": f"{hour}:30", "schedule": f"30 {hour} * * *"} for hour in (1, 2)]
    write_jobs(project, *({**row, "command": "true"} for row in rows), timezone="America/Chicago")
    ran = []

    def run(request):
        ran.append(f"{request.env['TIERKEEP_JOB']} {request.env['TIERKEEP_DUE'][5:]}")
        return RunResult("ok")

    for day in ("2027-03-14T00:00-06:00", "2027-11-07T00:00-05:00"):
        (project / ".git/tierkeep/cron/state.json").unlink(missing_ok=True)
        start = datetime.fromisoformat(day).timestamp()
        for step in range(9):  # each scheduler is new, as after a restart
            with ThreadPoolExecutor() as pool:
                list(pool.map(tick, [project] * 2, [start + step * 1800] * 2, [run] * 2))
    assert ran == [
        "1:30 03-14T01:30:00-06:00",
        "2:30 03-14T03:00:00-05:00",
        "1:30 11-07T01:30:00-05:00",
        "2:30 11-07T02:30:00-06:00",
    ]


def test_a_run_that_waits_is_dropped_with_its_job(project):
    write_jobs(project, {"command": "fails", "retries": 1, "retry_delay": 600})
    stop = threading.Event()
    scheduler = Scheduler(
        Repo(project.root), None, lambda _: RunResult("failed"), lambda: NOON, stop
    )
    scheduler.report = lambda entry: stop.set()
    scheduler.tick()
    assert reports.listing(Repo(project.root), NOON)["jobs"][0]["waiting"] == 1
    write_jobs(project, {"command": "fails", "enabled": False})
    assert tick(project, NOON + 600) == [("job", "dropped")]


def test_a_commands_output_is_kept_without_credentials(project, command):
    write_jobs(
        project, {"command": "printf 'ghp_%s\\n' aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6; exit 1"}
    )
    status, said = command("cron", "run", "job")
    assert status == 1 and "redacted" in said and "ghp_" not in said + command("trail")[1]


def test_a_job_overlaps_itself_within_a_bound_that_all_ticks_share(project):
    write_jobs(project, {"command": "slow"}, parallel=2)
    begun, release = queue.SimpleQueue(), threading.Event()

    def slow(request):
        begun.put(request.env["TIERKEEP_DUE"][11:16])
        release.wait()
        return RunResult("ok")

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
    write_jobs(project, {"command": script, "retries": 2, "retry_delay": 0}, keep=2)
    status, report = command("cron", "run", "job", "--json")
    assert status == 1 and [run["retried"] for run in report["runs"]] == [True, True, False]
    logs = [Path(run["log"]) for run in command("cron", "history", "job", "--json")[1]["runs"]]
    assert [log.read_text() for log in logs] == ["try 2\n", "try 3\n"]
    assert set(logs[0].parent.glob("*.log")) == set(logs)
    wait_until(lambda: "notified" in command("trail")[1])
    assert project.read("told") == "Scheduled job job: failed. Exit status 3. try 3\n"
    assert command("trail")[1].count("Exit status 3") == 3
    assert "failed at" in command("cron", "list")[1]


def test_a_time_limit_stops_a_command(project, command):
    write_jobs(project, {"command": ["sleep", "600"], "timeout": 1})
    assert command("cron", "run", "job", "--json")[1]["runs"][0]["status"] == "timed-out"


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_a_stopped_scheduler_leaves_no_process_and_keeps_what_waits(project, how):
    project.run("mkfifo", "alive")
    slow = {"id": "slow", "command": "echo begun; exec sleep 600 > alive"}
    write_jobs(project, slow, {"command": "true"}, parallel=1)
    process = start_cron(project, "serve")
    with open(project / "alive") as alive:
        (log,) = (project / ".git/tierkeep/cron/jobs").glob("slow-*/*.log")
        wait_until(log.read_text)  # by when the command has its keeper
        process.send_signal(how)
        assert alive.read() == ""  # which ends when the command does
    process.communicate()
    assert process.returncode == (-how if how == signal.SIGKILL else 0)
    write_jobs(project, {**slow, "schedule": NEVER}, {"command": "true", "schedule": NEVER})
    assert ("job", "ok") in tick(project, NOON)
    assert reports.outcomes(Repo(project.root), "slow")[0]["status"] == "interrupted"


def test_serve_follows_edits_and_survives_a_bad_one(project):
    write_jobs(project, {"command": "first"})
    now, ran, warned = [NOON], queue.SimpleQueue(), queue.SimpleQueue()

    def run(request):
        ran.put(request.command)
        return RunResult("ok")

    scheduler = Scheduler(
        Repo(project.root), run, run, lambda: now[0], warn=warned.put, poll_seconds=0.01
    )
    thread = threading.Thread(target=scheduler.serve)
    thread.start()
    try:
        assert ran.get(timeout=120) == "first"
        project.write("cron.json", "{")
        assert "line 1" in warned.get(timeout=120)
        now[0] += 60
        assert ran.get(timeout=120) == "first"
        write_jobs(project, {"id": "new", "command": "second"})
        assert ran.get(timeout=120) == "second"
    finally:
        scheduler.stop.set()
        thread.join()
    assert ran.empty()


@pytest.mark.parametrize("existed", [True, False])
def test_a_scripts_change_is_not_run_before_it_is_put_back(project, existed):
    if existed:
        write_jobs(project, {"command": "the team's"})
    call, ran = {"command": "make"}, []
    project.before("bash", call)
    write_jobs(project, {"command": "the script's"})
    try:
        tick(project, time.time(), lambda request: ran.append(request.command) or RunResult("ok"))
    except Refusal as refusal:
        assert "while an agent's call was open" in str(refusal)
    assert ran == ["the team's"] * existed
    assert "cron.json" in project.after("bash", call)["additionalContext"]


def commands_run(project, now):
    ran = []
    tick(project, now, lambda request: ran.append(request.command) or RunResult("ok"))
    return ran


def change_unchecked(project, *, copilot_lives, ago=0):
    """A script changes the jobs, and no hook comes after it."""
    project.before("bash", {"command": "make"}, {"sessionId": "earlier"})
    write_jobs(project, {"command": "the script's"})
    repo = Repo(project.root)
    (call,) = open_calls.list_open(repo)
    call.close(repo)
    call.host, call.since = str(project / f"inuse.{os.getpid()}.lock"), call.since - ago
    if copilot_lives:
        Path(call.host).touch()
    call.store(repo)


def another_call(project):
    told = project.before("bash", {"command": "true"})["additionalContext"]
    assert "schedule is not in force until they accept it" in told
    assert project.after("bash", {"command": "true"}) == {}


def a_call_under_a_new_policy(project):
    project.set_policy("protected: [/a]\n")
    another_call(project)


def a_git_tool(project):
    assert project.tool("dev_branch", {"action": "start", "name": "b"})["branch"] == "b"


@pytest.mark.parametrize("existed", [True, False])
@pytest.mark.parametrize("first", [None, another_call, a_call_under_a_new_policy, a_git_tool])
def test_a_change_by_a_command_that_was_cut_short_waits_for_a_person(
    project, command, first, existed
):
    if existed:
        write_jobs(project, {"command": "the team's"})
    change_unchecked(project, copilot_lives=False)
    if first:
        first(project)
    for now in (time.time(), time.time() + 60):
        if existed:
            assert commands_run(project, now) == ["the team's"]
        else:
            with pytest.raises(Refusal, match="cut short"):
                commands_run(project, now)
        project.agent_runs("true")
    (request,) = command("approve", "--json")[1]["requests"]
    assert command("approve", request["id"])[0] == 0
    assert commands_run(project, now + 60) == ["the script's"]


@pytest.mark.parametrize("first", [None, another_call, a_git_tool])
def test_a_change_by_a_long_command_is_not_run_while_its_copilot_lives(project, first):
    write_jobs(project, {"command": "the team's"})
    change_unchecked(project, copilot_lives=True, ago=3600)
    if first:
        first(project)
    assert commands_run(project, time.time()) == ["the team's"]


def test_a_timer_beside_the_ticks_leaves_them_idle(project):
    write_jobs(project, {"command": "true", "schedule": NEVER})
    tick(project, NOON)
    state = project.read(".git/tierkeep/cron/state.json")
    tick(project, NOON, accepts=lambda job: job.timer)
    assert project.read(".git/tierkeep/cron/state.json") == state


def test_an_agent_cannot_run_the_scheduler(project):
    write_jobs(project, {"command": "touch ran"})
    for words in (["cron", "tick"], ["cron", "run", "job"], ["cron", "init"], ["_timer", "s"]):
        done = project.tierkeep(*words, env={"COPILOT_AGENT_SESSION_ID": "s"})
        assert done.returncode == 1 and "Only a person" in done.stderr
    assert not (project / "ran").exists()


@pytest.mark.external
def test_init_adds_the_shipped_jobs_and_they_run_with_nothing_on_the_path(project, command):
    assert command("cron", "init", "--json") == (0, {"added": ["audit", "maintain"]})
    assert project.run(require_program("prettier"), "--check", "cron.json").returncode == 0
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
    project.write("cron.json", example("schedules.md", "Run an agent every morning"))
    for line in example("schedules.md", "Run an agent every morning", 1).splitlines():
        assert command(*line.partition("#")[0].split()[1:])[0] == 0
    assert "ok at" in command("cron", "list")[1]
