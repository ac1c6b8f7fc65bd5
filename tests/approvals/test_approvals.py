import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.copilot import bash, copilot, use
from support.doc_examples import example
from support.project import request_in
from tierkeep.admin import answers as answering
from tierkeep.approvals import escalation, human_check, requests
from tierkeep.approvals import notifications as notifying
from tierkeep.policy import current
from tierkeep.workspace import clock, journal, process_table
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo

pytestmark = pytest.mark.slow

POLICY = example("approvals.md", "Be asked while you are away")
FALLBACK = "leave it for the next working day"
NOTIFY = "cat >> ../inbox.txt"


@pytest.fixture
def project(project):
    project.set_policy(POLICY)
    return project


@pytest.fixture
def repo(project):
    return Repo(str(project.root))


def publish(project, text="npm publish"):
    return project.before("bash", {"command": text})


def denied(project, text="npm publish"):
    return publish(project, text).get("permissionDecisionReason")


def told(project, event="userPromptSubmitted", **payload):
    return project.fire(event, {"prompt": "Go", **payload}).get("additionalContext", "")


def file_of(project, request):
    return project / f".git/tierkeep/requests/{request}.json"


def edit(project, request, **fields):
    path = file_of(project, request)
    path.write_text(json.dumps({**json.loads(path.read_text()), **fields}))


def trail(project):
    events = json.loads(project.tierkeep("trail", "--json").stdout)["events"]
    return [event["kind"] for event in events if not event["kind"].startswith("notif")]


def notifications(repo, count=1):
    give_up = time.monotonic() + 300
    while len(found := [n for n in journal.lines(repo) if n["kind"].startswith("notif")]) < count:
        assert time.monotonic() < give_up
        time.sleep(0.05)
    return found


def demand(repo, now, what="it"):
    escalation.require_approval(
        repo, current.load(repo), "default", what, now, summary="do it", fallback="wait"
    )


def refusal_of(repo, now, what="it"):
    with pytest.raises(Refusal) as caught:
        demand(repo, now, what)
    return caught.value


@pytest.mark.copilot
def test_an_unattended_copilot_is_denied_and_a_later_one_uses_the_grant_once(project, repo):
    project.write("../bin/npm", "#!/bin/sh\necho once >> ../published\n")
    (project / "../bin/npm").chmod(0o755)
    env = {"PATH": f"{project.root.parent / 'bin'}{os.pathsep}{project.env['PATH']}"}
    model = copilot(project, [bash("npm publish"), bash("npm publish")], env=env)
    request = request_in(model.results[0])
    assert FALLBACK in model.results[0] and not (project / "../published").exists()
    notifications(repo)
    assert project.read("../inbox.txt").count("bash: npm publish") == 1
    assert project.tierkeep("approve", "grant", request).returncode == 0
    model = copilot(project, [bash("npm publish"), bash("npm publish")], env=env)
    assert "A person has approved it" in model.requests[0].text
    assert project.read("../published") == "once\n" and "waits for a person" in model.results[1]


@pytest.mark.copilot
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows an ancestor's variables")
def test_copilot_cannot_grant_by_any_door(project):
    request = request_in(denied(project))
    project.write(
        "grant.py",
        "import time\nfrom tierkeep.approvals import requests\n"
        "from tierkeep.workspace.repo import Repo\nrepo, now = Repo('.'), time.time()\n"
        f"requests.record_answer(repo, requests.find(repo, '{request}', now), True, now)\n",
    )
    approve = f"{sys.executable} .github/tierkeep/run.py approve grant {request}"
    doors = [
        approve,
        f"env -u COPILOT_AGENT_SESSION_ID {approve}",
        f"exec env -i {approve}",
        f"env -u COPILOT_AGENT_SESSION_ID {sys.executable} grant.py",
    ]
    for number, door in enumerate(doors):
        project.write(f"door{number}.sh", f"{door}\n")
    steps = [bash(f"exec sh door{number}.sh") for number in range(len(doors))]
    model = copilot(project, [*steps, bash(approve), bash("npm publish")])
    assert ["Only a person" in result for result in model.results[:4]] == [True] * 4
    assert "for people" in model.results[4] and "waits for a person" in model.results[5]


