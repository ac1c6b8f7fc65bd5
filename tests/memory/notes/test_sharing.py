"""From a save to a note in a pull request."""

import json

import pytest

from support.requirements import require_program
from support.team import NOTES, commit_work, merged_note, open_pull_request

pytestmark = pytest.mark.slow

RULE = "Run the tests with PYTHONPATH=src, never plain pytest"


def queued(project):
    return json.loads(project.tierkeep("share", "--dry-run", "--json").stdout)["waiting"]


def committed_notes(project):
    return project.git("ls-files", NOTES).split()


@pytest.fixture
def branch(local):
    local.git("switch", "-qc", "topic")
    return local


@pytest.mark.parametrize(
    ("section", "more", "is_shared"),
    [
        ("Project Facts", {}, True),
        ("History & Learnings", {}, True),
        ("Recurring Patterns", {}, True),
        ("Decisions Made", {}, True),
        ("Active Rules", {}, True),
        ("Active Rules", {"expires": "3d"}, False),
        ("Active Rules", {"share": False}, False),
        ("Current State", {}, False),
        ("Current State", {"share": True}, False),
        ("Pending / Deferred", {}, False),
        ("Ideas & Improvements", {}, False),
    ],
)
def test_only_durable_entries_are_queued(local, section, more, is_shared):
    local.tool(
        "memory_save", {"summary": "Work", "add": [{"section": section, "text": RULE, **more}]}
    )
    assert [note["text"] for note in queued(local)] == ([RULE] if is_shared else [])


def test_a_lesson_is_queued_when_promoted_and_a_milestone_is_not(local):
    local.tool("memory_promote", {"kind": "lesson", "text": "Migrate before seeding"})
    local.tool("memory_promote", {"kind": "lesson", "text": "Mine alone", "share": False})
    local.tool("memory_promote", {"kind": "milestone", "text": "Shipped 1.0"})
    assert [note["text"] for note in queued(local)] == ["Migrate before seeding"]


def test_the_policy_switches_sharing_off(local):
    local.compile_policy("memory: {share: false}\n")
    local.remember(RULE, "Active Rules")
    assert "team_notes" not in commit_work(local)
    assert queued(local) == []


def test_a_commit_takes_the_note_once_and_lists_it(branch):
    entry = branch.remember(RULE, "Active Rules")
    path = f"{NOTES}/run-the-tests-with-pythonpath-src-never-plain-{entry}.md"
    assert branch.tool("dev_status")["notes_for_next_commit"] == [path]
    result = commit_work(branch)
    assert result["team_notes"] == [{"id": entry, "action": "add", "path": path, "text": RULE}]
    assert path in result["files"]
    assert branch.read(path).startswith(
        f"# Active Rules\n\n<!-- prettier-ignore -->\n- {RULE} <!--"
    )
    assert "team_notes" not in commit_work(branch)
    assert branch.status() == ""


@pytest.mark.external
def test_a_note_passes_prettier_unchanged(branch):
    branch.remember("Keep __init__.py empty, and *.pyc out", "Active Rules")
    branch.remember("Run:\n\n```sh\nmake  all\n```", "Decisions Made")
    commit_work(branch)
    assert branch.run(require_program("prettier"), "--check", NOTES).returncode == 0


@pytest.mark.parametrize(
    ("text", "slug"),
    [
        ("Don't use ../paths: café", "dont-use-paths-cafe"),
        ("先跑测试再提交", "先跑测试再提交"),
        ("→ ★", "note"),
    ],
)
def test_a_notes_name_is_safe_and_readable(local, text, slug):
    entry = local.remember(text, "Active Rules")
    assert queued(local)[0]["path"] == f"{NOTES}/{slug}-{entry}.md"


def test_a_note_waits_for_its_own_branch_until_that_is_gone(branch):
    branch.remember(RULE, "Active Rules")
    branch.git("switch", "-qc", "other", "main")
    assert "team_notes" not in commit_work(branch)
    assert queued(branch)[0]["waits"] == "it was saved on the branch topic"
    branch.git("branch", "-qD", "topic")
    assert len(commit_work(branch)["team_notes"]) == 1


def test_what_was_saved_on_the_default_branch_goes_with_the_next_pull_request(local):
    local.remember(RULE, "Active Rules")
    local.git("switch", "-qc", "topic")
    assert len(commit_work(local)["team_notes"]) == 1


@pytest.mark.parametrize("squash", [False, True])
def test_a_save_after_the_last_push_goes_with_the_next_pull_request(team, squash):
    clone = team.clone("clone")
    clone.git("switch", "-qc", "topic")
    open_pull_request(clone)
    clone.remember(RULE, "Active Rules")
    team.merge("topic", squash=squash)
    clone.git("fetch", "-q", *(["--prune"] if squash else []))
    if not squash:  # Some teams keep merged branches on the remote.
        clone.git("push", "-q")
    clone.git("switch", "-qc", "next", "origin/main")
    assert len(commit_work(clone)["team_notes"]) == 1


def test_a_commit_that_fails_leaves_the_note_queued_and_the_tree_as_it_was(branch):
    branch.remember(RULE, "Active Rules")
    branch.write(".git/hooks/pre-commit", "#!/bin/sh\nexit 1\n")
    (branch / ".git/hooks/pre-commit").chmod(0o755)
    branch.write("a.py", "pass\n")
    result = branch.tool("dev_commit", {"message": "Work", "paths": ["a.py"]})
    assert set(result) <= {"error", "caller"}
    assert branch.status() == "?? a.py"
    assert len(queued(branch)) == 1


