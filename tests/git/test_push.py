"""dev_publish: pushes and tags."""

import pytest

pytestmark = pytest.mark.slow


def refs(remote):
    return dict(
        row.split()
        for row in remote.git(
            "for-each-ref", "--format=%(refname:short) %(objectname)"
        ).splitlines()
    )


def test_the_refusal_to_push_main_offers_a_step_that_takes_the_commits_along(agent, remote):
    before, commit = refs(remote), agent.work("a")
    branch = agent.follow(agent.refused("publish", "push"))["branch"]
    agent.dev("publish", "push")
    assert refs(remote) == {**before, branch: commit}
    assert agent.dev("status")["upstream"] == f"origin/{branch}"


@pytest.mark.parametrize(
    "setting",
    [
        ("push.default", "upstream"),
        ("remote.origin.push", "HEAD:main"),
        ("remote.origin.push", "+topic:heads/main"),
        ("remote.origin.push", "refs/heads/top*c:refs/heads/ma*n"),
    ],
)
def test_a_setting_that_aims_a_branch_at_main_is_refused(agent, remote, setting):
    agent.git("switch", "-qc", "topic", "--track", "origin/main")
    agent.git("config", *setting)
    before, commit = refs(remote), agent.work("a")
    agent.follow(agent.refused("publish", "push", force=True))
    assert refs(remote) == {**before, "topic": commit}


@pytest.mark.parametrize(
    "setting",
    [
        ("remote.origin.mirror", "true"),
        ("push.default", "matching"),
        ("push.followTags", "true"),
        ("remote.origin.push", "+refs/heads/*:refs/heads/*"),
    ],
)
def test_no_setting_makes_a_push_send_more_than_the_branch(agent, remote, setting):
    agent.git("config", *setting)
    before, commit = refs(remote), agent.work("a")
    agent.git("tag", "-am", "Private", "private")
    agent.dev("branch", "start", name="topic")
    agent.dev("publish", "push")
    assert refs(remote) == {**before, "topic": commit}


def test_the_policy_says_which_branches_are_protected(agent, remote):
    agent.git_policy(protected_branches=["release/*"])
    assert agent.dev("publish", "push")["pushed"] == "main"
    assert "protected" in agent.refused("publish", "push", name="Release/1/x")


def test_arguments_cannot_name_another_destination(agent, remote):
    agent.dev("branch", "start", name="topic")
    agent.work("a")
    before = refs(remote)
    for name in ("main", "refs/heads/main", "heads/main", "x:main", "+main", "HEAD", "--mirror"):
        agent.refused("publish", "push", name=name)
    for address in (str(remote.root), "--receive-pack=touch x", "."):
        assert "one of: origin" in agent.refused("publish", "push", remote=address)
    assert refs(remote) == before


def test_force_overwrites_ones_own_commits_and_never_a_teammates(agent, mate, remote):
    agent.dev("branch", "start", name="topic")
    agent.work("a")
    agent.dev("publish", "push")
    mate.share("theirs.txt")
    rebased = agent.dev("sync", "rebase", ref="origin/main")["commit"]
    assert "`force`" in agent.refused("publish", "push")
    agent.dev("publish", "push", force=True)
    assert refs(remote)["topic"] == rebased

    mate.git("fetch")
    mate.git("switch", "-q", "topic")
    mate.share("more.txt")
    agent.work("b")
    agent.git("fetch")
    agent.follow(agent.refused("publish", "push", force=True))
    agent.dev("publish", "push")
    assert remote.git("show", "topic:more.txt") == "theirs"


def test_a_detached_head_is_offered_a_branch(agent, remote):
    agent.git("switch", "-q", "--detach")
    before, commit = refs(remote), agent.work("a")
    refusal = agent.refused("publish", "push")
    assert refs(remote) == before
    branch = agent.follow(refusal)["branch"]
    assert agent.dev("publish", "push")["pushed"] == branch
    assert refs(remote) == {**before, branch: commit}


def test_a_tag_is_annotated_pushed_and_never_moved(agent, remote):
    agent.git_policy(ask_before_tags=False)
    agent.git("push", "-q")
    agent.dev("publish", "tag", name="v1", message="--force\n\n# Notes")
    assert remote.git("tag", "-l", "--format=%(contents)", "v1") == "--force\n\n# Notes"
    agent.work("a")
    assert "another commit" in agent.refused("publish", "tag", name="v1")
    assert "names a branch" in agent.refused("publish", "tag", name="main")
    agent.hook("pre-push", "exit 1")
    agent.refused("publish", "tag", name="v2")
    assert agent.git("tag") == "v1"


def test_ssh_has_no_terminal_to_ask_on(agent, remote):
    agent.dev("branch", "start", name="topic")
    agent.hook("ssh", "read answer </dev/tty || echo No terminal >&2; exit 1")
    agent.git("config", "core.sshCommand", ".git/hooks/ssh")
    agent.git("remote", "set-url", "origin", "ssh://localhost/repo")
    assert "No terminal" in agent.refused("publish", "push")
