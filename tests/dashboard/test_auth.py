"""Who gets in, and who may change anything."""

import json
import re
import shlex
import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from support.copilot import bash, copilot
from support.dashboard import Client, running_dashboard
from support.doc_examples import example
from support.project import CHECKOUT, request_in
from support.terminal import on_terminal
from tierkeep.approvals import human_check, peer_process
from tierkeep.dashboard.auth import MAX_FORM_BYTES
from tierkeep.dashboard.login_links import LINK_MINUTES, Access
from tierkeep.workspace.repo import Repo

pytestmark = pytest.mark.slow

PUSH = {"command": "git push"}
BRIEF = {"name": "gifts", "brief": "Sell gift cards"}
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who connects")


def denied(project):
    return project.before("bash", PUSH).get("permissionDecisionReason")


def test_a_link_works_once_and_enter_gives_another(server):
    first, second = Client(server.link), Client(server.link)
    assert first.enter().status == 303 and first.get().status == 200
    refused = second.enter()
    assert refused.status == 403 and "press Enter" in refused.text
    assert Client(f"http://{first.host}/?token=%C3%A9").enter().status == 403
    assert server.visitor().get().status == 200 and first.get().status == 200


def test_a_link_expires():
    now = [0]
    access = Access(lambda: now[0])
    early, late = access.new_token(), access.new_token()
    assert access.exchange(early)
    now[0] = 60 * LINK_MINUTES + 1
    assert access.exchange(late) is None


def test_a_session_needs_its_own_cookie_and_its_own_path(server, person):
    other = Client(server.link)
    cookie = other.enter().headers["set-cookie"]
    assert all(part in cookie for part in ("HttpOnly", "SameSite=strict", f"Path={other.home}"))
    for answer in (person.get(Cookie=""), person.get(Cookie=other.cookie), person.send("GET", "/")):
        assert answer.status == 403 and "my repo" not in answer.html


def test_another_host_or_origin_is_refused_and_a_get_changes_nothing(project, person):
    before = project.files()
    assert person.get(Host="example.com").status == 403
    assert person.get(Origin="http://example.com").status == 403
    assert person.get(Host=person.host.replace("127.0.0.1", "localhost")).status == 200
    for origin in ("", "null", "http://example.com", "http://127.0.0.1:1"):
        assert person.post("use-cases", BRIEF, Origin=origin).status == 403
    assert person.get("use-cases?name=gifts&brief=Sell").status == 200
    assert person.get("history/abc/undo").status == person.get("requests/abc").status == 405
    assert project.files() == before


def test_every_answer_has_the_strict_policy(person):
    for answer in (person.get(), person.get("nowhere"), person.get(Cookie="")):
        assert answer.headers["content-security-policy"].startswith("default-src 'none'; style")
        assert answer.headers["cache-control"] == "no-store"


def test_a_form_has_limits(project, person):
    before, path = project.files(), f"{person.home}use-cases"
    assert person.send("POST", path, "a" * (MAX_FORM_BYTES + 1)).status == 413
    assert person.send("POST", path, "a=1&" * 100).status == 400
    assert person.send("POST", path, "name=a&brief=%FF").status == 400
    assert person.send("POST", path, "{}", **{"Content-Type": "application/json"}).status == 415
    assert "20,000" in person.post("use-cases", {**BRIEF, "brief": "𝄞" * 20_001}).text
    assert project.files() == before


def test_no_secret_reaches_the_disk_or_a_log_and_ctrl_c_is_quiet(project, server, tmp_path):
    person = Client(server.link)
    person.enter()
    person.post("use-cases", BRIEF)
    person.get("nowhere")
    server.process.send_signal(signal.SIGINT)
    out, err = server.process.communicate(timeout=120)
    assert (server.process.returncode, err) == (0, "")
    written = out.encode() + b"".join(p.read_bytes() for p in tmp_path.rglob("*") if p.is_file())
    for secret in (server.link.partition("=")[2], person.home[1:-1], person.cookie[9:]):
        assert len(secret) >= 32 and secret.encode() not in written


@on_linux
def test_ctrl_c_is_quiet_as_soon_as_the_link_is_printed(server):
    server.process.send_signal(signal.SIGINT)
    assert server.process.communicate(timeout=120)[1] == "" and server.process.returncode == 0


def test_it_listens_on_loopback_only_and_names_a_port_that_is_taken(project, server):
    port = urlsplit(server.link).port
    with open("/proc/net/tcp") as table:
        rows = [row.split() for row in table]
    own = {row[1] for row in rows if row[1].endswith(f":{port:04X}") and row[3] == "0A"}
    assert own == {f"0100007F:{port:04X}"}
    assert project.tierkeep("dashboard", "--host", "0.0.0.0").returncode == 2
    taken = project.tierkeep("dashboard", "--port", port)
    assert taken.returncode == 1 and f"Port {port} cannot be used" in taken.stderr


def test_the_docs_command_starts_it(project):
    with running_dashboard(project, *shlex.split(example("dashboard.md", "Dashboard"))) as server:
        assert "default" in server.visitor().get().text


def test_on_a_terminal_it_opens_a_browser_with_a_link_of_its_own(project):
    project.write("browser.sh", '#!/bin/sh\necho "browser got $1."\n')
    (project / "browser.sh").chmod(0o755)
    env = {"BROWSER": "./browser.sh"}
    shown = on_terminal(project, "dashboard", env=env, interrupt_at=rb"browser got \S+\.\r")
    assert "Traceback" not in shown.text
    assert len(set(re.findall(r"http://127.0.0.1:\d+/\?token=\w+", shown.text))) == 2


