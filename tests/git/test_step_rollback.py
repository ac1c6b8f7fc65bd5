"""A step that fails has changed nothing, and has undone nothing that a person did meanwhile.

`agent.refused` compares the refs, the index, the files and any operation in progress.
"""

import pytest

from support.project import MEMORY

pytestmark = pytest.mark.slow

# A hook plays the person. It must not hand git's own variables on to their commands.
AS_A_PERSON = "unset GIT_DIR GIT_INDEX_FILE GIT_WORK_TREE GIT_REFLOG_ACTION; rm $0"


@pytest.fixture
def diverged(agent):
    """`main` and `other` merge without a conflict, and both have changed the memory."""
    agent.git("switch", "-qc", "other")
    agent.remember("Theirs")
    agent.sh("echo 1 > theirs; echo shared > .env; git add -f .env; git rm -q src/app.py")
    agent.commit("Theirs")
    agent.git("switch", "-q", "main")
    agent.remember("Ours")
    agent.work("ours")
    agent.remember("Uncommitted")
    agent.write(".env", "mine\n")
    agent.write("draft", "x")
    return agent


@pytest.mark.parametrize("action", ["merge", "rebase", "cherry-pick"])
@pytest.mark.parametrize(
    "cause",
    [
        "git config commit.gpgSign true; git config gpg.program false",
        "printf '#!/bin/sh\\nexit 1' > $h/prepare-commit-msg; chmod +x $h/prepare-commit-msg",
        "touch .git/index.lock",
    ],
    ids=["signing", "hook", "locked index"],
)
def test_a_sync_that_cannot_commit_changes_nothing(diverged, action, cause):
    diverged.sh(f"h=.git/hooks; {cause}")
    assert "dev_sync" not in diverged.refused("sync", action, ref="other")


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("echo '# more' >> src/app.py", "git mv src/app.py main.py"),
        ("git mv src lib", "echo x > src/new.py"),
        ("echo x > src/new.py", "git mv src lib"),
    ],
    ids=["a file", "their folder", "our folder"],
)
@pytest.mark.parametrize("action", ["merge", "cherry-pick", "rebase"])
def test_a_failed_sync_takes_back_what_git_wrote_after_a_rename(agent, theirs, ours, action):
    agent.sh(f"git switch -qc other; {theirs}; git add -A; git commit -qm o; git switch -q main")
    agent.sh(f"{ours}; git add -A; git commit -qm m; git config merge.directoryRenames true")
    agent.hook("prepare-commit-msg", "exit 1")
    agent.refused("sync", action, ref="other")


@pytest.mark.parametrize(
    "local",
    [
        "rm src/app.py; mkdir src/app.py; echo mine > src/app.py/notes",
        "git update-index --assume-unchanged src/app.py; echo mine > src/app.py",
    ],
    ids=["a folder for a file", "an overlooked edit"],
)
def test_the_reset_with_which_git_gives_up_a_merge_is_taken_back(agent, local):
    agent.sh("git switch -qc other; echo o > README.md; git commit -qam o; git switch -q main")
    agent.work("ours")
    agent.sh(f"echo edited > README.md; {local}")
    agent.refused("sync", "merge", ref="other")


def test_a_rebase_that_meets_an_untracked_file_half_way_changes_nothing(agent):
    agent.sh("git switch -qc other; git commit -q --allow-empty -m o; git switch -q main")
    agent.work("a")
    agent.work("b")
    agent.sh("git rm -q b; git commit -qm remove")
    agent.write("b", "mine")
    agent.follow(agent.refused("sync", "rebase", ref="other"))
    assert agent.dev("sync", "rebase", ref="other")["moved"]


def test_a_continue_that_fails_later_on_leaves_the_resolution_staged(agent):
    agent.sh("git switch -qc other; echo o > README.md; git commit -qam o; git switch -q main")
    agent.work("README.md")
    agent.work("b")
    agent.dev("sync", "rebase", ref="other")
    agent.write("README.md", "resolved\n")
    agent.dev("files", "resolve", paths=["README.md"])
    agent.write("b", "in the way")
    agent.refused("sync", "continue")
    (agent / "b").unlink()
    agent.dev("sync", "continue")
    assert agent.git("log", "--format=%s") == "Work\nWork\no\nStart"
    assert agent.read("README.md") == "resolved\n"


def test_a_revert_that_fails_a_check_changes_nothing(agent):
    agent.git_policy(checks=["test -f a"])
    commit = agent.work("a")
    agent.remember("Uncommitted")
    assert "dev_sync" not in agent.refused("sync", "revert", ref=commit)


def test_a_switch_that_a_filter_stops_half_way_changes_nothing(agent):
    agent.sh("git switch -qc other; git rm -q README.md; echo 1 | tee a z.big; git add -A")
    agent.sh("git commit -qm o; git switch -q main; echo '*.big filter=lfs' > .git/info/attributes")
    agent.sh("git config filter.lfs.smudge false; git config filter.lfs.required true")
    agent.refused("branch", "switch", name="other")
    agent.refused("branch", "start", name="new", from_="other")
    agent.refused("branch", "worktree", name="new", from_="other")


@pytest.mark.parametrize("action", ["start", "worktree"])
def test_a_checkout_stands_although_the_hook_after_it_fails(agent, action):
    agent.hook("post-checkout", "echo No LFS here; exit 2")
    assert "No LFS here" in agent.dev("branch", action, name="new")["notes"][0]


