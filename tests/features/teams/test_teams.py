import time
from datetime import datetime

import pytest

from support.copilot import copilot, scripted_model, use
from support.doc_examples import example
from tierkeep.features.teams import overview
from tierkeep.memory.caller import Caller
from tierkeep.memory.merge import file_merge
from tierkeep.policy import current
from tierkeep.tools import dispatch, registry
from tierkeep.workspace.repo import Repo

pytestmark = pytest.mark.slow

MANIFEST = "data/agents/launch/team-manifest.md"
PROGRESS = "data/agents/launch/progress.md"
EXAMPLE = example("agents.md", "Give several agents one goal")
BY_HAND = """\
Launch
======

## 🎯 Goal

Ship the
new site

| Field | Value |
|---|---|
| **Deadline** | March 1st, 2027 |
| Status | 🟢 In progress |

<!-- Status: completed -->

## Team Roster

### Dedicated agents

Role | Agent | Phases
:-- | :-- | :--
Pages | `writer` | 1-2
Announcements | [Promoter](promoter.agent.md) | 3

### Shared agents

| Agent | Role | Phases |
|-|-|-|
| **ops** | Hosting | Host |

## Phase 1: Write (ACTIVE)

**Exit criteria**:
* [X] The outline is agreed
* Every page has text

## Phase 2: Host

__Status__: active
### Exit criteria
1. The domain resolves

## Phase 3: Announce
"""


@pytest.fixture
def team(project, command):
    for name in ("writer", "ops", "promoter", "outsider"):
        project.write(f".github/agents/{name}.agent.md", "---\ndescription: x\n---\nWork.\n")
    assert command("agent", "new", "launch", "--kind", "team", "--goal", "Ship it")[0] == 0
    return project


def call(project, tool, agent="launch", **arguments):
    return dispatch.call(Repo(str(project.root)), tool, arguments, Caller(agent), time.time())


def standing(project):
    repo = Repo(str(project.root))
    return overview.load(repo, current.load(repo), "launch", datetime(2027, 2, 19, 12).timestamp())


@pytest.mark.parametrize("text", [EXAMPLE, BY_HAND, BY_HAND.replace("\n", "\r\n").encode("utf-16")])
def test_a_manifest_is_read_and_changed_as_people_write_it(team, text):
    team.write(MANIFEST, text)
    found = standing(team)
    assert (found.goal, found.problems) == ("Ship the new site", [])
    assert found.active_agents == ["writer", "ops"]
    assert overview.headline(found) == (
        "active; 0 of 3 phases completed; 1 of 3 criteria met; 10 days to the target, 2027-03-01"
    )
    assert {m["agent"] for m in found.roster if m["type"] == "dedicated"} == {"writer", "promoter"}
    call(team, "team_progress", "writer", phase="write", criterion="every page")
    phases = [{"name": "1", "status": "completed"}, {"name": "Announce", "status": "active"}]
    phases += [{"name": "2", "add_criteria": ["It has TLS"]}, {"name": "Rest", "agents": ["ops"]}]
    assert "error" not in call(team, "team_update", goal="Ship", phases=phases)
    after = standing(team)
    assert [phase.status for phase in after.phases] == ["completed", "active", "active", "planned"]
    assert (after.goal, after.phases[1].unmet) == ("Ship", ["The domain resolves", "It has TLS"])


def test_colour_codes_are_passed_over_and_a_missing_goal_is_named(team, command):
    coloured = EXAMPLE.replace("- **Goal:** Ship", "\x1b[1;31m- **Goal:**\x1b[0m Ship")
    team.write(MANIFEST, coloured)
    call(team, "team_progress", "ops", phase="2", criterion="domain")
    assert (standing(team).goal, standing(team).problems) == ("Ship the new site", [])
    team.write(MANIFEST, EXAMPLE.replace("Goal", "Aim"))
    assert "no goal was found" in command("team", "show", "launch")[1]
    command("agent", "new", "other", "--kind", "team", "--goal", "\x1b[32mWin\x1b[0m")
    assert "Goal: Win\n" in command("team", "show", "other")[1]
    assert "Leave --goal out" in command("agent", "new", "other", "--goal", "Draw")[1]


def test_the_two_files_are_protected_and_in_force_only_while_their_agent_is_a_team(team, command):
    agent_file, as_launch = (
        ".github/agents/launch.agent.md",
        {"agentType": "launch", "agentId": "1"},
    )
    declared = team.read(agent_file)
    team.write("edit.sh", f"echo - More >> {PROGRESS}\n")
    assert "Tierkeep restored" in team.agent_runs("cat edit.sh | sh", as_launch)

    team.write(agent_file, declared.replace("kind: team", "kind: domain"))
    assert not team.agent_writes(MANIFEST, EXAMPLE, as_launch)
    assert not team.agent_runs("cat edit.sh | sh", as_launch)
    assert "team_progress" not in str(team.before("create", {"path": PROGRESS, "file_text": ""}))
    assert command("team", "list") == (0, "There are no teams.\n")
    assert {"launch", "writer"} <= set(command("checkin", "--dry-run", "--json")[1]["asked"])
    status, said = command("check")
    assert status == 0 and f"{MANIFEST} is not used" in said

    team.write(agent_file, declared)
    assert "Tierkeep restored" in team.agent_runs("cat edit.sh | sh", as_launch)
    assert (team.read(PROGRESS).count("- More"), team.read(MANIFEST)) == (1, EXAMPLE)