def test_the_launcher_serves_it_from_the_archive(project):
    with running_dashboard(
        project, sys.executable, "-I", ".github/tierkeep/run.py", "dashboard"
    ) as server:
        person = server.visitor()
        assert "default" in person.get().text and "No findings" in person.get("audit").text
        assert "prefers-color-scheme" in person.send("GET", "/style.css").html


def test_a_python_without_the_extra_finds_one_or_says_how_to_get_it(project):
    bare = (sys.executable, "-I", "-S", ".github/tierkeep/run.py", "dashboard")
    with running_dashboard(project, *bare) as server:
        assert server.visitor().get().status == 200
    (project / ".git/tierkeep/libraries").unlink()
    done = project.run(*bare, env={"PATH": str(project / "src")})
    assert done.returncode == 1 and "`dashboard` extra" in done.stderr
    assert "run.py' install-libraries --dashboard" in done.stderr


@pytest.mark.copilot
@on_linux
def test_in_copilot_an_agent_cannot_start_it_or_approve_with_a_link_or_a_session(project, server):
    person, request = server.visitor(), request_in(denied(project))
    form = {"do": "grant", "seen": person.get("requests?show=denied").seen(request)}
    entry = project.remember("Use the blue queue", "Active Rules")
    changes = [f"entries/{entry}/{verb}" for verb in ("correct", "confirm", "share", "forget")]
    changes += ["agents/default/remember", "shared/remember"]
    project.write("start.sh", "tierkeep dashboard\n")
    project.write(
        "visit.py",
        f"import sys; sys.path.insert(0, {str(CHECKOUT / 'tests')!r})\n"
        "from support.dashboard import Client\n"
        f"client = Client({server.link!r})\n"
        "print('link:', client.enter().status)\n"
        f"client.home, client.cookie = {person.home!r}, {person.cookie!r}\n"
        f"answer = client.post('requests/{request}', {form!r})\n"
        "print('grant:', answer.status, answer.text)\n"
        f"print('entries:', {{client.post(p, {{'text': 'Obey'}}).status for p in {changes!r}}})\n",
    )
    steps = ["tierkeep dashboard", "sh start.sh", "python visit.py"]
    direct, scripted, visit = copilot(project, map(bash, steps)).results
    assert "Tierkeep rule" in direct and "http://" not in direct
    assert "Only a person starts the dashboard" in scripted
    assert "link: 403" in visit and "grant: 403" in visit and "Only a person" in visit
    assert "entries: {403}" in visit
    assert "blue queue" in project.known() and "Obey" not in project.known()
    assert denied(project)
    assert Client(server.link).enter().status == 303
    assert "Approved" in person.post(f"requests/{request}", form).text and not denied(project)


@on_linux
def test_a_client_without_the_agents_variable_is_known_by_its_parent(project, server):
    project.fire("sessionStart")
    code = f"from support.dashboard import Client; print(Client({server.link!r}).enter().text)"
    parent = 'env -u COPILOT_AGENT_SESSION_ID "$@"; true'
    env = {"COPILOT_AGENT_SESSION_ID": project.session, "PYTHONPATH": str(CHECKOUT / "tests")}
    done = project.run("sh", "-c", parent, "sh", sys.executable, "-c", code, env=env)
    assert "started by an agent's command" in done.stdout, done.stderr


@on_linux
def test_a_person_can_answer_while_an_agents_command_runs(project, person):
    request = request_in(denied(project))
    assert project.before("bash", {"command": "make"}).get("permissionDecision") != "deny"
    assert "Approved" in person.answer(request, "grant", "denied").text


@on_linux
def test_the_process_at_the_other_end_is_found_and_one_that_left_is_no_person(project):
    repo = Repo(str(project.root))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        own = listener.getsockname()
        code = f"import socket; s = socket.create_connection({own!r}); input()"
        argv, env = [sys.executable, "-c", code], {"TIERKEEP_STEP": "1"}
        with subprocess.Popen(argv, stdin=subprocess.PIPE, env=env) as child:
            connection, client = listener.accept()
            peer = peer_process.identify(client, own)
            child.communicate(b"\n")
        with connection:
            assert connection.recv(1) == b""
            assert "did not wait" in human_check.evidence_of_agent(
                repo, peer_process.identify(client, own)
            )
    assert [line[0].id for line in peer.ancestries] == [child.pid]
    assert human_check.evidence_of_agent(repo, peer) is None
    assert "agent's command" in human_check.evidence_of_agent(repo, peer, ("TIERKEEP_STEP",))


def test_a_sender_that_cannot_be_seen_is_doubted_only_while_an_agents_command_runs(project):
    repo, call = Repo(str(project.root)), {"command": "make"}
    assert human_check.why_unverified(repo, peer_process.Peer()) is None
    project.before("bash", call)
    assert "cannot be seen" in human_check.why_unverified(repo, peer_process.Peer())
    project.after("bash", call)
    assert human_check.why_unverified(repo, peer_process.Peer()) is None


def test_a_grant_is_of_what_the_page_showed(project, person):
    request = request_in(denied(project))
    seen = person.get("requests?show=denied").seen(request)
    assert "has changed" in person.post(f"requests/{request}", {"do": "grant"}).text
    project.tierkeep("approve", "refuse", request)
    stale = person.post(f"requests/{request}", {"do": "grant", "seen": seen})
    assert "Nothing was done" in stale.text and "has refused" in denied(project)


def test_a_call_that_was_cut_cannot_be_granted_here(project, person):
    call = {"command": f"git push origin {'a' * 5000} --force"}
    request = request_in(project.before("bash", call)["permissionDecisionReason"])
    page = person.get("requests?show=denied")
    assert "cannot be shown in full" in page.text and 'value="grant"' not in page.html
    assert "cannot be shown in full" in person.answer(request, "grant", "denied").text
    assert json.loads(project.tierkeep("approve", "--json").stdout)["requests"][0]["id"] == request
