import json
import signal
import subprocess
import sys
import threading
import time

import pytest

from support.copilot import bash, scripted_model, use
from support.doc_examples import example
from tierkeep.features.checkin import delivery, replies, runner
from tierkeep.features.unattended.agent_run import RunResult
from tierkeep.policy import current
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo

pytestmark = pytest.mark.slow

QUIET = "STATUS: nothing\nURGENT_SENT: no\nTASKS_CREATED: none\nREPORT: All is calm here."
PLAIN = "STATUS: updates\nURGENT_SENT: no\nTASKS_CREATED: none\nREPORT: Rent is due."


def define_agent(project, name, more=""):
    project.write(f".github/agents/{name}.agent.md", f"---\ndescription: x\n{more}\n---\nWork.\n")


def news(*items, status="updates"):
    return f"STATUS: {status}\nREPORT:\n" + "\n".join(f"- {item}" for item in items)


def check_in(project, run=None, **said):
    for name in said:
        define_agent(project, name)

    def scripted(request):
        reply = said.get(request.agent, QUIET)
        return reply if isinstance(reply, RunResult) else RunResult("ok", reply)

    repo = Repo(str(project.root))
    return runner.check_in(repo, current.load(repo), run or scripted, 1.8e9).digest


def notify_into(project, file):
    script = "import sys; open(sys.argv[1], 'ab').write(sys.stdin.buffer.read())"
    command = [sys.executable, "-c", script, str(file)]
    project.set_policy(f"approvals:\n  notify: {json.dumps(command)}\n")


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.lower().replace("rent", "Rent"),
        PLAIN.replace("\n", "\r\n"),
        f"Status: looking around\nHere it is.\n\n```text\n{PLAIN}\n```",
        "**STATUS:** updates\n**URGENT\\_SENT**: No\n**Tasks created**\n**REPORT:** Rent is due.",
        "- STATUS: ✅ `updates`\n- URGENT_SENT: none\n- REPORT:\n  - Rent is\n    due.",
        "## Status\nUpdates\n\n## Tasks Created\nNone.\n\n## Report\n\n1. Rent is due.\n\n---",
        "| Field | Value |\n|---|---|\n| STATUS | ok |\n| REPORT | Rent is due. |",
        '```json\n{"status": "updates", "urgent_sent": false, "report": ["Rent is due."]}\n```',
        "REPORT: Rent is due.\nSTATUS - updates",
        PLAIN.replace("\n", " | "),
        "STATUS: nothing urgent\nURGENT_SENT: unknown\nREPORT: Rent is due.",
    ],
)
def test_a_reply_is_read_as_models_write_it(text):
    wanted = replies.Reply("a", "updates", report=["Rent is due."])
    assert replies.parse_reply("a", RunResult("ok", text)) == wanted


def test_no_issues_is_no_news_and_a_count_is_no_title():
    said = "STATUS: ok\nREPORT: No issues found."
    assert replies.parse_reply("a", RunResult("ok", said)).status == "nothing"
    counted = replies.parse_reply("a", RunResult("ok", f"{said}\nTASKS_CREATED: 2"))
    assert counted.tasks_created == ["2 (no titles given)"]


@pytest.mark.parametrize(
    "text", ["", "Hello.", "STATUS: purple", "STATUS: updates", replies.FORM, f"{QUIET}\n{PLAIN}"]
)
def test_a_reply_that_cannot_be_read_is_marked(text):
    assert replies.parse_reply("a", RunResult("ok", text)).status == "malformed"


@pytest.mark.parametrize(
    ("one", "other", "count"),
    [
        ("The backup failed last night.", "backup FAILED last night", 1),
        ("The backup failed last night.", "Last night the backup failed again.", 1),
        ("Pay the water bill today", "Pay the gas bill today", 2),
        ("3 of 5 checks fail", "5 of 3 checks fail", 2),
        ("The nightly backup has run", "The nightly backup has not run", 2),
    ],
)
def test_only_what_adds_nothing_is_a_repeat(one, other, count):
    items = [delivery.DigestItem("update", one, ["a"]), delivery.DigestItem("update", other, ["b"])]
    assert len(delivery.merge_duplicates(items)) == count


def test_a_dry_run_says_who_is_left_out_and_why(project, command):
    for name in ("writer", "ops", "archivist"):
        define_agent(project, name)
    kinds = {"boss": "kind: orchestrator", "job": "kind: task", "launch": "kind: team"}
    for name, more in {**kinds, "probe": "labels: [Test]"}.items():
        define_agent(project, name, more)
    manifest = example("agents.md", "Give several agents one goal")
    project.write("data/agents/launch/team-manifest.md", manifest)
    project.set_policy(example("schedules.md", "Get one digest from all agents", 2))
    before = project.files()
    status, roll = command("checkin", "--dry-run", "--json")
    assert (status, roll["asked"], project.files()) == (0, ["ops"], before)
    assert roll["left_out"] == {
        "archivist": "under checkin.exclude in the policy",
        "boss": "an orchestrator",
        "job": "a task agent",
        "launch": "a team",
        "probe": "marked test",
        "writer": "dedicated to the team launch",
    }
    project.write("data/agents/launch/team-manifest.md", manifest.replace("active", "completed", 1))
    assert command("checkin", "--dry-run", "--json")[1]["asked"] == ["ops", "writer"]


