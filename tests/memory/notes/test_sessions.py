"""A team's week, in sessions of the real Copilot CLI."""

import json

import pytest

from support.copilot import copilot, create, save, use

pytestmark = pytest.mark.copilot


def learn_on_a_branch(clone, branch, section, text):
    model = copilot(
        clone,
        [
            use("dev_git", {"args": ["switch", "-c", branch]}),
            create(clone / f"src/{branch}.py"),
            save({"summary": f"Worked on {branch}", "add": [{"section": section, "text": text}]}),
            use("dev_commit", {"message": "Work", "paths": [f"src/{branch}.py"]}),
        ],
    )
    assert [note["text"] for note in json.loads(model.results[3])["team_notes"]] == [text]
    assert clone.status() == ""
    clone.git("push", "-qu", "origin", branch)


def test_what_two_clones_learn_on_branches_reaches_a_third_once_each(team):
    rule, fact = "Run the tests with PYTHONPATH=src", "Prices are kept in cents"
    first, second = team.clone("first"), team.clone("second")
    learn_on_a_branch(first, "one", "Active Rules", rule)
    learn_on_a_branch(second, "two", "Project Facts", fact)
    first.git("switch", "-q", "main")
    before_the_merge = copilot(first, []).requests[0].text
    assert (before_the_merge.count(rule), before_the_merge.count(fact)) == (1, 0)

    team.merge("one")
    team.merge("two", squash=True)
    assert team.forge.run("git", "config", "--get-regexp", "^merge").stdout == ""
    first.git("pull", "-q")
    for clone in (team.clone("third"), first):
        given = copilot(clone, []).requests[0].text
        assert (given.count(rule), given.count(fact)) == (1, 1)
        assert "Worked on two" not in given
        assert clone.status() == ""