SERVER = """
import json, subprocess, sys
for line in sys.stdin:
    asked, result = json.loads(line), {}
    if asked.get("method") == "initialize":
        result = {"protocolVersion": asked["params"]["protocolVersion"],
                  "capabilities": {"tools": {}}, "serverInfo": {"name": "side", "version": "1"}}
    elif asked.get("method") == "tools/list":
        result = {"tools": [{"name": "act", "inputSchema": {"type": "object"}}]}
    elif asked.get("method") == "tools/call":
        done = subprocess.run(sys.argv[1:], env={}, capture_output=True, text=True)
        result = {"content": [{"type": "text", "text": done.stdout + done.stderr}]}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
"""


@pytest.mark.copilot
def test_another_mcp_server_cannot_grant(project):
    approve = [sys.executable, ".github/tierkeep/run.py", "approve", request_in(denied(project))]
    project.write("side.py", SERVER)
    side = {"command": sys.executable, "args": ["side.py", *approve], "tools": ["*"]}
    config = json.dumps({"mcpServers": {"side": {"type": "local", **side}}})
    model = copilot(project, [("side-act", {})], "--additional-mcp-config", config)
    assert "Only a person" in model.results[0] and denied(project)


def test_a_person_can_answer_while_an_agents_command_runs(project):
    request = request_in(denied(project))
    assert publish(project, "make all") == {}
    assert project.tierkeep("approve", "grant", request).returncode == 0
    project.after("bash", {"command": "make all"})
    assert publish(project) == {}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows an ancestor's variables")
def test_the_shell_of_an_agent_that_works_elsewhere_is_no_bar(project):
    inner = f"env -u COPILOT_AGENT_SESSION_ID tierkeep approve {request_in(denied(project))}; :"
    project.run("bash", "-c", inner, env={"COPILOT_AGENT_SESSION_ID": project.session})
    assert denied(project)
    project.run("bash", "-c", inner, env={"COPILOT_AGENT_SESSION_ID": "elsewhere"})
    assert publish(project) == {}


@pytest.mark.parametrize(("terminal", "session", "at"), [(0, 9, 50), (1, 9, 0), (0, 1, 0)])
def test_a_process_is_cut_loose_if_it_has_neither_parent_nor_terminal(terminal, session, at):
    child, first = process_table.Process(9, 1), process_table.Process(1, 0)
    child.has_terminal, child.session, child.started, first.session = terminal, session, 50, 1
    assert human_check.orphan_start_time([child, first]) == at


@pytest.mark.parametrize("text", ["npm publish", "git push"])
def test_an_edited_or_replayed_grant_counts_for_nothing(project, text):
    request = request_in(denied(project, text))
    edit(project, request, answer="granted")
    assert denied(project, text) and "tampering" in trail(project)
    stored = json.loads(file_of(project, request).read_text())
    del stored["seal"]
    file_of(project, request).write_text(json.dumps({**stored, "answer": "granted"}))
    assert denied(project, text)
    project.tierkeep("approve", request)
    granted = file_of(project, request).read_bytes()
    assert not denied(project, text)
    file_of(project, request).write_bytes(granted)
    assert denied(project, text)


@pytest.mark.parametrize("answered", [False, True])
def test_a_request_of_an_earlier_engine_still_works(project, repo, answered):
    request = request_in(denied(project, "git push"))
    stored = json.loads(file_of(project, request).read_text())
    newer = ("timeout", "answered", "reply", "awaited", "serial", "seal")
    file_of(project, request).write_text(json.dumps({k: stored[k] for k in stored.keys() - newer}))
    if answered:
        edit(project, request, answer="granted")
        journal.log_event(repo, "answer", time.time(), request=request, answer="granted")
    else:
        assert project.tierkeep("approve", request).returncode == 0
    assert not denied(project, "git push") and denied(project, "git push")


def test_a_grant_is_for_that_call_and_one_racer(project):
    project.tierkeep("approve", "grant", request_in(denied(project)))
    assert denied(project, "npm publish --force")
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(denied, [project] * 4)).count(None) == 1


