"""For each kind of agent and each denial that names another route, that route is open."""

import json
import re

import pytest

from support.copilot import copilot, create, use
from support.gates import GatedRepo, suggested_reviews
from support.project import request_in

pytestmark = pytest.mark.slow

KINDS = ("plain", "domain", "task", "orchestrator", "team")
POLICY = """\
owners: {/ledger/: finance}
publishing: {paths: [site/]}
"""
each_kind = pytest.mark.parametrize("kind", KINDS)


def fleet(project, monkeypatch, kind, policy=POLICY):
    """A repository in which `worker` is of that kind, and `finance` owns the ledger."""
    options = [] if kind == "plain" else ["--kind", kind]
    options += ["--goal", "Ship it"] if kind == "team" else []
    assert project.tierkeep("agent", "new", "worker", *options).returncode == 0
    project.add_agent("finance")
    return GatedRepo(project, monkeypatch, policy)


def may_start(team, other):
    call = {"agent_type": other, "name": "part", "description": "Part", "prompt": "Do it"}
    return "permissionDecision" not in team.project.before("task", call, team.of("worker"))


def follow(team, advice):
    """Do what the advice says, and return which route that was."""
    if shell_form := re.search(r"(?:or|so) run: (.*)", advice):
        command = shell_form[1].replace("...", "Please change it")
        team.project.agent_runs(command, team.of("worker"))
        assert team.project.last.returncode == 0, team.project.last.stdout
        return re.search(r"tool (\w+)", command)[1]
    if "as a sub-agent" in advice:
        assert may_start(team, "finance")
        return "sub-agent"
    assert "say in your answer" in advice
    return "answer"


@each_kind
@pytest.mark.parametrize("tasks", [False, True])
def test_the_way_to_change_anothers_data(project, monkeypatch, kind, tasks):
    team = fleet(project, monkeypatch, kind, POLICY + "tasks: true\n" * tasks)
    route = follow(team, team.denial("echo 1 > ledger/a.txt", "worker"))
    without_dispatch = "add_task" if tasks else "answer"
    assert route == ("sub-agent" if kind in ("plain", "orchestrator") else without_dispatch)


@each_kind
@pytest.mark.parametrize("whose", ["worker", "finance"])
def test_the_way_to_remember(project, monkeypatch, kind, whose):
    team = fleet(project, monkeypatch, kind)
    route = follow(team, team.denial(f"echo 1 > data/agents/{whose}/working.md", "worker"))
    assert route == ("answer" if kind in ("task", "orchestrator") else "memory_save")


@pytest.mark.parametrize(("tools", "to_save"), [("view, edit", "answer"), ("shell", "memory_save")])
def test_no_way_needs_a_tool_that_the_agents_list_leaves_out(project, monkeypatch, tools, to_save):
    project.add_agent("worker", f"description: Works\ntools: [{tools}]")
    project.add_agent("finance")
    team = GatedRepo(project, monkeypatch, POLICY)
    assert follow(team, team.denial("echo 1 > ledger/a.txt", "worker")) == "answer"
    assert follow(team, team.denial("echo 1 > data/agents/worker/working.md", "worker")) == to_save


@each_kind
def test_the_way_to_a_review(project, monkeypatch, kind):
    team = fleet(project, monkeypatch, kind)
    project.agent_writes("site/post.md", "# Hi\n", team.of("worker"))
    advice = team.commit("site", agent="worker")["error"]
    assert ("as a sub-agent" in advice) == (kind in ("plain", "orchestrator"))
    if "as a sub-agent" in advice:
        assert may_start(team, "finance")
        assert "error" not in team.call("review_record", suggested_reviews(advice)[0], "finance")
    else:
        assert project.tierkeep("approve", request_in(advice)).returncode == 0
    assert "error" not in team.commit("site", agent="worker")


@pytest.mark.copilot
def test_a_domain_agent_publishes_after_the_review_that_it_asked_for(project, monkeypatch):
    team = fleet(project, monkeypatch, "domain")
    (project / "site").mkdir()
    commit = use("dev_commit", {"message": "Publish", "paths": ["site"]})
    steps = [create(project / "site/post.md", "# Hi\n"), commit]
    refusal = copilot(project, steps, "--agent", "worker").results[1]
    assert "as a sub-agent" not in refusal
    (request,) = json.loads(project.tierkeep("approve", "list", "--json").stdout)["requests"]
    (review,) = suggested_reviews(request["summary"])
    assert "error" not in team.call("review_record", review, "finance")
    copilot(project, [commit], "--agent", "worker")
    assert project.git("show", "HEAD:site/post.md") == "# Hi"