def test_runs_are_parallel_within_the_bound_and_get_the_settings(project):
    project.set_policy(example("schedules.md", "Get one digest from all agents", 2))
    pair, errands, threads = threading.Barrier(2), [], set()

    def run(request):
        pair.wait(120)
        errands.append(request)
        threads.add(threading.get_ident())
        return RunResult("ok", QUIET)

    assert check_in(project, run, **dict.fromkeys("abcdef")).how == "nothing"
    assert len(errands) == 6 and len(threads) == 2
    assert (errands[0].seconds, errands[0].permissions.allow) == (600, ("shell(gh issue list)",))
    assert "due this week" in errands[0].prompt


def test_one_digest_has_the_urgent_first_and_drops_no_failure(project):
    token = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    said = {
        "a": news("Rent is due.", "The disk is full.", f"The key is {token}"),
        "b": news("rent is due"),
        "c": "I had a look.",
        "d": RunResult("timed-out", cause="It was stopped."),
        "z": news("The disk is full.", status="urgent"),
    }
    text = check_in(project, **said).text
    assert text.startswith(
        "Check-in\n\nUrgent\n- z, a: The disk is full.\n\nNo usable reply\n"
        "- c: [malformed] It gave no STATUS. It said: I had a look.\n"
        "- d: [timed-out] It was stopped.\n\nUpdates\n- a, b: Rent is due.\n- a: The key is "
    )
    assert token not in text
    again = check_in(project, **said)
    assert again.repeats == 3 and "[timed-out]" in again.text and "Rent" not in again.text


def test_an_item_is_news_again_when_it_turns_urgent_or_comes_back(project):
    urgent = news("Rent is due.", status="urgent")
    hows = [check_in(project, a=said).how for said in (PLAIN, PLAIN, PLAIN, urgent, QUIET, PLAIN)]
    assert hows == ["printed", "nothing", "nothing", "printed", "nothing", "printed"]


def test_what_was_not_delivered_or_did_not_fit_comes_with_the_next_digest(project, tmp_path):
    inbox = tmp_path / "later" / "inbox"
    notify_into(project, inbox)
    items = [f"Item {n} $(touch x) {'long ' * 40}end." for n in range(50)]
    assert check_in(project, a=news(*items)).how == "failed"
    inbox.parent.mkdir()
    first = check_in(project, a=QUIET)
    assert first.how == "sent" and first.waiting and len(inbox.read_text()) <= 8001
    assert [check_in(project, a=QUIET).how for _ in range(2)] == ["sent", "nothing"]
    assert all(inbox.read_text().count(item) == 1 for item in items)
    assert not (project / "x").exists()


def test_a_second_check_in_is_refused_while_one_runs(project):
    with pytest.raises(Refusal, match="running already"):
        check_in(project, lambda request: check_in(project), a=QUIET)


def test_a_newer_record_is_not_written_over(project):
    project.write(".git/tierkeep/checkin/digest.json", '{"version": 2}')
    with pytest.raises(Refusal, match="format 2"):
        check_in(project, a=PLAIN)


@pytest.mark.copilot
def test_real_sessions_add_a_task_with_no_settings_and_no_allow_all(project):
    define_agent(project, "ops")
    define_agent(project, "calm")

    def answer(request):
        if "You are the agent calm" in request.text:
            return QUIET
        if any(message["role"] == "tool" for message in request.body["messages"]):
            return example("schedules.md", "Get one digest from all agents")
        return use("add_task", {"title": "Renew the certificate"})(request)

    with scripted_model(project, otherwise=answer) as (model, env):
        done = project.tierkeep("checkin", env=env)
    assert (done.returncode, done.stdout) == (
        0,
        example("schedules.md", "Get one digest from all agents", 1),
    ), done.stderr
    tasks = json.loads(project.read("data/agents/tasks.json"))["tasks"]
    assert [(t["title"], t["by"]) for t in tasks] == [("Renew the certificate", "ops")], (
        model.results
    )


def wait_for(condition):
    until = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < until
        time.sleep(0.05)


@pytest.mark.copilot
@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGTERM to catch")
def test_a_check_in_that_is_stopped_ends_its_agents_and_keeps_what_it_heard(project, tmp_path):
    for name in ("a", "b", "c"):
        define_agent(project, name)
    project.set_policy("checkin: {parallel: 1, timeout: 1h, permissions: all}\n")
    pids = tmp_path / "pids"

    def answer(request):
        if "You are the agent a" in request.text:
            return news("The disk is full.", status="urgent")
        return bash(f"echo $$ $PPID > '{pids}'; exec sleep 900", initial_wait=600)

    def runs(pid):
        state = project.run("ps", "-o", "stat=", "-p", pid).stdout.strip()
        return state and not state.startswith("Z")

    with scripted_model(project, otherwise=answer) as (model, env):
        argv, env = [sys.executable, "-m", "tierkeep", "checkin"], {**project.env, **env}
        with subprocess.Popen(argv, cwd=project.root, env=env) as process:
            try:
                wait_for(lambda: pids.exists() and pids.read_text().endswith("\n"))
                assert all(map(runs, pids.read_text().split()))
            finally:
                process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    wait_for(lambda: not any(map(runs, pids.read_text().split())))
    assert not any("You are the agent c" in request.text for request in model.requests)
    assert "Urgent\n- a: The disk is full. (from " in check_in(project).text


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("[Rent is due.]", "Rent is due."),
        ("[See item [2] today]", "See item [2] today"),
        ("[Invoice](bill.md) is due", "[Invoice](bill.md) is due"),
        ("[prod] is down, as is [test]", "[prod] is down, as is [test]"),
    ],
)
def test_only_the_brackets_copied_from_the_form_are_dropped(written, meant):
    reply = replies.parse_reply("a", RunResult("ok", f"STATUS: updates\nREPORT: {written}"))
    assert reply.report == [meant]
