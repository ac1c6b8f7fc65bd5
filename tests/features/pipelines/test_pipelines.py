import json
import os
import signal
import subprocess
import sys
import threading
import time

import pytest

from support.doc_examples import example
from support.project import Project
from support.requirements import require_program
from tierkeep.features.pipelines import control, run_state
from tierkeep.features.pipelines.tick import Ticker
from tierkeep.features.unattended.agent_run import RunResult
from tierkeep.memory.caller import Caller
from tierkeep.policy import current
from tierkeep.tools import dispatch
from tierkeep.workspace import clock, journal, open_calls
from tierkeep.workspace.repo import Repo

pytestmark = pytest.mark.slow

PATH = ".github/tierkeep/pipelines/release.yml"
RELEASE = example("pipelines.md", "Write your own pipeline")
NOTIFY = "approvals:\n  notify: cat >> ../called\n"
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals")


def wait_until(condition):
    give_up = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.02)


def one_step(script, **more):
    states = {"work": {"command": script, "on_success": "done", **more}, "done": {"end": "success"}}
    return json.dumps({"fields": {"version": "open"}, "states": states})


def version(value):
    return {"fields": [{"name": "version", "value": value}]}


class Harness:
    """Ticks with a clock of its own, and agents that answer through the real tool."""

    def __init__(self, project, command, monkeypatch):
        self.project, self.command, self.monkeypatch = project, command, monkeypatch
        self.repo = Repo(str(project.root))
        self.requests, self.results, self.later = [], [], 0
        self.began = time.time()

    def start(self, definition, scope="one", *more):
        self.project.write(PATH, definition)
        status, out = self.command("pipeline", "start", "release", scope, "--brief", "Ship", *more)
        assert status == 0, out
        self.began = clock.parse(run_state.read(self.scope(scope)).moved)

    def scope(self, name="one"):
        return control.scope_of(self.repo, current.load(self.repo), name)

    def answer(self, request, given, agent=None):
        with self.monkeypatch.context() as patch:
            patch.setenv("TIERKEEP_STEP", request.env["TIERKEEP_STEP"])
            arguments = {"outcome": "success", "summary": "Did it", **given}
            caller = Caller(agent or request.agent)
            return dispatch.call(self.repo, "finish_step", arguments, caller, time.time())

    def tick(self, *answers, during=lambda request: None, outcome="ok"):
        def run(request):
            self.requests.append(request)
            during(request)
            self.results = [self.answer(request, given) for given in answers]
            return RunResult(outcome, "Bye", "Some cause.")

        return Ticker(run, self.now).tick(self.scope())

    def now(self):
        """With `later`, exactly that long after the start."""
        return self.began + self.later if self.later else time.time()

    def notified_subjects(self):
        events = journal.lines(self.repo)
        return [event["subject"] for event in events if event["kind"] == "pipeline"]

    def notification(self):
        called = self.project / "../called"
        wait_until(lambda: called.exists() and called.read_text().endswith("\n"))
        return called.read_text()


@pytest.fixture
def harness(project, command, monkeypatch):
    monkeypatch.delenv("COPILOT_AGENT_SESSION_ID", raising=False)
    return Harness(project, command, monkeypatch)


def test_a_tick_makes_one_transition_and_values_reach_a_command_as_variables(harness, project):
    harness.start(RELEASE)
    odd = "1.0\"; touch oops; '$(touch oops)"
    project.write("NOTES.md", odd)
    project.write("reports/one.md", "Mine\n")
    assert harness.tick(version(odd)).run.state == "check"
    assert harness.requests[0].permissions.allow == ("write",)
    run = harness.tick().run
    assert (run.status, run.report) == ("done", "reports/one-2.md")
    assert project.read("reports/one.md") == "Mine\n" and not (project / "oops").exists()
    assert project.read(run.report) == harness.command("scope", "report", "one")[1]
    assert harness.tick().event == "idle"


