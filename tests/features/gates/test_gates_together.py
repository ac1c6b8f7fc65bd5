"""Owned data and the gates, where they meet merges, worktrees and other servers' tools."""

import pytest

from support.gates import GatedRepo, suggested_reviews

pytestmark = pytest.mark.slow

POLICY = """\
owners: {/books/: finance}
data:
  /rates.json: {tools: [disk-write_file]}
  /stock.yml: {schema: stock.schema.json}
changes: {}
publishing: {paths: [/site/], banned: [Project Falcon]}
"""
PAGE, NOTES = "site/a b.md", "books/notes.md"


@pytest.fixture
def team(project, monkeypatch):
    project.write("stock.schema.json", '{"properties": {"items": {"maxItems": 2}}}')
    for name, text in ((PAGE, "# A\n"), (NOTES, "A\n"), ("stock.yml", "items:\n  - a\n")):
        project.write(name, text)
    project.write("rates.json", "{}\n")
    return GatedRepo(project, monkeypatch, POLICY, "finance", "editor")


def conflict(team, name, ours, theirs):
    project = team.project
    project.git("switch", "-qc", "other")
    project.write(name, theirs)
    project.commit()
    project.git("switch", "-q", "main")
    project.write(name, ours)
    project.commit()
    assert team.call("dev_sync", {"action": "merge", "ref": "other"})["conflicts"] == [name]


def resolve(team, name, agent="default", **more):
    return team.call("dev_files", {"action": "resolve", "paths": [name], **more}, agent)


def test_only_the_named_tool_of_another_server_writes_a_governed_path(team, project):
    arguments = {"path": str(project / "rates.json"), "content": '{"a": 1}\n'}
    assert (
        "disk-write_file" in project.before("x-write_file", arguments)["permissionDecisionReason"]
    )
    assert "permissionDecision" not in project.before("disk-write_file", arguments)
    project.write("rates.json", arguments["content"])
    assert project.after("disk-write_file", arguments) == {}
    assert "rates.json" not in project.agent_runs("sh -c 'python3 -V'")
    assert project.read("rates.json") == arguments["content"]
    other = {**arguments, "path": str(project / "stock.yml")}
    assert project.before("disk-write_file", other)["permissionDecision"] == "deny"


def test_the_owner_resolves_an_owned_file(team, project):
    conflict(team, NOTES, "ours\n", "theirs\n")
    assert "finance" in resolve(team, NOTES, keep="theirs")["error"]
    assert resolve(team, NOTES, "finance", keep="theirs")["resolved"] == [NOTES]
    assert "error" not in team.call("dev_sync", {"action": "continue"})
    assert project.git("show", f"HEAD:{NOTES}") == "theirs"


def test_both_sides_of_governed_data_must_fit_its_schema(team, project):
    conflict(team, "stock.yml", "items:\n  - a\n  - b\n", "items:\n  - a\n  - c\n")
    refusal = resolve(team, "stock.yml", keep="both")["error"]
    assert "must fit" in refusal and "continue, and only then add" in refusal
    assert resolve(team, "stock.yml", keep="ours")["resolved"] == ["stock.yml"]
    assert "error" not in team.call("dev_sync", {"action": "continue"})
    edit = {"op": "set", "at": "/items/0", "value": "c"}
    assert "error" not in team.call("data_write", {"path": "stock.yml", "edits": [edit]})
    assert "commit" in team.commit("stock.yml")
    assert project.git("show", "HEAD:stock.yml") == "items:\n  - c\n  - b"


def test_a_resolved_public_page_passes_the_gate(team, project):
    conflict(team, PAGE, "# Ours\n", "# Theirs\n")
    project.write(PAGE, "# Project Falcon\n")
    resolve(team, PAGE)
    assert "banned name" in team.call("dev_sync", {"action": "continue"})["error"]
    project.write(PAGE, "# Both\n")
    team.call("dev_files", {"action": "stage", "paths": [PAGE]})
    (review,) = suggested_reviews(team.call("dev_sync", {"action": "continue"})["error"])
    assert "recorded" in team.call("review_record", review, "editor")
    assert "error" not in team.call("dev_sync", {"action": "continue"})
    assert project.git("show", f"HEAD:{PAGE}") == "# Both"


def test_a_worktree_is_gated_and_reviewed_by_its_own_files(team, project):
    there = project.root.parent / "there"
    project.git("worktree", "add", "-qb", "side", str(there))
    where = {"worktree": str(there)}
    (there / PAGE).write_text("TODO: write\n")
    assert "placeholder" in team.call("content_check", where)["error"]
    (there / PAGE).write_text("# Done\n")
    (review,) = suggested_reviews(team.commit("site", **where)["error"])
    assert "recorded" in team.call("review_record", review, "editor")
    assert "commit" in team.commit("site", **where)
    assert project.git("show", f"side:{PAGE}") == "# Done"


def test_the_trail_shows_what_was_planned_and_found(team, project):
    project.write(PAGE, "# B\n")
    team.call("review_record", {"kind": "plan", "paths": ["site"], "text": "Retitle\nit."})
    team.review("site", verdict="changes")
    plan, review = project.tierkeep("trail").stdout.splitlines()
    assert plan.endswith("site: Retitle it.")
    assert review.endswith(f"editor  asks for changes to {PAGE}: Read it all.")


def test_a_revert_does_not_bring_back_what_may_not_be_published(team, project):
    for text in ("# Project Falcon\n", "# B\n", "# C\n"):
        project.write(PAGE, text)
        project.commit()
    (review,) = suggested_reviews(
        team.call("dev_sync", {"action": "revert", "ref": "HEAD"})["error"]
    )
    team.call("review_record", review, "editor")
    assert team.call("dev_sync", {"action": "continue"})["class"] == "small"
    assert "banned" in team.call("dev_sync", {"action": "revert", "ref": "HEAD~2"})["error"]
    assert "banned" in team.call("dev_sync", {"action": "continue"})["error"]
    assert "error" not in team.call("dev_sync", {"action": "abort"})
    assert project.read(PAGE) == project.git("show", f"HEAD:{PAGE}") + "\n" == "# B\n"
