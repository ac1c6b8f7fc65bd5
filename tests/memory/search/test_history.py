"""memory_recall also searches past sessions and commit messages."""

import json
import os
import time

import pytest

from tierkeep.memory.search import other_sources

pytestmark = pytest.mark.slow

TOKEN = "ghp_" + "a1" * 18


def answer(project, text):
    transcript = project.root.parent / "events.jsonl"
    transcript.write_text(
        json.dumps({"type": "assistant.message", "data": {"content": text}}) + "\n"
    )
    project.stop(transcriptPath=str(transcript))


def kept_files(project):
    return list((project / ".git/tierkeep/past-sessions").glob("*"))


def test_prompts_and_the_last_answer_are_kept_redacted_and_outside_the_work_tree(in_each_layout):
    project = in_each_layout
    project.prompt(f"The zeppelin deploys with {TOKEN}")
    answer(project, "The zeppelin is half done")
    project.prompt("And the gondola?")
    answer(project, "The zeppelin has a gondola")
    found = project.worktree("other").recall("zeppelin gondola")
    assert sorted((r["kind"], r["text"]) for r in found) == [
        ("answer", "The zeppelin has a gondola"),
        ("prompt", "And the gondola?"),
        ("prompt", "The zeppelin deploys with [a GitHub token, redacted]"),
    ]
    assert {(r["tier"], r["host"]) for r in found} == {("sessions", "copilot-cli")}
    assert project.status() == "" and all(TOKEN not in p.read_text() for p in kept_files(project))
    project.start()
    assert project.prompt("the zeppelin") == ""


def test_a_session_goes_after_90_days(local):
    local.prompt("The zeppelin")
    for days, count in ((89, 1), (91, 0)):
        then = time.time() - days * 86400
        os.utime(kept_files(local)[0], (then, then))
        assert len(local.recall("zeppelin")) == count
        local.stop()
        assert len(kept_files(local)) == count


@pytest.mark.parametrize("policy", ["version: 1\n", "memory: {sessions: false}\n"])
def test_nothing_is_kept_or_searched_unless_the_policy_says_so(local, policy):
    local.prompt("The zeppelin")
    local.compile_policy(policy)
    local.prompt("The gondola")
    answer(local, "The gondola")
    assert local.recall("zeppelin gondola") == []
    assert "gondola" not in "".join(path.read_text() for path in kept_files(local))


def commit(project, message):
    project.git("commit", "-q", "--allow-empty", "-m", message)
    return project.git("rev-parse", "HEAD")


def test_commit_messages_are_found_and_follow_the_history(local):
    assert local.recall("caching") == []
    sha = commit(local, f'Revert "Cache prices"\n\nStale prices were charged. {TOKEN}')
    (found,) = local.recall("why not cache prices")
    assert sha.startswith(found["id"]) and found["tier"] == "commits"
    assert "Stale prices" in found["text"] and TOKEN not in found["text"]
    local.git("commit", "-q", "--amend", "--allow-empty", "-m", "Paint the zeppelin")
    assert local.recall("prices") == [] and len(local.recall("zeppelin")) == 1


def test_an_old_branch_has_the_default_branchs_messages(local):
    commit(local, "Paint the zeppelin")
    local.git("switch", "-qc", "old", "HEAD~")
    assert len(local.recall("zeppelin", tier="commits")) == 1


def test_only_the_newest_commits_are_indexed(local, monkeypatch):
    monkeypatch.setattr(other_sources, "MAX_COMMITS", 2)
    for name in ("first", "second", "third"):
        commit(local, f"Zeppelin {name}")
        found = {result["text"] for result in local.recall("zeppelin")}
    assert found == {"Zeppelin second", "Zeppelin third"}


def test_an_entry_ranks_above_a_commit_that_says_the_same(local):
    commit(local, "Paint the zeppelin")
    local.remember("Paint the zeppelin")
    assert [r["tier"] for r in local.recall("paint zeppelin")][:1] == ["working"]


def test_a_repository_without_commits_is_searched(bare):
    assert bare.tierkeep("init").returncode == 0
    bare.remember("Paint the zeppelin")
    result = bare.tool("memory_recall", {"query": "zeppelin"})
    assert result["results"] and "skipped" not in result