def test_an_edit_changes_only_its_line(team):
    team.write(MANIFEST, before := EXAMPLE.replace("\n", "\r\n"))
    call(team, "team_progress", "ops", phase="2", criterion="domain", milestone="Up\n## Roster")
    assert (team / MANIFEST).read_bytes().decode() == before.replace("[ ] The dom", "[x] The dom")
    said = [milestone[11:] for milestone in standing(team).milestones]
    assert said == ["(ops): Met: The domain resolves", "(ops): Up ## Roster"]


def test_a_team_goes_from_created_to_completed(team, command):
    assert standing(team).status == "created"
    assert "no active phase" in command("team", "standup", "launch")[1]
    plan = {
        "add_members": [{"agent": "writer", "type": "dedicated", "role": "a | b"}],
        "phases": [{"name": "Write", "status": "active", "add_criteria": ["It reads well"]}],
    }
    asked = call(team, "team_update", **plan)
    assert "A person must agree" in asked["error"] and not standing(team).roster
    assert team.tierkeep("approve", asked["request"]).returncode == 0
    assert call(team, "team_update", **plan)["changed"] == [MANIFEST, PROGRESS]
    assert standing(team).roster == plan["add_members"]
    assert command("team", "standup", "launch", "--dry-run") == (0, "writer\n")
    end = {"phases": [{"name": "Write", "status": "completed"}], "status": "completed"}
    assert "It reads well" in call(team, "team_update", **end)["error"]
    assert "not completed" in call(team, "team_update", status="completed")["error"]
    call(team, "team_progress", phase="Write", criterion="reads well")
    call(team, "team_update", **end)
    assert command("team", "list")[1].startswith("launch: completed; 1 of 1 phases")
    assert "never dispatched" in command("team", "standup", "launch")[1]
    assert "is completed" in call(team, "team_update", status="active")["error"]


def test_others_cannot_change_a_team(team):
    team.write(MANIFEST, EXAMPLE)
    before = team.files()
    assert "is no team" in call(team, "team_update", "writer", goal="Mine")["error"]
    refused = call(team, "team_progress", "outsider", team="launch", milestone="Hi")
    assert "not on the roster" in refused["error"]
    refused = call(team, "team_progress", "ops", phase="1", criterion="every page")
    assert "not an active phase of yours" in refused["error"]
    assert "no team" in call(team, "team_status", team="../x")["error"]
    assert team.files() == before
    for path in (MANIFEST, PROGRESS):
        denial = team.before("create", {"path": path, "file_text": ""})
        assert "team_progress" in denial["permissionDecisionReason"]
    repo = Repo(str(team.root))
    listed = (
        registry.offered_tools(repo, current.load(repo), a) for a in ("launch", "ops", "outsider")
    )
    assert [sum(tool.name.startswith("team_") for tool in tools) for tools in listed] == [3, 2, 0]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("2027-03-01", "01/03/2027", "as YYYY-MM-DD"),
        ("| ops |", "| opps |", "line 12: there is no agent opps"),
        ("| shared |", "| sometimes |", "dedicated or shared"),
        ("planned", "purple", "status must be"),
        ("**Agents:** promoter", "**Agents:** outsider", "outsider is not on the roster"),
    ],
)
def test_what_is_not_understood_is_named(team, old, new, cause):
    team.write(MANIFEST, EXAMPLE.replace(old, new))
    repo = Repo(str(team.root))
    assert cause in "\n".join(overview.find_problems(repo, current.load(repo)))


def test_a_newer_format_is_not_written_to(team):
    team.write(MANIFEST, team.read(MANIFEST).replace("format=1", "format=2"))
    assert "format 2" in call(team, "team_update", goal="Other")["error"]


def test_a_merge_takes_lines_that_touch_and_marks_a_real_conflict():
    def merged(*texts):
        return file_merge.merge(MANIFEST, *(text.encode() for text in texts)).decode()

    sides = ("[ ] a\n[ ] b\n", "[x] a\n[ ] b\nc\n", "[ ] a\n[x] b\nd\n")
    assert merged(*sides) == "[x] a\n[x] b\nd\nc\n"
    assert merged("a\n", "b\n", "c\n") == "<<<<<<< ours\nb\n=======\nc\n>>>>>>> theirs\n"


@pytest.mark.copilot
def test_a_real_stand_up_runs_the_active_phases_with_the_context(team):
    team.write(MANIFEST, EXAMPLE)

    def answer(request):
        if "You are the agent writer" in request.text:
            return "STATUS: nothing"
        if any(message["role"] == "tool" for message in request.body["messages"]):
            return "STATUS: updates\nREPORT: The domain is live."
        return use("team_progress", {"phase": "Host", "criterion": "domain"})(request)

    with scripted_model(team, otherwise=answer) as (model, env):
        done = team.tierkeep("team", "standup", "launch", env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Phase 2: Host: active, 1 of 1 criteria met" in done.stdout, model.results
    assert "Ready to complete: Phase 2: Host. launch does that" in done.stdout
    assert "- ops: The domain is live." in done.stdout and "Agents asked: 2" in done.stderr
    assert all("Goal: Ship the new site" in request.text for request in model.requests)
    assert not any("You are the agent promoter" in request.text for request in model.requests)


@pytest.mark.copilot
def test_a_real_team_agent_starts_with_how_its_team_stands(team):
    team.write(MANIFEST, EXAMPLE)
    model = copilot(team, ["Done."], "--agent", "launch")
    assert "Phase 1: Write: active, 1 of 2 criteria met" in model.requests[0].text
