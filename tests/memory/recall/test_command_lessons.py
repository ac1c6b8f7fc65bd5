import os

import pytest

from tierkeep.rules.command_conditions import is_avoided
from tierkeep.shell import Context, effects


@pytest.mark.parametrize(
    ("avoid", "instead", "command", "is_held"),
    [
        ("pytest", "PYTHONPATH=src pytest", "timeout 9 pytest -x", True),
        ("pytest", "PYTHONPATH=src pytest", "export PYTHONPATH='src'; pytest -x", False),
        ("pytest", "PYTHONPATH=src pytest", "PYTHONPATH=lib pytest", True),
        ("pytest", "PYTHONPATH=src pytest", "echo pytest", False),
        ("npm install", "pnpm install", "pnpm install", False),
        ("npm install --force", "npm install", "npm install --force left-pad", True),
        ("npm install --force", "npm install", "npm install", False),
        ('psql -c "drop table"', "", "psql -c 'drop table'", True),
        ("rm -rf build*", "", "rm -fr build/out", True),
    ],
)
def test_a_command_is_avoided_unless_it_has_what_instead_adds(avoid, instead, command, is_held):
    found = effects(command, Context("/repo", os.environ))
    assert is_avoided(avoid, instead, command, found) == is_held


@pytest.mark.parametrize(
    ("lesson", "cause"),
    [
        ({"instead": "pnpm"}, "needs `avoid`"),
        ({"avoid": "make", "instead": "make"}, "the same command"),
        ({"avoid": "cd web && make"}, "more than one command"),
        ({"avoid": "CI=1"}, "names no program"),
        ({"avoid": "*"}, "names no program"),
        ({"avoid": "echo 'open"}, "no closing quotation"),
    ],
)
def test_a_command_that_cannot_be_matched_is_refused(agent, lesson, cause):
    assert cause in agent.refused(add=[{"text": "A lesson", **lesson}])


def test_commands_come_back_as_they_were_saved(agent):
    lesson = {"avoid": "make -- 100%", "instead": "X='a, b' make <!-- --> `c`"}
    agent.save(add=[{"text": "Odd characters", **lesson}])
    (found,) = agent.call("memory_recall", query="odd characters", tier="long-term")["results"]
    assert {name: found[name] for name in lesson} == lesson and agent.texts("long-term") == [
        "Odd characters"
    ]
