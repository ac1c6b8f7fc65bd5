"""dev_branch: branches and worktrees."""

import shutil

import pytest

from support.project import MEMORY

pytestmark = pytest.mark.slow


def test_a_branch_starts_from_the_remotes_newest_and_does_not_track_it(agent, mate):
    mate.share("theirs.txt")
    agent.write("README.md", "edited\n")
    assert agent.dev("branch", "start", name="fix/é", from_="origin/main")["branch"] == "fix/é"
    assert (agent / "theirs.txt").exists() and agent.read("README.md") == "edited\n"
    assert agent.dev("status")["upstream"] is None


def test_being_offline_does_not_stop_a_branch(agent, remote):
    shutil.rmtree(remote.root)
    assert "last fetched" in agent.dev("branch", "start", name="a", from_="origin/main")["notes"][0]


def test_switch_finds_a_teammates_branch(agent, mate):
    mate.git("switch", "-qc", "topic")
    mate.share("theirs.txt")
    agent.dev("branch", "switch", name="topic")
    assert agent.dev("status")["upstream"] == "origin/topic"
    assert agent.follow(agent.refused("branch", "switch", name="new"))["branch"] == "new"


def test_a_switch_does_not_overwrite_an_ignored_file(agent):
    agent.git("switch", "-qc", "topic")
    agent.write(".env", "A=committed")
    agent.git("add", "-f", ".env")
    agent.commit()
    agent.git("switch", "-q", "main")
    agent.write(".env", "A=mine")
    assert ".env" in agent.refused("branch", "switch", name="topic")


@pytest.mark.parametrize("name", ["--force", "-", "@{-1}", "a:b", "+a", "refs/heads/x", "HEAD"])
def test_a_name_is_never_an_option_or_a_refspec(agent, name):
    for action in ("start", "switch", "delete", "worktree"):
        assert "cannot name a branch" in agent.refused("branch", action, name=name)


def test_a_deleted_branch_can_be_got_back(agent):
    agent.dev("branch", "start", name="topic")
    commit = agent.work("a")
    assert "Switch to another" in agent.refused("branch", "delete", name="topic")
    assert "protected" in agent.refused("branch", "delete", name="main")
    agent.dev("branch", "switch", name="main")
    undo = agent.dev("branch", "delete", name="topic")["undo"]
    assert agent.follow(undo) == {"commit": commit, "branch": "topic"}


def test_commits_on_a_detached_head_are_not_lost(agent):
    agent.git("switch", "-q", "--detach")
    commit = agent.work("a")
    assert agent.dev("status")["branch"] is None
    assert commit[:12] in agent.dev("branch", "switch", name="main")["notes"][0]


def test_an_agent_works_in_a_worktree_and_removes_it_with_no_memory_lost(agent, remote):
    path = agent.dev("branch", "worktree", name="fix/a")["worktree"]
    assert path == f"{agent.root}-fix-a"
    there = type(agent)(path)
    there.write("a", "x")
    assert agent.dev("status", worktree="fix/a")["untracked"] == ["a"]
    agent.dev("commit", message="Work", paths=[f"{path}/a"], worktree=path)
    agent.dev("publish", "push", worktree=path)
    assert remote.git("show", "fix/a:a") == "x" and not (agent / "a").exists()
    assert there.dev("status")["worktrees"] == [{"path": str(agent.root), "branch": "main"}]
    assert "so it stays" in there.refused("branch", "remove-worktree", path=path)

    there.remember("Learned there")
    there.write("data/agents/other/working.md", "- Untracked\n")
    agent.remember("Learned here")
    there.write("loose", "x")
    agent.follow(agent.refused("branch", "remove-worktree", name="fix/a"))
    agent.dev("branch", "remove-worktree", name="fix/a")

    assert not there.root.exists() and (agent / "data/agents/other/working.md").exists()
    assert "Learned there" in agent.working() and "Learned here" in agent.working()


def test_a_worktree_inside_the_repository_is_not_among_its_files(agent):
    path = agent.dev("branch", "worktree", name="a", path="trees/[a] b")["worktree"]
    assert agent.dev("status")["clean"]
    shutil.rmtree(path)
    assert "is gone" in agent.refused("status", worktree="a")
    agent.dev("branch", "remove-worktree", name="a")


@pytest.mark.parametrize(
    "path",
    [
        ".git/x",
        ".github/hooks/x",
        ".claude",
        "data/agents/new",
        f"{MEMORY}/x",
        "link/x",
        "../home/.copilot",
    ],
)
def test_a_worktree_cannot_land_in_a_protected_place(agent, path):
    (agent / "link").symlink_to(".github/tierkeep")
    assert "protected place" in agent.refused("branch", "worktree", name="a", path=path)


def test_the_tools_act_in_no_other_repository(agent, mate):
    assert "no worktree of this" in agent.refused("status", worktree=str(mate.root))


def test_leaving_for_a_branch_without_the_pack_is_said_and_there_is_a_way_back(bare):
    bare.commit()
    bare.tierkeep("init")
    bare.commit()
    result = bare.tool("dev_branch", {"action": "start", "name": "old", "from": "HEAD~1"})
    assert "has no Tierkeep pack" in result["notes"][-1]
    assert bare.tool("dev_branch", {"action": "switch", "name": "main"})["branch"] == "main"


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("dev_sync", {"action": "merge", "ref": "HEAD", "rebase": False}),
        ("dev_branch", {"action": "start", "name": "b", "from": "", "path": None}),
    ],
)
def test_an_unused_argument_that_asks_for_nothing_is_not_refused(project, tool, arguments):
    assert "error" not in project.tool(tool, arguments)