def test_a_stash_that_can_be_applied_only_in_part_changes_nothing(agent):
    agent.write("README.md", "stashed\n")
    agent.write("a", "stashed")
    agent.write("b", "stashed")
    agent.dev("stash", "save")
    agent.write("b", "mine")
    agent.refused("stash", "pop")


@pytest.mark.parametrize(
    "step",
    [
        ("commit", {"message": "M", "paths": ["README.md"]}),
        ("commit", {"message": "M", "paths": ["README.md"], "amend": True}),
        ("sync", {"action": "uncommit"}),
        ("stash", {"action": "save"}),
        ("files", {"action": "restore", "paths": ["README.md"]}),
    ],
    ids=str,
)
def test_a_locked_index_leaves_no_half_of_a_step(agent, step):
    agent.work("a")
    agent.sh("echo edited > README.md; git add README.md; touch .git/index.lock")
    assert "index.lock" in agent.refused(step[0], **step[1])


def test_a_failed_step_leaves_the_index_as_it_was_to_the_last_flag(diverged):
    diverged.sh(f"git add {MEMORY}; git update-index --assume-unchanged src/app.py")
    diverged.hook("pre-merge-commit", "exit 1")
    diverged.refused("sync", "merge", ref="other")


def test_a_worktree_that_git_will_not_remove_keeps_its_files_and_its_memory(agent):
    side = type(agent)(agent.dev("branch", "worktree", name="side")["worktree"])
    side.remember("Learned there")
    side.git("add", MEMORY)
    side.write(".env", "mine")
    agent.git("worktree", "lock", side.root)
    before = side.state()
    assert "locked" in agent.refused("branch", "remove-worktree", name="side")
    assert side.state() == before


def test_a_recorded_resolution_is_a_conflict_to_confirm_and_no_failure(agent):
    agent.sh("git config rerere.enabled true; git config rerere.autoUpdate true")
    agent.sh("git switch -qc other; echo o > README.md; git commit -qam o; git switch -q main")
    agent.work("README.md")
    agent.sh("git merge other || echo both > README.md; git commit -qam m; git reset --hard HEAD~")
    agent.follow(agent.dev("sync", "merge", ref="other")["next"])
    assert agent.read("README.md") == "both\n"


def fail_a_merge_while(agent, script):
    agent.hook("pre-merge-commit", f"{AS_A_PERSON}; {script}; exit 1")
    result = agent.attempt("sync", "merge", ref="other")
    assert "error" in result
    return result


def test_a_persons_edits_meanwhile_stay(diverged):
    head = diverged.git("rev-parse", "HEAD")
    fail_a_merge_while(diverged, "echo edit | tee README.md draft new ours; git add README.md")
    assert [diverged.read(name) for name in ("README.md", "draft", "new", "ours")] == ["edit\n"] * 4
    assert diverged.git("diff", "--cached", "--name-only") == "README.md"
    assert diverged.git("rev-parse", "HEAD") == head and not (diverged / "theirs").exists()


def test_a_persons_edit_of_a_file_that_the_step_wrote_stays_and_is_named(diverged):
    result = fail_a_merge_while(diverged, "echo edit > theirs")
    assert diverged.read("theirs") == "edit\n" and "theirs" in result["notes"][0]


def test_a_persons_edit_of_memory_meanwhile_stays(diverged):
    fail_a_merge_while(diverged, f"echo '- By hand' >> {MEMORY}/working.md")
    assert "By hand" in diverged.working() and "Uncommitted" in diverged.working()


def test_a_persons_work_in_another_worktree_meanwhile_stays(diverged):
    diverged.git("worktree", "add", "-q", "../side", "other")
    fail_a_merge_while(
        diverged,
        "cd ../side; git commit -q --allow-empty -m Mine; git tag v1; git branch more;"
        "echo x > README.md; git stash -q",
    )
    assert diverged.git("log", "-1", "--format=%s", "other") == "Mine"
    assert diverged.git("rev-parse", "v1", "more", "stash")


def test_a_persons_edit_during_the_checks_of_a_revert_stays(agent):
    agent.work("README.md", "second\n")
    agent.git_policy(checks=["echo edit > README.md; git add README.md; false"])
    assert "error" in agent.attempt("sync", "revert", ref="HEAD~")
    assert agent.read("README.md") == "edit\n" and "under_way" not in agent.dev("status")


@pytest.mark.parametrize(
    ("hook", "tool", "arguments"),
    [
        ("pre-rebase", "sync", {"action": "rebase", "ref": "other"}),
        ("pre-commit", "commit", {"message": "M", "paths": ["draft"]}),
        ("pre-commit", "sync", {"action": "revert", "ref": "HEAD"}),
        ("pre-push", "publish", {"action": "tag", "name": "v1"}),
    ],
)
def test_a_persons_commit_on_the_same_branch_meanwhile_stays(
    diverged, remote, hook, tool, arguments
):
    if tool == "publish":
        diverged.git_policy(ask_before_tags=False)
    diverged.hook(hook, f"{AS_A_PERSON}; git commit -q --allow-empty -m Mine; exit 1")
    assert "error" in diverged.attempt(tool, **arguments)
    assert diverged.git("log", "-1", "--format=%s") == "Mine" and diverged.git("tag") == ""


def test_what_a_formatter_fixed_stays_for_the_next_try(agent):
    agent.hook("pre-commit", "grep -q tidy a || { echo tidy > a; exit 1; }")
    agent.write("a", "messy")
    assert agent.attempt("commit", message="M", paths=["a"])["kept"][0]["what"] == "commit a"
    assert agent.dev("commit", message="M", paths=["a"])["files"] == ["a"]