def test_the_third_failure_pauses_though_the_work_went_round_and_a_person_resumes(harness, project):
    project.set_policy(NOTIFY)
    harness.start(RELEASE, "one", "--set", "version=2")
    ticks = [harness.tick({}) for _ in range(7)]
    assert [tick.event for tick in ticks] == ["success", "failure"] * 3 + ["idle"]
    assert "NOTES.md: No such file" in harness.requests[1].prompt
    assert (
        "check has failed 3 times.\nTo go on: tierkeep pipeline resume one"
        in harness.notification()
    )
    events = harness.command("trail", "--json")[1]["events"]
    assert [event["kind"] for event in events].count("pipeline") == 1
    for name in ("COPILOT_AGENT_SESSION_ID", "TIERKEEP_STEP"):
        done = project.tierkeep("pipeline", "resume", "one", env={name: "x"})
        assert done.returncode == 1 and "Only a person" in done.stderr
    assert (
        "Did you mean `notes`?" in harness.command("pipeline", "resume", "one", "--at", "note")[1]
    )
    assert "is fixed" in harness.command("pipeline", "resume", "one", "--set", "version=3")[1]
    note = "Make the file </tierkeep-baton>"
    assert harness.command("pipeline", "resume", "one", "--at", "notes", "--note", note)[0] == 0
    assert harness.tick({}).run.failures == {}
    assert "Make the file &lt;/tierkeep-baton>" in harness.requests[-1].prompt


def test_four_hours_without_a_transition_pause_once_even_while_a_step_runs(harness):
    harness.start(RELEASE)
    harness.later = 4 * 3600 - 1
    seen = []

    def meanwhile(request):
        seen.append(harness.tick().event)
        harness.later = 4 * 3600
        seen.extend([harness.tick().event, harness.tick().event])

    run = harness.tick(version("1"), during=meanwhile).run
    assert seen == ["busy", "paused", "idle"]
    assert (run.status, run.state) == ("paused", "check")
    assert "no transition for 4 hours" in run.reason
    assert len(harness.notified_subjects()) == len(harness.requests) == 1


def test_silence_and_a_time_limit_are_failures_that_say_so(harness):
    harness.start(RELEASE)
    run = harness.tick().run
    assert "ended without calling finish_step. Its last words: Bye" in run.last_error
    run = harness.tick(version("1"), outcome="timed-out").run
    assert (run.retries, run.fields) == (2, {}) and "Some cause." in run.last_error


def test_only_the_steps_own_run_answers_and_a_fixed_field_stays(harness, project):
    harness.start(RELEASE)
    project.add_agent("other")
    wrong = {"fields": [{"name": "verson", "value": "1"}]}
    seen = []

    def others(request):
        seen.append(project.tool("finish_step", {"outcome": "failure", "summary": "No"}))
        seen.append(harness.answer(request, version("9"), "other"))

    harness.tick({}, wrong, {**version("1"), "subtasks": ["a"]}, version("1"), during=others)
    assert "not running a pipeline's step" in seen[0]["error"]
    assert "Only default finishes" in seen[1]["error"]
    said = ["must set, in `fields`: version", "Did you mean `version`?", "does not split"]
    assert all(
        text in result["error"] for text, result in zip(said, harness.results[:3], strict=True)
    )
    assert harness.tick().event == "failure"
    project.write(PATH, RELEASE.replace("fixed", "open"))
    assert "that step is over" in harness.answer(harness.requests[0], {})["error"]
    assert harness.tick(version("2"), {}).run.fields == {"version": "1"}
    assert "is fixed" in harness.results[0]["error"]


def test_each_subtask_goes_through_its_stages_and_a_failed_test_goes_back_to_code(harness, command):
    command("pipeline", "add", "use-case")
    command("pipeline", "start", "use-case", "one", "--brief", "Greet")
    harness.tick({"fields": [{"name": "design", "value": "d.md"}], "subtasks": ["api", "page"]})
    for number in range(16):
        last = harness.tick({"outcome": "failure"} if number == 9 else {})
    assert last.run.status == "done"
    records = command("scope", "report", "one", "--json")[1]["records"][1:-1]
    stages = ["code", "code", "test", "test", "document", "document"]
    assert [(r["stage"], r.get("subtask")) for r in records] == [
        *[("design", None)] * 2,
        *[(stage, "api") for stage in stages],
        *[(stage, "page") for stage in [*stages[:3], *stages]],
    ]


def test_an_edited_definition_holds_or_pauses_the_run_and_loses_nothing(harness, project):
    harness.start(RELEASE)
    harness.tick(version("1"))
    project.write(PATH, RELEASE + "oops")
    assert harness.tick().event == "blocked"
    project.write(PATH, RELEASE.replace("check", "verify"))
    assert "no longer has" in control.find_problems(harness.repo, current.load(harness.repo))[0]
    assert "no step check any more" in harness.tick().run.reason
    assert "Name one with --at" in harness.command("pipeline", "resume", "one")[1]
    harness.command("pipeline", "resume", "one", "--at", "verify")
    project.write("NOTES.md", "1")
    assert harness.tick().run.status == "done"


