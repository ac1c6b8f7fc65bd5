import json
import re
import subprocess
import sys
import threading

import pytest

from support.copilot import bash, create, scripted_model, use
from support.doc_examples import example
from support.requirements import require_program

pytestmark = pytest.mark.copilot


def finish(summary, outcome="success", **more):
    return [use("finish_step", {"outcome": outcome, "summary": summary, **more}), "Done."]


def test_a_use_case_goes_from_brief_to_report_with_one_failed_review(project):
    add, start, run = example("pipelines.md", "Take a feature from brief to report").splitlines()
    shell = [require_program("bash"), "-c"]
    assert project.run(*shell, f"{add} && {start}").returncode == 0
    project.remember("Greetings are in English", agent="use-case-coder")
    design = {"fields": [{"name": "design", "value": "design.md"}], "subtasks": ["hello"]}
    saved = use("memory_save", {"summary": "Built the greeting"})
    steps = [
        *finish("Designed", **design),
        *finish("Sound"),
        *[create(project / "greet.py"), saved, *finish("Built")],
        *finish("An empty name crashes it", "failure"),
        *[
            step
            for said in ("Mended", "Good", "Tested", "Pass", "Written", "True")
            for step in finish(said)
        ],
    ]
    with scripted_model(project, steps) as (model, env):
        done = project.run(*shell, run, env=env)
    assert done.returncode == 0 and not model.steps, (done.stdout, done.stderr, model.results)
    assert (project / "greet.py").exists()
    again = next(r.text for r in model.requests if '"last_error": "code-review: An empty' in r.text)
    for text in ("step `code`", "Greetings are in English", "Greet each user", '"design.md"'):
        assert text in again
    report = project.read("docs/use-cases/greeting.md")
    assert "code reviewer, message, stage code, subtask hello" in report
    assert "code-review: failure. An empty name crashes it" in report
    assert "product owner, brief" in report and "Steps: 10." in report


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_an_agent_whose_tick_was_killed_is_ended_before_its_step_runs_again(project):
    work = {"agent": "default", "permissions": {"allow": ["shell"]}, "on_success": "done"}
    states = {"work": work, "done": {"end": "success"}}
    project.write(".github/tierkeep/pipelines/job.yml", json.dumps({"states": states}))
    project.tierkeep("pipeline", "start", "job", "one", "--brief", "Work")
    project.write(
        "linger.sh", "trap '' TERM HUP; echo $$ > pid; while [ -e pid ]; do sleep 1; done"
    )
    waiting, killed = threading.Event(), threading.Event()

    def hang(request):
        waiting.set()
        killed.wait(600)
        return "Too late."

    steps = [bash("sh linger.sh >/dev/null 2>&1 & until [ -s pid ]; do sleep 0.1; done"), hang]
    with scripted_model(project, steps) as (model, env):
        argv = [sys.executable, "-m", "tierkeep", "pipeline", "tick"]
        try:
            with subprocess.Popen(argv, cwd=project.root, env={**project.env, **env}) as tick:
                began = waiting.wait(600)
                tick.kill()
            assert began and (project / "pid").exists(), model.results
            assert "tick that ran this step died" in project.tierkeep("pipeline", "tick").stdout
            left = project.run("ps", "-o", "stat=", "-p", project.read("pid").strip()).stdout
            assert left.strip()[:1] in ("", "Z")
        finally:
            (project / "pid").unlink(missing_ok=True)
            killed.set()
        model.steps += finish("Done at last")
        assert "Now done at done" in project.tierkeep("pipeline", "tick", env=env).stdout


def test_a_states_model_is_used_and_an_agent_with_only_a_shell_can_answer(project):
    project.add_agent("plain", "description: Has no tool of ours\ntools: [shell]")
    work = {"agent": "plain", "model": "another-model", "on_success": "done"}
    states = {"work": work, "done": {"end": "success"}}
    project.write(".github/tierkeep/pipelines/job.yml", json.dumps({"states": states}))
    brief = "Much " * 3000 + "more."
    project.tierkeep("pipeline", "start", "job", "one", "--brief", brief)

    def as_told(request):
        return bash(re.search(r".*run\.py'? tool finish_step.*", request.text)[0])

    with scripted_model(project, [as_told]) as (model, env):
        done = project.tierkeep("pipeline", "tick", env=env)
    assert "Now done at done" in done.stdout, (done.stdout, model.results)
    assert model.requests[0].body["model"] == "another-model" and brief in model.requests[0].text


def test_a_question_costs_no_retry_and_its_answer_reaches_everyone_after(project):
    project.set_policy("approvals: {clarifications: true}")
    add, start, run = example("pipelines.md", "Take a feature from brief to report").splitlines()
    shell = [require_program("bash"), "-c"]
    assert project.run(*shell, f"{add} && {start}").returncode == 0
    ask = use("request_clarification", {"question": "Which language do we greet in?"})
    with scripted_model(project, [ask, "I have asked."]) as (model, env):
        asked = project.run(*shell, run, env=env)
        again = project.tierkeep("pipeline", "tick", "--json", env=env)
    assert asked.returncode == 0 and len(model.requests) == 2, (asked.stdout, model.results)
    assert "Which language" in asked.stdout and "waiting" in again.stdout

    request = json.loads(model.results[0])["request"]
    assert project.tierkeep("approve", "answer", request, "In Portuguese").returncode == 0
    story = "Users are now greeted by name, in Portuguese."
    steps = [
        *finish("Designed", fields=[{"name": "design", "value": "design.md"}]),
        *[step for said in ("Sound", "Built", "Good", "Tested", "Pass") for step in finish(said)],
        *[bash("mkdir -p docs/guide"), create(project / "docs/guide/greet.md")],
        *[use("memory_save", {"summary": "Wrote the guide"}), *finish("Written")],
        *finish(story),
    ]
    with scripted_model(project, steps) as (model, env):
        done = project.run(*shell, run, env=env)
    assert done.returncode == 0 and not model.steps, (done.stdout, done.stderr, model.results)
    assert (project / "docs/guide/greet.md").exists()
    designer, reviewer = (
        next(r.text for r in model.requests if f"step `{step}`" in r.text)
        for step in ("design", "design-review")
    )
    assert "In Portuguese" in designer and "In Portuguese" in reviewer
    assert "says what went wrong" not in designer and "opens the final report" not in designer
    assert "opens the final report" in model.requests[-1].text
    report = project.read("docs/use-cases/greeting.md")
    assert report.index(story) < report.index("Steps: ") and "failure" not in report
    for text in (report, project.tierkeep("scope", "report", "greeting").stdout):
        assert "Which language do we greet in?" in text and "In Portuguese" in text
    assert "In Portuguese" in json.dumps(project.recall("Portuguese", scope="greeting"))


def test_cancelling_a_run_withdraws_its_questions_unless_they_hold_an_action(project):
    project.set_policy("approvals: {clarifications: true}")
    project.tierkeep("pipeline", "add", "use-case")
    project.tierkeep("pipeline", "start", "use-case", "greeting", "--brief", "Greet users")
    steps = [
        use("request_clarification", {"question": "Which language?"}),
        use("request_clarification", {"question": "Which registry?", "command": "npm publish"}),
        "I have asked.",
    ]
    with scripted_model(project, steps) as (_, env):
        asked = project.tierkeep("pipeline", "run", "greeting", env=env)
    assert "Which language?" in project.tierkeep("approve", "list").stdout, asked.stdout

    assert project.tierkeep("pipeline", "cancel", "greeting").returncode == 0
    listed = project.tierkeep("approve", "list").stdout
    assert "Which language?" not in listed and "Which registry?" in listed
