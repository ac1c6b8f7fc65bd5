"""A command that a lesson warns against is held once."""

import os
import time

import pytest

from support.project import request_in
from support.team import merged_note

pytestmark = pytest.mark.slow

LESSON = "History & Learnings"
TEXT = "Plain pytest cannot import the package"
PYTEST = {"avoid": "pytest", "instead": "PYTHONPATH=src pytest"}


def held(project, command, payload=None):
    answer = project.before("bash", {"command": command}, payload)
    return answer["permissionDecisionReason"] if answer.get("permissionDecision") == "deny" else ""


def held_in_new_session(project, command):
    project.session = os.urandom(4).hex()
    return held(project, command)


def test_a_command_is_held_once_with_the_lesson(in_each_layout):
    project = in_each_layout
    (entry,) = project.tool("memory_save", {"add": [{"text": TEXT, **PYTEST}]})["added"]
    reason = held(project, "cd src && python -m pytest -q | tail")
    assert all(part in reason for part in (TEXT, entry, "PYTHONPATH=src pytest", "repeat"))
    assert not held(project, "pytest")
    assert held_in_new_session(project, "pytest")


def test_calls_made_together_are_all_held(local):
    local.remember(TEXT, LESSON, **PYTEST)
    together = {"timestamp": int(time.time() * 1000)}
    assert held(local, "pytest a", together) and held(local, "pytest a", together)
    assert not held(local, "pytest a")


def test_reads_and_our_own_tools_are_never_held(local):
    local.remember("It is slow here", LESSON, avoid="grep", instead="rg")
    local.remember("It is too old", LESSON, avoid="python3", instead="uv run python")
    answer = local.before("bash", {"command": "grep -r x ."})
    assert "permissionDecision" not in answer and "It is slow" in answer["additionalContext"]
    assert not held(local, "python3 .github/tierkeep/run.py tool memory_load {}")
    assert held(local, "python3 build.py")


def test_a_question_to_the_program_is_not_held(local):
    local.remember(TEXT, LESSON, **PYTEST)
    assert not held(local, "pytest --version") and not held(local, "pytest --help | head")
    assert held(local, "pytest --version && pytest")


def test_new_text_for_a_lesson_is_answered_with_what_it_still_holds(in_each_layout):
    project = in_each_layout
    (entry,) = project.tool("memory_save", {"add": [{"text": TEXT, **PYTEST}]})["added"]
    result = project.tool("memory_save", {"replace": [{"id": entry, "text": "It works again"}]})
    assert "still holds `pytest`" in str(result["notes"])


def test_a_hold_does_not_use_up_a_persons_approval(local):
    local.remember("It hides errors", LESSON, avoid="git commit")
    denial = held(local, "git commit -m x")
    assert "It hides errors" not in denial
    assert local.tierkeep("approve", request_in(denial)).returncode == 0
    assert not held(local, "git commit -m x")


def test_after_two_overrides_that_worked_a_hold_is_a_hint_until_the_lesson_changes(local):
    local.write("check.sh", 'exit "$1"')
    entry = local.remember(
        "It needs CI set", LESSON, avoid="sh check.sh", instead="CI=1 sh check.sh"
    )
    for status in (1, 0, 1, 0):
        assert held_in_new_session(local, f"sh check.sh {status}")
        local.agent_runs(f"sh check.sh {status}")
        local.agent_runs(f"sh check.sh {status}")
    local.session = "next"
    answer = local.before("bash", {"command": "sh check.sh 0"})
    assert "permissionDecision" not in answer and "It needs CI" in answer["additionalContext"]
    change = {"id": entry, "text": "It needs CI set", "instead": "CI=true sh check.sh"}
    local.tool("memory_save", {"replace": [change]})
    assert held(local, "sh check.sh 0")


def test_a_lesson_stops_holding_when_it_is_removed_or_names_another_command(local):
    first = local.remember(TEXT, LESSON, **PYTEST)
    second = local.remember("Use pnpm", "Active Rules", avoid="npm install")
    assert "avoid `npm install`" in local.start()
    local.tool(
        "memory_save",
        {"remove": [first], "replace": [{"id": second, "text": "Use pnpm", "avoid": "yarn"}]},
    )
    assert not held(local, "pytest") and not held(local, "npm install")


def test_saving_a_known_text_with_a_command_adds_that_to_the_entry(local):
    assert local.remember(TEXT, LESSON) == local.remember(TEXT, LESSON, **PYTEST)
    assert held(local, "pytest")


def test_a_teams_note_holds_in_a_fresh_clone_and_follows_their_edit(team):
    author = team.clone("author")
    _, path = merged_note(team, author, TEXT, LESSON, **PYTEST)
    assert TEXT in held(team.clone("reader"), "pytest")
    author.start()
    team.update_forge()
    team.commit_files({path: team.forge.read(path).replace("avoid=pytest", "avoid=tox")})
    author.git("fetch", "-q")
    author.start()
    assert not held(author, "pytest") and held(author, "tox")


def test_a_lesson_from_another_worktree_holds_at_once(local):
    other = local.worktree("other")
    assert not held(other, "pytest")
    local.remember(TEXT, LESSON, **PYTEST)
    assert held(other, "pytest")


def test_a_person_turns_a_lesson_into_a_rule_with_one_command(local):
    entry = local.remember(TEXT, LESSON, **PYTEST)
    assert "for people" in held(local, f"tierkeep rules --from-lesson {entry}")
    done = local.tierkeep("rules", "--from-lesson", entry)
    assert done.returncode == 0 and ".github/hookflows/avoid-pytest" in done.stdout
    local.tool("memory_save", {"remove": [entry]})
    for _ in range(2):
        reason = held(local, "uv run pytest")
        assert TEXT in reason and "Use this instead: PYTHONPATH=src pytest" in reason
    assert not held(local, "PYTHONPATH=src pytest")
    assert local.tierkeep("check").returncode == 0


def test_only_an_entry_with_a_command_becomes_a_rule(local):
    plain = local.remember(TEXT, LESSON)
    assert "has no `avoid`" in local.tierkeep("rules", "--from-lesson", plain).stderr
    assert "There is no entry" in local.tierkeep("rules", "--from-lesson", "nope").stderr
    assert not (local / ".github/hookflows").exists()