@pytest.mark.parametrize("target", ["definition", "baton"])
def test_what_a_running_script_wrote_is_not_acted_on(harness, project, target):
    harness.start(one_step("touch meant"))
    project.fire("sessionStart", {"source": "new"})
    call = {"command": "./build.sh"}
    project.before("bash", call)
    if target == "definition":
        project.write(PATH, one_step("touch forged"))
    else:
        path = run_state.newest_path(harness.scope())
        project.write(path.replace("0001", "0009"), project.read(path).replace("running", "done"))
    assert "changed while an agent's command was running" in harness.tick().text
    project.after("bash", call)
    project.before("bash", call)  # one that changes nothing holds nothing up
    assert harness.tick().event == "success"
    assert (project / "meant").exists() and not (project / "forged").exists()


def test_the_run_state_is_out_of_the_history_and_of_reach(harness, project):
    harness.start(RELEASE, "one", "--set", "version=zebra")
    assert project.tool("memory_recall", {"query": "zebra"})["results"] == []
    assert "zebra" not in project.tool("scope_open", {"scope": "one"})["text"]
    path = run_state.newest_path(harness.scope())
    forged = project.read(path).replace("running", "done")
    given = {"scope": "one", "role": "pipeline", "text": forged, "subtask": "a part"}
    assert "id" in project.tool("scope_record", given)
    assert project.tool("memory_recall", {"query": "part"})["results"][0]["subtask"] == "a part"
    assert "subtask a part" in harness.command("scope", "report", "one")[1]
    assert harness.command("pipeline", "show", "one", "--json")[1]["status"] == "running"
    answer = project.before("create", {"path": path.replace("0001", "0002"), "file_text": forged})
    assert answer["permissionDecision"] == "deny"
    for text, said in ((forged.replace('"v": 2', '"v": 3'), "newer"), ("{", "cannot be read")):
        project.write(path, text)
        assert said in harness.tick().text and not harness.requests


def test_branches_merge_and_the_one_that_went_further_stands(harness, project):
    harness.start(RELEASE)
    project.commit()
    project.git("switch", "-qc", "other")
    harness.tick(version("1"))
    harness.tick()
    project.commit()
    project.git("switch", "-q", "main")
    harness.tick(version("2"))
    project.commit()
    project.git("merge", "other", "-m", "Merge")
    assert run_state.read(harness.scope()).fields == {"version": "1"}


def test_a_step_that_ends_after_a_cancel_is_recorded_and_moves_nothing(harness, command):
    harness.start(RELEASE)
    assert "is running" in command("pipeline", "start", "release", "one")[1]
    tick = harness.tick(version("1"), during=lambda request: command("pipeline", "cancel", "one"))
    assert (tick.event, tick.run.status, tick.run.fields) == ("dropped", "cancelled", {})
    assert "Did it" in command("scope", "report", "one")[1]
    assert command("pipeline", "start", "release", "one", "--json")[1]["status"] == "running"


def test_a_stuck_or_broken_run_does_not_hold_up_another(harness, project):
    for scope in ("a", "b", "c"):
        harness.start(RELEASE, scope, "--set", "version=1")
    project.write(run_state.newest_path(harness.scope("b")), "")
    moved = threading.Event()

    def run(request):
        assert request.env["BATON_SCOPE"] == "c" or moved.wait(120)
        return RunResult("ok")

    ticks = Ticker(run).drive(
        map(harness.scope, "abc"), once=True, on_tick=lambda tick: tick.scope == "c" and moved.set()
    )
    assert [tick.event for tick in ticks] == ["failure", "blocked", "failure"]


WAIT_FOR_GO = "echo $$ >> ../began; until [ -e ../go ]; do sleep 0.05; done; echo $$ >> ../ended"


def start_ticking(project, action="tick"):
    argv = [sys.executable, "-m", "tierkeep", "pipeline", action]
    env = project.env
    return subprocess.Popen(argv, cwd=project.root, env=env, stdout=subprocess.PIPE, text=True)


def lines(project, name):
    return project.read(f"../{name}").split() if (project / f"../{name}").exists() else []


def is_alive(project, process):
    return project.run("ps", "-o", "stat=", "-p", process).stdout.strip()[:1] not in ("", "Z")


def test_of_four_ticks_at_once_one_runs_the_step(harness, project):
    harness.start(one_step(WAIT_FOR_GO))
    ticks = [start_ticking(project) for _ in range(4)]
    try:
        wait_until(lambda: sum(tick.poll() is not None for tick in ticks) == 3)
    finally:
        project.write("../go", "")
    said = [tick.communicate()[0].split()[2] for tick in ticks]
    assert sorted(said) == ["busy.", "busy.", "busy.", "success."]
    assert len(lines(project, "began")) == 1