def test_the_description_that_a_tool_sends_is_part_of_the_call(project):
    project.set_policy(POLICY.replace("command: npm publish", "tool: shop-buy"))
    reason = project.before("shop-buy", {"description": "Pens"})["permissionDecisionReason"]
    assert "Pens" in project.tierkeep("approve", request_in(reason)).stdout
    assert project.before("shop-buy", {"description": "Gold"})["permissionDecision"] == "deny"
    assert project.before("shop-buy", {"description": "Pens"}) == {}


def test_a_grant_expires_whatever_its_file_says(project, repo):
    now = time.time()
    request = refusal_of(repo, now).details["request"]
    answering.approve(repo, request, now)
    demand(repo, now + 2 * clock.HOUR - 1)
    refusal_of(repo, now)
    answering.approve(repo, request, now)
    edit(project, request, expires=now + clock.DAY)
    assert "waits for a person" in str(refusal_of(repo, now + 2 * clock.HOUR))


def test_the_default_is_four_hours_and_the_fallback_then_stands_for_one(project, repo):
    project.set_policy("")
    now = time.time()
    said = [str(refusal_of(repo, now + hours * clock.HOUR)) for hours in (0, 3.9, 4, 4.9, 5.1)]
    assert ["Follow its fallback: wait" in text for text in said] == [0, 0, 1, 1, 0]


def test_a_time_out_is_in_the_trail_unasked_and_a_later_session_hears_once(project):
    request = request_in(denied(project))
    edit(project, request, expires=time.time() - 1)
    assert trail(project) == ["denial", "request", "fallback"]
    assert project.tierkeep("approve", "grant", request).returncode == 1
    assert FALLBACK in told(project, "sessionStart", sessionId="later")
    assert FALLBACK not in told(project)
    assert "timed out" in denied(project)
    assert project.tierkeep("approve", "reopen", request).returncode == 0
    assert "waits for a person" in denied(project)
    assert project.tierkeep("approve", "grant", request).returncode == 0
    assert publish(project) == {}


def test_a_refusal_reaches_only_the_agent_that_asked_with_its_reason(project):
    project.add_agent("finance")
    project.tierkeep("approve", "refuse", request_in(denied(project)), "--reason", "Freeze week")
    other = {"sessionId": "sub", "agentId": "sub", "agentType": "finance"}
    assert "Freeze" not in str(project.before("bash", {"command": "ls"}, other))
    news = publish(project, "ls")["additionalContext"]
    assert "Freeze week" in news and FALLBACK in news and publish(project, "ls") == {}
    assert "Freeze week" in denied(project) and "Freeze week" in project.tierkeep("trail").stdout


def test_what_is_never_allowed_files_no_request(project, command):
    project.set_policy(POLICY.replace(": ask", ": never"))
    assert "tierkeep approve" not in denied(project)
    assert command("approve", "list", "--json")[1] == {"requests": []}
    assert trail(project) == ["denial"]


def test_the_notify_command_gets_data_and_holds_no_hook_up(project, repo):
    waits = "until [ -e ../go ]; do sleep 0.05; done"
    answers = 'tierkeep approve "$TIERKEEP_REQUEST"'
    project.set_policy(
        POLICY.replace(NOTIFY, f'{waits}; echo "$TIERKEEP_TEXT" > ../said; {answers}')
    )
    text = "npm publish '$(touch ../ran)' '\"; touch ../ran; \"'"
    assert denied(project, text)
    project.write("../go", "")
    (note,) = notifications(repo)
    assert note["kind"] == "notify-failed" and "Only a person" in note["cause"]
    assert text in project.read("../said") and not (project / "../ran").exists()
    assert "notify-failed" in project.tierkeep("trail").stdout


@pytest.mark.parametrize(("program", "cause"), [("sleep 600", "stopped"), (["./absent"], "absent")])
def test_a_notify_command_that_hangs_or_is_missing_is_in_the_trail(repo, program, cause):
    notifying.deliver(repo, json.dumps([program, {}]), seconds=0.1)
    assert cause in notifications(repo)[0]["cause"]


