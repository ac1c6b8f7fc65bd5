import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.project import MEMORY, request_in
from tierkeep.approvals import requests
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo

pytestmark = pytest.mark.slow

PUSH = {"command": "git push", "description": "Push"}


def denied(project, arguments=PUSH):
    return project.before("bash", arguments).get("permissionDecisionReason")


def test_the_printed_command_lifts_a_denial_for_that_call_once(project):
    command = denied(project).splitlines()[-1]
    done = project.run("bash", "-c", command, cwd="src")
    assert done.returncode == 0 and "bash: git push" in done.stdout
    assert denied(project, {"command": "git push --force"})
    assert project.before("bash", {**PUSH, "description": "Try again"}) == {}
    assert denied(project)


def test_of_calls_that_race_for_a_grant_one_gets_it(project):
    project.tierkeep("approve", request_in(denied(project)))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(denied, [project] * 4)).count(None) == 1


def test_a_grant_is_for_the_agent_that_asked(project):
    project.add_agent("finance")
    project.tierkeep("approve", request_in(denied(project)))
    other = project.before("bash", PUSH, {"agentId": "sub", "agentType": "finance"})
    assert other["permissionDecision"] == "deny"


def test_a_refusal_is_passed_on_to_the_agent(project):
    project.tierkeep("approve", "--deny", request_in(denied(project)))
    assert "A person has refused" in denied(project)
    assert "Nothing waits" in project.tierkeep("approve").stdout


def test_the_list_shows_no_credential_and_no_control_character(project):
    token = "ghp_" + "a1B2" * 9
    denied(project, {"command": f"git push https://x:{token}@example.com # \x1b[2J"})
    listing = project.tierkeep("approve", "--denied").stdout
    assert "git push" in listing and token not in listing and "\x1b" not in listing
    assert not any(
        token.encode() in p.read_bytes() for p in project.root.glob(".git/tierkeep/*/*.js*")
    )


def test_a_request_expires(project):
    request = request_in(denied(project))
    with pytest.raises(Refusal, match="expired"):
        requests.find(Repo(str(project.root)), request, time.time() + 5 * 3600)


def test_a_script_of_the_agents_cannot_approve(project):
    done = project.tierkeep(
        "approve", request_in(denied(project)), env={"COPILOT_AGENT_SESSION_ID": "1"}
    )
    assert done.returncode == 1 and "Only a person" in done.stderr
    assert denied(project)


@pytest.mark.parametrize("given", ["0123456789", "../adopted"])
def test_an_unknown_request_is_named(project, given):
    done = project.tierkeep("approve", given)
    assert done.returncode == 1 and f"no request {given}" in done.stderr


def test_an_empty_core_is_filled_freely_and_a_change_to_it_waits_for_a_person(project):
    entry = project.remember("Ship safely", "Mission")
    before = project.files()
    held = project.tool(
        "memory_save", {"summary": "Rethought", "replace": [{"id": entry, "text": "Ship fast"}]}
    )
    assert request_in(held["error"]) == held["request"] and project.files() == before
    (waiting,) = json.loads(project.launcher("approve", "--json").stdout)["requests"]
    assert waiting["detail"] == "- Mission: Ship safely\n+ Mission: Ship fast"

    assert project.launcher("approve", held["request"]).returncode == 0

    assert "Ship fast" in project.read(f"{MEMORY}/core.md")
    assert "Rethought" in project.read(f"{MEMORY}/working.md")
    assert project.launcher("approve", held["request"]).returncode == 1


def test_a_change_to_an_entry_that_has_gone_is_not_made(project):
    entry = project.remember("Ship safely", "Mission")
    held = project.tool("memory_save", {"remove": [entry]})
    project.write(f"{MEMORY}/core.md", "## Mission\n- By hand\n")
    done = project.tierkeep("approve", held["request"])
    assert done.returncode == 1 and "can no longer be carried out" in done.stderr
    assert project.read(f"{MEMORY}/core.md") == "## Mission\n- By hand\n"


@pytest.mark.parametrize("words", [["audit", "--fix"], ["import", "README.md", "--apply"]])
def test_a_script_of_the_agents_cannot_write_every_agents_memory(project, words):
    done = project.tierkeep(*words, env={"COPILOT_AGENT_SESSION_ID": "1"})
    assert done.returncode == 1 and "Only a person" in done.stderr