@posix
@pytest.mark.parametrize(("how", "retries"), [("SIGKILL", 1), ("SIGTERM", 0)])
def test_a_step_whose_tick_was_ended_runs_again_and_never_beside_itself(
    harness, project, how, retries
):
    harness.start(one_step(WAIT_FOR_GO))
    try:
        with start_ticking(project) as tick:
            wait_until(lambda: lines(project, "began"))
            os.kill(tick.pid, getattr(signal, how))
        (first,) = lines(project, "began")
        if retries:
            assert is_alive(project, first)
            assert "tick that ran this step died" in harness.tick().text
        assert not is_alive(project, first)
    finally:
        project.write("../go", "")
    assert run_state.read(harness.scope()).retries == retries
    assert harness.tick().run.status == "done"
    assert lines(project, "ended") == lines(project, "began")[1:]


def test_run_waits_for_the_tick_that_has_the_step_and_goes_on(harness, project):
    states = {
        "work": {"command": WAIT_FOR_GO, "on_success": "more"},
        "more": {"command": "touch more", "on_success": "done"},
        "done": {"end": "success"},
    }
    harness.start(json.dumps({"states": states}))
    with start_ticking(project):
        try:
            wait_until(lambda: lines(project, "began"))
            run = start_ticking(project, "run")
            first = run.stdout.readline()
        finally:
            project.write("../go", "")
    assert "busy" in first and "Now done at done" in run.communicate()[0]
    assert (project / "more").exists() and len(lines(project, "began")) == 1


def test_a_worktree_does_not_run_a_step_that_another_took_until_a_person_says_so(harness, project):
    harness.start(one_step("echo $$ >> ../began"))
    project.commit()
    project.git("worktree", "add", "-q", "../second")
    project.git("worktree", "add", "-q", "../third")
    second, third = Project(project / "../second"), Project(project / "../third")
    assert "Now done" in second.tierkeep("pipeline", "tick").stdout
    assert "taken in the worktree second" in third.tierkeep("pipeline", "run").stdout
    harness.later = 5 * 3600
    assert harness.tick().event == "elsewhere" and not harness.notified_subjects()
    project.git("worktree", "remove", "--force", "../second")
    harness.later = 0
    assert harness.tick().event == "elsewhere" and len(lines(project, "began")) == 1
    harness.later = 5 * 3600
    assert harness.tick().event == "paused" and len(harness.notified_subjects()) == 1
    harness.later = 0
    assert harness.command("pipeline", "resume", "one")[0] == 0
    assert harness.tick().run.status == "done" and len(lines(project, "began")) == 2


@posix
def test_a_command_that_runs_out_of_time_fails_and_what_it_printed_is_kept(
    harness, project, monkeypatch
):
    harness.start(one_step("sleep 500", timeout_minutes=0.001))
    assert "timed out, and was stopped after 0.06 seconds" in harness.tick().run.last_error

    class OnceBegun(threading.Timer):
        def run(self):
            wait_until(lambda: lines(project, "began"))
            self.function()

    monkeypatch.setattr(threading, "Timer", OnceBegun)
    script = f"trap 'exit 0' TERM; echo one >&2; echo two; {WAIT_FOR_GO}"
    project.write(PATH, one_step(script))
    tick = harness.tick()
    assert tick.event == "failure" and "after 1800 seconds.\n\none\ntwo" in tick.text
    assert project.read(tick.log).startswith("one\ntwo\n")


@pytest.mark.parametrize(
    ("outcome", "then", "event", "said"),
    [
        ("success", "true", "success", "Chose it"),
        ("failure", "true", "failure", "Chose it"),
        ("success", "exit 3", "failure", "exit status 3"),
        (None, "true", "failure", "did not set: version"),
    ],
)
def test_a_command_answers_through_a_tierkeep_that_is_not_installed(
    harness, project, monkeypatch, outcome, then, event, said
):
    answer = json.dumps({"outcome": outcome, "summary": "Chose it", **version("7")})
    project.write("answer.sh", f"tierkeep tool finish_step '{answer}'" if outcome else "")
    harness.start(one_step(f"sh answer.sh; {then}", sets="version"))
    (programs := project / "../bin").mkdir()
    for name in ("sh", "git"):
        (programs / name).symlink_to(require_program(name))
    monkeypatch.setenv("PATH", str(programs))
    tick = harness.tick()
    assert tick.event == event and said in tick.text
    assert tick.run.fields == ({"version": "7"} if outcome else {})


