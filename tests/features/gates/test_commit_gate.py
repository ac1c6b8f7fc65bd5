"""Classes of change, and the plans and reviews that they call for."""

import json
import re

import pytest

from support.copilot import copilot, create, task, use
from support.doc_examples import example
from support.gates import GatedRepo, suggested_reviews
from support.project import request_in

pytestmark = pytest.mark.slow

PLAN = json.loads(example("gates.md", "Require a plan or a review", 1))


def lines(count, word="line"):
    return "".join(f"{word} {number}\n" for number in range(count))


@pytest.fixture
def team(project, monkeypatch):
    project.write("src/long.py", lines(400))
    project.write("src/auth/login.py", lines(5, "login"))
    return GatedRepo(
        project,
        monkeypatch,
        example("gates.md", "Require a plan or a review"),
        "editor",
        "security",
    )


@pytest.mark.copilot
def test_in_a_real_session_a_built_in_sub_agent_is_no_reviewer_and_another_agent_is(team, project):
    def review(request):
        change = re.search(r"change\W+(\w{12})\W+verdict", refusals[0])[1]
        arguments = {"kind": "review", "change": change, "verdict": "approve", "text": "Sound."}
        return use("review_record", arguments)(request)

    def plan(request):
        refusals.append(request.text)
        return use("review_record", PLAN)(request)

    refusals, commit = [], use("dev_commit", {"message": "Add it", "paths": ["src"]})
    steps = [create(project / "src/new.py", lines(300)), commit, plan]
    steps += [
        task("general-purpose"),
        review,
        "No.",
        task("editor"),
        review,
        "Yes.",
        commit,
        "Done.",
    ]
    model = copilot(project, steps)
    assert "This change is large" in refusals[0]
    assert "you, default, are an author" in model.requests[5].text
    assert project.git("log", "-1", "--format=%s") == "Add it"


def test_the_class_follows_size_and_paths(team, project):
    team.call("memory_save", {"add": [{"section": "Current State", "text": lines(60)}]})
    project.write("a.txt", lines(49))
    project.write("package-lock.json", lines(999))
    assert team.commit("a.txt", "package-lock.json")["class"] == "small"
    (project / "src/long.py").rename(project / "src/moved.py")
    assert team.commit("src")["class"] == "small"
    project.write(".git/info/attributes", "*.dat -diff\n")
    for files, expected in [
        ({"b/1": lines(50)}, "medium: it changes 1 file and 50 lines, and small is"),
        ({"c/1": "x\n", "c/2": "y\n"}, "medium"),
        ({"d/1.png": b"\0\1"}, "medium: it changes a binary file"),
        ({"e/1.dat": lines(300)}, "large"),
        ({f"f/{n}": "x\n" for n in range(6)}, "large"),
    ]:
        for name, content in files.items():
            project.write(name, content)
        assert f"This change is {expected}" in team.commit(*files)["error"]
    (project / "src/auth/login.py").rename(project / "src/login.py")
    assert "critical: it changes src/auth/login.py" in team.commit("src")["error"]


def test_the_calls_that_a_refusal_offers_are_all_that_it_takes(team, project):
    project.write("src/auth/login.py", "changed\n")
    plan, review, safety = suggested_reviews(team.commit("src")["error"])
    team.call("review_record", plan)
    team.call("review_record", review, "editor")
    team.call("review_record", safety, "editor")
    assert "sub-agent: security." in team.commit("src")["error"]
    team.call("review_record", safety, "security")
    project.write("src/auth/login.py", "changed again\n")
    assert len(suggested_reviews(team.commit("src")["error"])) == 2
    assert "has changed since" in team.call("review_record", review, "editor")["error"]
    project.write("src/auth/login.py", "changed\n")
    assert team.commit("src")["class"] == "critical"


def test_a_plan_serves_one_commit_and_an_amended_commit_counts_whole(team, project):
    project.write("src/a.py", lines(40))
    team.commit("src")
    project.write("src/a.py", lines(80))
    assert "80 lines" in team.commit("src", amend=True)["error"]
    team.call("review_record", PLAN)
    assert "commit" in team.commit("src", amend=True) and "commit" in team.commit(amend=True)
    project.write("src/b.py", lines(80))
    assert "needs a plan" in team.commit("src")["error"]


def test_no_author_script_or_unnamed_caller_reviews(team, project):
    project.agent_writes("src/new.py", lines(300), team.of("editor"))
    team.call("review_record", PLAN)
    assert "are an author of src/new.py" in team.review("src")["error"]
    review = {"kind": "review", "paths": ["src"], "verdict": "approve", "text": "Fine."}
    forged = {**review, "_caller": {**team.stamp("default"), "agent": "security"}}
    for arguments, agent in ((review, None), (review, "security"), (forged, None)):
        assert "only Copilot can say" in project.tool("review_record", arguments, agent)["error"]
    assert "recorded" in team.review("src", agent="default")
    assert "needs a review" in team.commit("src")["error"]
    call = ("tool", "dev_commit", "--agent", "security", '{"message": "x", "paths": ["src"]}')
    done = project.tierkeep(*call, env={"COPILOT_AGENT_SESSION_ID": "1"})
    assert "must say who commits" in done.stdout


def test_a_call_for_changes_is_not_outvoted(team, project):
    project.write("src/new.py", lines(300))
    team.call("review_record", PLAN)
    team.review("src", verdict="changes")
    team.review("src", agent="security")
    assert "editor: Read it all." in team.commit("src")["error"]
    team.review("src")
    assert team.commit("src")["class"] == "large"


def test_a_person_stands_in_where_there_is_no_other_agent(project, monkeypatch):
    team = GatedRepo(project, monkeypatch, "changes: {small: {needs: [review]}}\n")
    project.write("a.txt", "x\n")
    request = request_in(team.commit("a.txt")["error"])
    assert project.tierkeep("approve", request).returncode == 0
    assert "commit" in team.commit("a.txt")


def test_in_a_merge_only_the_agents_own_part_counts(team, project):
    project.git("switch", "-qc", "other")
    for name in ("README.md", "src/auth/login.py", "big.txt"):
        project.write(name, lines(400 if name == "big.txt" else 1, "theirs"))
    project.commit()
    project.git("switch", "-q", "main")
    project.write("README.md", "ours\n")
    project.commit()
    assert team.call("dev_sync", {"action": "merge", "ref": "other"})["conflicts"] == ["README.md"]
    for text, name in ((lines(60), "medium"), ("both\n", "small")):
        project.write("README.md", text)
        team.call("dev_files", {"action": "resolve", "paths": ["README.md"]})
        team.call("dev_files", {"action": "stage", "paths": ["README.md"]})
        result = team.call("dev_sync", {"action": "continue"})
        assert (result["class"], "error" in result) == (name, name == "medium")


def test_a_stash_cannot_be_picked_past_the_gate(team, project):
    project.write("src/auth/login.py", "changed\n")
    stash = team.call("dev_stash", {"action": "save"})["stash"]
    for tool, arguments in (
        ("dev_sync", {"action": "cherry-pick", "ref": stash}),
        ("dev_branch", {"action": "start", "name": "x", "from": stash}),
    ):
        assert "that is a stash" in team.call(tool, arguments)["error"]
    assert team.call("dev_stash", {"action": "pop", "ref": stash})["dropped"]