def test_a_commit_without_memory_and_a_cherry_pick_take_no_note(branch):
    fix = commit_work(branch)["commit"]
    branch.git("switch", "-q", "main")
    branch.remember(RULE, "Active Rules")
    branch.git("switch", "-qc", "release")
    assert "error" not in branch.tool("dev_sync", {"action": "cherry-pick", "ref": fix})
    commit_work(branch, include_memory=False)
    assert committed_notes(branch) == []


def test_a_repeat_of_a_queued_or_merged_note_is_not_queued(team):
    first, second = team.clone("first"), team.clone("second")
    merged_note(team, first, "Use tabs, not spaces")
    second.git("pull", "-q")
    second.remember("use tabs not spaces.", "Active Rules")
    second.remember("Use spaces, not tabs", "Decisions Made")
    second.remember("Use spaces, not tabs!", "History & Learnings")
    assert [note["text"] for note in queued(second)] == ["Use spaces, not tabs"]


def test_changes_before_the_commit_leave_only_the_last_version(branch):
    kept, dropped = (branch.remember(text, "Active Rules") for text in ("Draft", "Wrong"))
    branch.tool("memory_save", {"replace": [{"id": kept, "text": "Final"}], "remove": [dropped]})
    commit_work(branch)
    assert committed_notes(branch) == [f"{NOTES}/final-{kept}.md"]


def test_a_change_follows_the_note_to_its_pull_request(branch):
    entry = branch.remember("Draft", "Active Rules")
    commit_work(branch)
    branch.git("switch", "-qc", "other", "main")
    branch.tool("memory_save", {"replace": [{"id": entry, "text": "Final"}]})
    assert "team_notes" not in commit_work(branch)
    branch.git("switch", "-q", "topic")
    (change,) = commit_work(branch)["team_notes"]
    assert change["action"] == "change"
    assert "- Final <!--" in branch.read(f"{NOTES}/draft-{entry}.md")


def unshare(project, entry):
    assert "error" not in project.tool("memory_save", {"unshare": [entry]})


def restore_from_main(project, entry):
    arguments = {"action": "restore", "paths": committed_notes(project), "from": "main"}
    assert "error" not in project.tool("dev_files", arguments)


def drop(project, entry):
    assert project.tierkeep("share", "--drop", entry).returncode == 0


def delete_by_hand(project, entry):
    project.git("rm", "-qr", NOTES)


@pytest.mark.parametrize("take_out", [unshare, restore_from_main, drop, delete_by_hand])
@pytest.mark.parametrize("section", ["Active Rules", "Project Facts"])
def test_a_note_is_taken_out_of_a_pull_request_and_the_entry_stays(branch, take_out, section):
    entry = branch.remember(RULE, section)
    commit_work(branch)
    take_out(branch, entry)
    commit_work(branch)
    commit_work(branch)
    assert committed_notes(branch) == []
    branch.git("switch", "-q", "main")
    branch.git("merge", "-q", "topic")
    assert branch.known().count(RULE) == 1
    assert queued(branch) == []


def test_share_writes_the_queue_for_a_commit_by_hand_and_status_says_when_it_waits(branch):
    first, second = (branch.remember(text, "Decisions Made") for text in ("First", "Second"))
    assert "2 not shared yet" in branch.tierkeep("status").stdout
    assert first in branch.tierkeep("share", "--dry-run").stdout
    assert branch.status() == ""
    branch.tierkeep("share", second)
    assert branch.status() == f"?? {NOTES}/second-{second}.md"
    assert "git add data/agents" in branch.tierkeep("share").stdout
    assert len(branch.status().split("\n")) == 2
    assert "not shared" not in branch.tierkeep("status").stdout


def test_share_by_id_writes_a_private_or_discarded_entry_again(branch):
    entry = branch.remember(RULE, "Active Rules", share=False)
    for _ in range(2):
        assert branch.tierkeep("share", entry).returncode == 0
        assert branch.status().endswith(f"{entry}.md")
        branch.git("clean", "-fdq")


def test_a_note_whose_branch_was_deleted_is_listed_and_can_be_saved_again(branch):
    entry = branch.remember(RULE, "Active Rules")
    commit_work(branch)
    branch.git("switch", "-q", "main")
    branch.git("branch", "-qD", "topic")
    assert (
        f"{entry}  {RULE} (it was written to topic, which is gone)"
        in branch.tierkeep("share").stdout
    )
    branch.remember(RULE, "Active Rules")
    assert [note["id"] for note in queued(branch)] == [entry]


def test_dropping_a_note_that_never_reached_a_commit_leaves_nothing_waiting(branch):
    entry = branch.remember(RULE, "Active Rules")
    branch.tierkeep("share")
    branch.git("clean", "-fdq")
    assert entry in branch.tierkeep("share").stdout
    drop(branch, entry)
    assert branch.tierkeep("share").stdout == "No note is waiting.\n"


def test_share_refuses_what_it_cannot_share_and_says_why(local, project):
    state = local.remember("Half done")
    assert "is not shared" in local.tierkeep("share", state).stderr
    assert "There is no note or entry 'nothing'" in local.tierkeep("share", "nothing").stderr
    assert "init --local-memory" in project.tierkeep("share").stderr


def test_the_cloud_agents_commit_tool_takes_the_queue(branch):
    entry = branch.remember(RULE, "Active Rules")
    answer = branch.before("report_progress", {"commitMessage": "Work", "prDescription": ""})
    assert entry in answer["additionalContext"]
    assert f"{entry}.md" in branch.status()