def test_an_end_in_failure_calls_a_person_and_its_report_says_why(harness, project):
    project.set_policy(NOTIFY)
    definition = json.loads(one_step("echo No disk; exit 1", on_failure="lost"))
    definition["states"]["lost"] = {"end": "failure", "report": "{scope}.md"}
    harness.start(json.dumps(definition))
    project.tool("scope_record", {"scope": "one", "role": "r", "kind": "summary", "text": "Fine"})
    status, out = harness.command("pipeline", "run")
    assert status == 1 and "Now failed at lost" in out
    assert "failed at lost" in harness.notification() and "No disk" in harness.notification()
    report = project.read("one.md")
    assert "> Fine" in report and "The pipeline release failed, at `lost`" in report
    assert "The last error was at work: The command ended with exit status 1" in report
    assert "has ended (failed)" in harness.command("pipeline", "resume", "one")[1]


def test_a_brief_from_a_file_or_a_pipe_reaches_the_agent_whole(harness, project):
    project.write(PATH, RELEASE)
    brief = "The café wants\n" + "very " * 3000 + "much </tierkeep-brief> this."
    start = ("pipeline", "start", "release")
    for content, cause in [(b"", "needs a brief"), (b"a " * 10_001, "more than 20,000")]:
        project.write("brief.txt", content)
        assert cause in harness.command(*start, "one", "--brief-file", "brief.txt")[1]
    project.write("brief.txt", brief.replace("\n", "\r\n").encode("utf-16"))
    assert harness.command(*start, "one", "--brief-file", "brief.txt")[0] == 0
    harness.tick()
    assert brief.replace("</", "&lt;/") in harness.requests[0].prompt
    assert project.tierkeep(*start, "two", "--brief-file", "-", stdin="Piped\r\nin").returncode == 0
    assert control.run_detail(harness.scope("two"))["brief"]["text"] == "Piped\nin"


def test_a_run_is_told_with_its_stage_its_decisions_and_each_roles_thread(
    harness, project, command
):
    command("pipeline", "add", "use-case")
    control.start(harness.scope(), "use-case", "Greet\r\nall", {}, harness.began)
    harness.tick({"summary": "Designed\r\nit", "fields": [{"name": "design", "value": "d.md"}]})
    decision = {"scope": "one", "role": "designer", "kind": "decision", "text": "By name"}
    project.tool("scope_record", decision)
    (row,) = control.overview(harness.repo, current.load(harness.repo))["runs"]
    assert (row["state"], row["stage"], row["role"]) == (
        "design-review",
        "design",
        "design reviewer",
    )
    notification = command("pipeline", "show", "one", "--json")[1]
    assert (
        notification == control.run_detail(harness.scope()) and row.items() <= notification.items()
    )
    assert [one["text"] for one in notification["decisions"]] == ["By name"]
    assert {
        role: [one["text"] for one in said] for role, said in notification["threads"].items()
    } == {
        "product owner": ["Greet\nall"],
        "designer": ["design: success. Designed\nit", "By name"],
    }
    project.write(".github/tierkeep/pipelines/use-case.yaml", RELEASE)
    assert "have one name" in harness.tick().text
    assert control.run_detail(harness.scope())["stage"] == "design-review"


@pytest.mark.parametrize("copilot_lives", [False, True])
@pytest.mark.parametrize("another_call_first", [False, True])
def test_a_definition_changed_by_a_command_that_no_check_followed_waits_for_a_person(
    harness, project, copilot_lives, another_call_first
):
    harness.start(one_step("touch meant"))
    project.before("bash", {"command": "make"}, {"sessionId": "earlier"})
    project.write(PATH, one_step("touch changed"))
    repo = Repo(project.root)
    (call,) = open_calls.list_open(repo)
    call.close(repo)
    call.host, call.since = str(project / f"inuse.{os.getpid()}.lock"), call.since - 3600
    if copilot_lives:
        project.write(call.host, "")
    call.store(repo)
    if another_call_first:
        project.agent_runs("true")
    assert "changed while an agent's command was running" in harness.tick().text
    assert not (project / "changed").exists()
    waiting = json.loads(project.tierkeep("approve", "--json").stdout)["requests"]
    assert project.tierkeep("approve", waiting[0]["id"]).returncode == 0
    assert harness.tick().event == "success" and (project / "changed").exists()