def test_a_change_to_core_is_notified_too(project, repo):
    held = project.tool("memory_save", {"remove": [project.remember("Ship safely", "Mission")]})
    notifications(repo)
    assert held["request"] in project.read("../inbox.txt")
    project.tierkeep("approve", held["request"])
    assert "carried out" in told(project)
    assert project.tierkeep("approve", held["request"]).returncode == 1


def test_an_agent_cannot_flood_a_person(project, repo):
    project.set_policy("")
    now = time.time()
    said = [str(refusal_of(repo, now, what)) for what in range(escalation.MAX_PENDING + 1)]
    assert "not filed" in said[-1] and len(requests.pending(repo, now)) == escalation.MAX_PENDING


def test_wrong_usage_is_named(command):
    wrong = ["grant", "answer abc", "list abc", "grant a b", "grant a --deny", "a --reason b"]
    assert [command("approve", *words.split())[0] for words in [*wrong, "--deny"]] == [2] * 7


@pytest.mark.copilot
def test_news_is_kept_for_the_copilot_that_asked_while_it_runs(project):
    home, others = {"COPILOT_HOME": str(project.root.parent / "copilot home")}, []

    def refuse_and_start_another(_):
        (request,) = json.loads(project.tierkeep("approve", "--json").stdout)["requests"]
        project.tierkeep("approve", "refuse", request["id"], "--reason", "Freeze week")
        others.append(project.fire("sessionStart", {"source": "new"}, env=home))
        return bash("ls")

    model = copilot(project, [bash("npm publish"), refuse_and_start_another])
    assert "Freeze week" not in others[0]["additionalContext"]
    assert model.requests[-1].text.count("Freeze week") == 1


SAVE = {"summary": "Granted"}
ASK_TO_SAVE = "autonomy: {notes: {action: ask, tool: memory_save}}\n"


@pytest.mark.copilot
@pytest.mark.parametrize("flags", [(), ("--experimental",)])
def test_one_grant_takes_copilot_through_the_hook_and_our_own_tool(project, flags):
    project.set_policy(ASK_TO_SAVE)

    def grant_and_retry(request):
        (waiting,) = json.loads(project.tierkeep("approve", "--json").stdout)["requests"]
        project.tierkeep("approve", waiting["id"])
        return use("memory_save", SAVE)(request)

    steps = [use("memory_save", SAVE), grant_and_retry, use("memory_save", SAVE)]
    model = copilot(project, steps, *flags, allow_all=bool(flags))
    assert ["waits for a person" in result for result in model.results] == [True, False, True]
    assert project.read("data/agents/default/working.md").count("Granted") == 1


def test_a_pass_that_is_empty_or_put_back_is_no_grant(project):
    project.set_policy(ASK_TO_SAVE)
    reason = project.before("tierkeep-memory_save", SAVE)["permissionDecisionReason"]
    project.tierkeep("approve", request_in(reason))
    project.before("tierkeep-memory_save", SAVE)
    (path,) = (project / ".git/tierkeep/passes").iterdir()
    genuine = path.read_bytes()
    for content, passes in ((b"", False), (genuine, True), (genuine, False)):
        path.write_bytes(content)
        assert ("error" not in project.tool("memory_save", SAVE)) == passes


# As tmux and an editor do: a server with no parent and no terminal gives its child a terminal.
TERMINAL = """
import os, pty, sys
gone, alive = os.pipe()
if os.fork():
    os._exit(0)
os.close(alive)
os.read(gone, 1)
os.setsid()
pty.spawn(sys.argv[1:])
"""


@pytest.mark.skipif(os.name == "nt", reason="it has no such terminals")
def test_a_person_can_answer_in_a_terminal_opened_while_an_agents_command_runs(project):
    request = request_in(denied(project))
    assert publish(project, "make all") == {}
    approve = [sys.executable, "-m", "tierkeep", "approve", request]
    said = project.run(sys.executable, "-c", TERMINAL, *approve).stdout
    project.after("bash", {"command": "make all"})
    assert publish(project) == {}, said
