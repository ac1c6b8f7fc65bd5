"""A review round in the real CLI, with the three git tools that a new repository lists."""

import json

import pytest

from support.copilot import bash, copilot, use

pytestmark = pytest.mark.copilot


def git(line):
    return use("dev_git", {"args": line.split()})


@pytest.fixture
def origin(local):
    local.write("a.txt", "old\n")
    local.commit()
    local.git("clone", "-q", "--bare", ".", "../origin.git")
    local.git("remote", "add", "origin", "../origin.git")
    return local.root.parent / "origin.git"


def test_a_fix_is_folded_in_rebased_over_a_conflict_and_pushed_with_no_refusal(local, origin):
    mate = local.clone("mate")
    mate.write("a.txt", "theirs\n")
    mate.commit("Theirs")
    mate.git("push", "-q", origin, "main")
    steps = [
        git("switch -c fix"),
        bash("echo mine > a.txt"),
        use("dev_commit", {"message": "Fix a", "paths": ["a.txt"]}),
        use("dev_publish", {"action": "push"}),
        bash("echo more > b.txt"),
        git("add b.txt"),
        git("commit --fixup HEAD"),
        bash("git fetch"),
        git("rebase -i --autosquash origin/main"),
        bash("echo both > a.txt"),
        git("add a.txt"),
        git("rebase --continue"),
        git("push --force-with-lease"),
    ]
    model = copilot(local, [*steps, "Done."])
    results = model.results[: len(steps)]
    assert not [text for text in results if '"error"' in text or "Denied" in text]
    assert '"conflicts":["a.txt"]' in results[8] and "dev_git" in model.requests[0].text
    assert local.git("-C", origin, "log", "--format=%s", "main..fix") == "Fix a"
    assert local.git("-C", origin, "show", "fix:a.txt", "fix:b.txt") == "both\nmore"


def test_a_denials_call_works_from_a_subfolder_and_a_tag_is_not_pushed_unasked(local, origin):
    def follow(request):
        text = request.text[request.text.rindex("Call dev_git ") + len("Call dev_git ") :]
        return use("dev_git", json.JSONDecoder().raw_decode(text)[0])(request)

    local.write("lib/b.txt", "b\n")
    local.write("lib/c.txt", "c\n")
    steps = [bash("git add b.txt"), follow, git("add c.txt"), git("tag v1"), git("push origin v1")]
    model = copilot(local, [*steps, "Done."], cwd="lib")
    assert local.git("diff", "--cached", "--name-only").split() == ["lib/b.txt", "lib/c.txt"]
    assert "person" in model.results[4] and local.git("-C", origin, "tag") == ""
