"""dev_sync, and resolving its conflicts."""

import pytest

pytestmark = pytest.mark.slow

POLICY = ".github/tierkeep/policy.yml"
WORKFLOW = ".github/workflows/ci.yml"
TOKEN = "ghp_" + "a1B2" * 9


def conflict(agent, mate, action="merge", name="README.md"):
    mate.share(name, "theirs\n")
    agent.write(name, "ours\n")
    agent.commit("#1 Ours")
    result = agent.dev("sync", action, ref="origin/main")
    assert (result["stopped"], result["conflicts"]) == (action, [name])
    return result


def test_a_pull_fast_forwards_round_uncommitted_work(agent, mate):
    mate.share("theirs.txt")
    agent.write("README.md", "edited\n")
    agent.git("config", "pull.rebase", "true")
    agent.git("fetch")
    assert agent.dev("status")["behind"] == 1
    assert agent.dev("sync", "pull")["files"] == ["theirs.txt"]
    assert agent.read("README.md") == "edited\n" and not agent.dev("sync", "pull")["moved"]


def test_a_branch_with_no_upstream_pulls_what_is_named(agent, mate):
    mate.share("theirs.txt")
    agent.dev("branch", "start", name="topic")
    assert "Give `ref`" in agent.attempt("sync", "pull")["error"]
    assert agent.dev("sync", "pull", ref="main")["moved"]


def test_a_rebase_over_uncommitted_work_offers_the_stash(agent, mate):
    mate.share("theirs.txt")
    agent.work("ours.txt")
    agent.write("README.md", "edited\n")
    agent.git("fetch")
    agent.follow(agent.refused("sync", "rebase", ref="origin/main"))
    agent.dev("sync", "rebase", ref="origin/main")
    assert agent.git("log", "--format=%s") == "Work\nTheirs\nStart"


@pytest.mark.parametrize("action", ["merge", "rebase", "cherry-pick"])
def test_a_conflict_is_edited_resolved_and_continued_with_no_editor(agent, mate, action):
    agent.git("config", "core.editor", "false")
    result = conflict(agent, mate, action)
    assert agent.dev("status")["under_way"] == action
    assert "still conflicts" in agent.refused("sync", "continue")
    assert "conflict markers" in agent.refused("files", "resolve", paths=["README.md"])
    assert "under way" in agent.refused("branch", "switch", name="main")
    agent.write("README.md", "mended\n")
    assert agent.follow(agent.follow(result["next"])["next"])["branch"] == "main"
    assert agent.git("show", "HEAD:README.md") == "mended" and agent.dev("status")["clean"]
    message = agent.git("log", "-1", "--format=%B")
    assert "Conflicts" not in message and message.startswith("#1 Ours") == (action == "rebase")


@pytest.mark.parametrize(
    ("keep", "wanted"), [("ours", "ours\n"), ("theirs", "theirs\n"), ("both", "ours\ntheirs\n")]
)
def test_a_conflict_in_a_protected_file_is_resolved_by_keeping_a_side(agent, mate, keep, wanted):
    conflict(agent, mate, name=WORKFLOW)
    assert "no conflicts" in agent.refused("files", "resolve", paths=[POLICY], keep=keep)
    agent.dev("files", "resolve", paths=["."], keep=keep)
    assert "is protected" in agent.refused("files", "restore", paths=[WORKFLOW], from_="HEAD~")
    agent.dev("sync", "continue")
    assert agent.read(WORKFLOW) == wanted


def test_keeping_the_side_that_deleted_a_file_deletes_it(agent, mate):
    (mate / "README.md").unlink()
    mate.share()
    agent.work("README.md")
    agent.dev("sync", "pull")
    assert "not text on both" in agent.refused("files", "resolve", paths=["."], keep="both")
    agent.dev("files", "resolve", paths=["README.md"], keep="theirs")
    agent.dev("sync", "continue")
    assert not (agent / "README.md").exists() and agent.dev("status")["clean"]


def test_a_rebase_drops_a_commit_of_which_nothing_is_kept(agent, mate):
    conflict(agent, mate, "rebase")
    agent.dev("files", "resolve", paths=["README.md"], keep="ours")
    assert agent.dev("sync", "continue")["commit"] == mate.git("rev-parse", "HEAD")


@pytest.mark.parametrize("action", ["merge", "rebase"])
def test_continue_scans_what_the_agent_wrote_and_not_what_came_in(agent, mate, action):
    mate.write("fixture.txt", f"{TOKEN}\n<<<<<<< sample\n")
    conflict(agent, mate, action)
    agent.dev("files", "resolve", paths=["README.md"], keep="both")
    for text, said in ((TOKEN, "a GitHub token"), (">>>>>>> theirs", "a conflict marker")):
        agent.write("README.md", f"ours\n{text}\n")
        agent.dev("files", "stage", paths=["README.md"])
        error = agent.refused("sync", "continue")
        assert "line 2 of README.md" in error and said in error and TOKEN not in error
    agent.write("README.md", "mended\n")
    agent.dev("files", "stage", paths=["README.md"])
    agent.dev("sync", "continue")


@pytest.mark.parametrize("action", ["merge", "rebase"])
def test_abort_keeps_a_persons_edit_and_what_it_discards(agent, mate, action):
    mate.write("theirs.txt", "x")
    conflict(agent, mate, action)
    edited = agent.read(POLICY) + "# A person's edit\n"
    agent.write(POLICY, edited)
    agent.write("README.md", "half mended\n")
    agent.write("theirs.txt", "adapted")
    assert "is protected" in agent.refused("files", "stage", paths=[POLICY])
    result = agent.dev("sync", "abort")
    assert (agent.read("README.md"), agent.read(POLICY)) == ("ours\n", edited)
    agent.dev("files", "restore", paths=["README.md"], from_=result["discarded"])
    assert agent.read("README.md") == "half mended\n"


def test_a_revert_that_conflicts_is_continued(agent):
    first = agent.work("README.md", "one\n")
    agent.work("README.md", "two\n")
    assert agent.dev("sync", "revert", ref=first)["stopped"] == "revert"
    agent.dev("files", "resolve", paths=["README.md"], keep="theirs")
    agent.dev("sync", "continue")
    assert agent.git("log", "-1", "--format=%s") == 'Revert "Work"'
    assert agent.read("README.md") == "Read me.\n"


def test_a_revert_cannot_undo_a_change_to_a_protected_file(agent):
    agent.write("a", "x")
    agent.git_policy(checks=["true"])
    error = agent.refused("sync", "revert", ref="HEAD")
    assert POLICY in error and agent.follow(error)["restored"] == ["a"]


def test_picking_what_is_already_here_makes_no_commit(agent):
    commit = agent.work("a")
    assert not agent.dev("sync", "cherry-pick", ref=commit)["moved"]
    assert "under_way" not in agent.dev("status")


@pytest.mark.parametrize("ref", ["--exec=touch x", "-", "HEAD~..HEAD", "^HEAD", "main:main", "a b"])
def test_a_ref_is_one_commit_and_never_an_option(agent, ref):
    agent.work("a")
    for action in ("merge", "rebase", "cherry-pick", "revert"):
        assert "names no commit" in agent.refused("sync", action, ref=ref)


def test_an_argument_that_is_missing_or_would_be_ignored_is_refused(agent):
    assert "merge needs `ref`" in agent.refused("sync", "merge")
    assert "no use for `ref`" in agent.refused("sync", "uncommit", ref="HEAD~3")
    assert "is under way" in agent.refused("sync", "abort")
