"""Per-clone memory outlasts whatever git does with a branch that still tracks it."""

import shutil

import pytest

from support.project import MEMORY, Project

pytestmark = pytest.mark.slow

WORKING, LOG = f"{MEMORY}/working.md", f"{MEMORY}/events.log"


@pytest.fixture(scope="module")
def prepared(template, tmp_path_factory):
    """`old` changed the memory while git tracked it. `main` has since made it per clone."""
    root = tmp_path_factory.mktemp("team") / "repo"
    shutil.copytree(template.root, root, symlinks=True)
    project = Project(root)
    finished = project.remember("Finished long ago")
    project.git("rm", "-q", "--ignore-unmatch", LOG)  # so that `old` adds it without a conflict
    project.commit()
    project.git("switch", "-qc", "old")
    project.remember("From the old branch")
    project.tool("memory_log", {"verb": "note", "text": "old event"})
    project.write("feature.txt", "x")
    project.commit("Old")
    project.git("switch", "-q", "main")
    assert project.tierkeep("init", "--team").returncode == 0
    project.commit("Team")
    project.tool("memory_save", {"remove": [finished]})
    project.remember("My task")
    project.tool("memory_log", {"verb": "note", "text": "my event"})
    project.commit("Runs")
    project.git("rm", "-rq", f"{MEMORY}/runs")
    project.commit("No other copy")
    return project


@pytest.fixture
def team(prepared, tmp_path):
    shutil.copytree(prepared.root, tmp_path / "my repo", symlinks=True)
    return Project(tmp_path / "my repo")


def shell(project, script):
    return project.run("sh", "-c", script, env={"GIT_EDITOR": "true"})


def dev(project, tool, **arguments):
    result = project.tool(f"dev_{tool}", arguments)
    assert "error" not in result, result
    return result


def assert_survived(project):
    assert "My task" in project.fire("sessionStart")["additionalContext"]
    assert project.read(WORKING).count("My task") == 1
    assert project.read(LOG).count("my event") == 1


BEGINNINGS = [
    "git merge old",
    "git pull --no-rebase . old",
    "git cherry-pick old",
    "git rebase old",
]
ENDINGS = {
    "deleted": f"git rm -qf {WORKING}; git rm -qf {LOG}; git OPERATION --continue",
    "untracked": f"git rm -q --cached {WORKING} {LOG}; git OPERATION --continue",
    "tracked": f"git add -f {WORKING}; git OPERATION --continue",
    "aborted": "git OPERATION --abort",
}


@pytest.mark.parametrize("session_meanwhile", [False, True])
@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("beginning", BEGINNINGS)
def test_it_survives_a_persons_git(team, beginning, ending, session_meanwhile):
    assert shell(team, beginning).returncode == 1 and "My task" not in team.read(WORKING)
    if session_meanwhile:
        team.fire("sessionStart")
    operation = beginning.split()[1].replace("pull", "merge")
    done = shell(team, ENDINGS[ending].replace("OPERATION", operation))
    assert done.returncode == 0, done.stderr
    assert_survived(team)


def test_it_survives_a_merge_that_a_person_resolved_by_editing(team):
    shell(team, f"git merge old; echo '- By hand' >> {WORKING}; git add -A; git commit --no-edit")
    assert_survived(team)
    assert "By hand" in team.read(WORKING)


def test_a_merge_revives_no_entry_that_this_clone_had_removed(team):
    shell(team, "git merge old")
    team.fire("sessionStart")
    assert "From the old branch" in team.read(WORKING)
    assert "Finished long ago" not in team.read(WORKING)


def test_an_entry_can_be_removed_while_git_tracks_the_file_again(team):
    shell(team, "git merge old; git add -A; git commit --no-edit")
    team.tool("memory_save", {"remove": [team.remember("Short-lived")]})
    team.fire("sessionStart")
    assert "Short-lived" not in team.read(WORKING)


@pytest.mark.parametrize("edited", ["", "## Current State\n\n- Rewritten\n"])
def test_a_persons_own_edit_is_not_taken_for_gits(team, edited):
    team.run("git", "hash-object", "-w", "--stdin")  # most repositories have an empty blob
    team.write(WORKING, edited)
    team.fire("sessionStart")
    assert team.read(WORKING) == edited


def test_it_survives_saving_on_the_old_branch_and_coming_back_with_a_tool(team):
    team.git("switch", "-q", "old")
    team.remember("Saved over there")
    dev(team, "branch", action="switch", name="main")
    assert_survived(team)
    assert "Saved over there" in team.read(WORKING)


def test_it_survives_a_tools_switch_there_and_back(team):
    dev(team, "branch", action="switch", name="old")
    dev(team, "commit", message="Memory", paths=[])
    dev(team, "branch", action="switch", name="main")
    assert_survived(team)


@pytest.mark.parametrize(
    ("branch", "action", "ref"),
    [
        ("main", "merge", "old"),
        ("main", "pull", "old"),
        ("main", "cherry-pick", "old"),
        ("main", "rebase", "old"),
        ("old", "merge", "main"),
        ("old", "rebase", "main"),
    ],
)
def test_a_tool_keeps_it_and_does_not_track_it_again(team, branch, action, ref):
    team.git("remote", "add", "origin", ".")
    team.git("switch", "-q", branch)
    assert dev(team, "sync", action=action, ref=ref)["moved"]
    assert team.git("ls-tree", "HEAD", WORKING, LOG) == team.git("ls-files", WORKING, LOG) == ""
    assert (team / "feature.txt").exists()
    assert_survived(team)
    assert "Finished long ago" not in team.read(WORKING)


def test_a_tool_does_not_track_a_file_that_merges_without_a_conflict(team):
    team.git("worktree", "add", "-q", "-b", "logged", "../logged", "old~")
    other = Project(team.root.parent / "logged")
    other.tool("memory_log", {"verb": "note", "text": "their event"})
    other.commit()
    dev(team, "sync", action="merge", ref="logged")
    assert team.git("ls-tree", "HEAD", LOG) == "" and team.git("rev-parse", "HEAD^2")
    assert "their event" in team.read(LOG)
    assert_survived(team)


def test_continuing_a_persons_merge_does_not_track_it_again(team):
    shell(team, "git merge old")
    dev(team, "sync", action="continue")
    assert team.git("ls-tree", "HEAD", WORKING, LOG) == ""
    assert_survived(team)


def test_after_a_fast_forward_that_tracks_it_the_next_commit_takes_it_out(team):
    team.git("worktree", "add", "-q", "-b", "careless", "../careless")
    other = Project(team.root.parent / "careless")
    shell(other, "git merge old; git add -A; git commit --no-edit")
    result = dev(team, "sync", action="merge", ref="careless")
    assert result["commit"] == other.git("rev-parse", "HEAD") and WORKING in result["notes"][0]
    dev(team, "commit", message="Next", paths=[])
    assert team.git("ls-tree", "HEAD", WORKING, LOG) == ""
    assert_survived(team)


def test_committing_the_change_to_per_clone_memory_with_a_tool_untracks_it(project):
    project.remember("My task")
    project.tierkeep("init", "--team")
    dev(project, "commit", message="Team", paths=["."])
    assert project.git("ls-tree", "HEAD", WORKING) == "" and "My task" in project.read(WORKING)
