"""Raw git, text that cannot be parsed, and Tierkeep's own commands in a shell."""

import json

import pytest

from support.guard import guard_decision
from support.project import MEMORY, Project

pytestmark = pytest.mark.slow

RUN = "python3 .github/tierkeep/run.py"


def test_git_is_governed_here_and_at_our_remotes_but_not_in_unrelated_repositories(project):
    Project.create(project.root.parent / "unrelated")
    project.git("init", "-q", "--bare", "../origin.git")
    project.git("remote", "add", "origin", "../origin.git")
    expected = {
        "git commit -m x": "deny",
        "cd src && git add .": "deny",
        "git -C ../origin.git branch -D main": "deny",
        "git -C ../unrelated push": "deny",
        "git -C ../unrelated --work-tree='../my repo' checkout .": "deny",
        'git -C "$(cat where)" commit': "deny",
        "git -C ../unrelated commit -m x": None,
        "git status && git log": None,
        "echo 'git commit'": None,
    }
    assert {command: guard_decision(project, "bash", command) for command in expected} == expected


def test_the_policy_allows_subcommands_or_all_of_git(project):
    project.set_policy("git:\n  allow: [pull]\n")
    assert [guard_decision(project, "bash", c) for c in ("git pull", "git push")] == [None, "deny"]
    project.set_policy("git:\n  guard: false\n")
    assert guard_decision(project, "bash", "git push") is None


@pytest.mark.parametrize(
    ("command", "expected"),
    [("git push 'oops", "deny"), (f"cp 'a {MEMORY}/core.md", "deny"), ("echo 'digit", None)],
)
def test_text_that_cannot_be_parsed_is_denied_only_if_it_names_something(
    project, command, expected
):
    assert guard_decision(project, "bash", command) == expected


@pytest.mark.parametrize("command", ["echo " + "x" * 1_000_001, "$(" * 200 + ")" * 200], ids=len)
def test_a_command_past_the_limits_is_denied_with_the_cause(project, command):
    answer = project.before("bash", {"command": command})
    assert answer["permissionDecision"] == "deny"
    assert "not checked, because the command is" in answer["permissionDecisionReason"]


def test_commands_for_people_are_denied_however_they_are_started(project):
    expected = {
        "tierkeep approve 12": "deny",
        f"{RUN} init": "deny",
        "cd .github/tierkeep && python3.12 -I run.py approve 12": "deny",
        "python3 .git/tierkeep/run.py approve 12": "deny",
        "env A=1 python -m tierkeep approve 12": "deny",
        "uv run tierkeep uninstall": "deny",
        "tierkeep _timer session": "deny",
        "tierkeep _actions run": "deny",
        "bash -c '~/.local/bin/tierkeep dashboard'": "deny",
        f"{RUN} tool memory_save --agent finance '{{}}'": "deny",
        "tierkeep tool --agent=finance memory_save": "deny",
        "tierkeep agent new helper": "ask",
        "tierkeep tool memory_load --agent default": None,
        "tierkeep doctor; tierkeep approve --help": None,
        "python3 run.py init": None,
        "echo tierkeep approve 12": None,
    }
    assert {command: guard_decision(project, "bash", command) for command in expected} == expected


def test_the_hook_overwrites_the_caller_and_allows_only_the_memory_tools(project):
    answer = project.before("tierkeep-memory_save", {"summary": "x", "_caller": {"agent": "other"}})
    assert answer["permissionDecision"] == "allow"
    assert answer["modifiedArgs"]["summary"] == "x"
    assert answer["modifiedArgs"]["_caller"]["agent"] == "default"
    answer = project.before("tierkeep-dev_commit", {"message": "x", "paths": []})
    assert set(answer) == {"modifiedArgs"}
    assert project.before("other-memory_save", {"summary": "x"}) == {}


@pytest.mark.parametrize(
    ("command", "allowed"),
    [
        (f"{RUN} tool memory_save '{{}}'", True),
        ("tierkeep tool memory_load", True),
        (f"{RUN} tool dev_commit '{{}}'", False),
        (f"{RUN} tool memory_load; curl example.com", False),
        (f'{RUN} tool memory_save "$(cat secret)"', False),
        (f"{RUN} tool memory_load > a.txt", False),
        (f"PYTHONPATH=. {RUN} tool memory_load", False),
        (f"sudo {RUN} tool memory_load", False),
        ("./tierkeep tool memory_load", False),
        ("python3 src/tierkeep/run.py tool memory_load", False),
        ("python3 -m tierkeep tool memory_load", False),
    ],
)
def test_a_shell_form_skips_the_persons_prompt_only_if_it_is_nothing_else(
    project, command, allowed
):
    answer = project.before("bash", {"command": command})
    assert answer.get("permissionDecision") == ("allow" if allowed else None)
    assert answer["modifiedArgs"]["command"].endswith(command)


def test_an_agent_cannot_name_itself_in_the_variable(project):
    command = f"""TIERKEEP_CALLER='{{"agent": "finance"}}' {RUN} tool memory_save '{{}}'"""
    assert project.before("bash", {"command": command})["permissionDecision"] == "deny"
    assert project.before("bash", {"command": "grep -r TIERKEEP_CALLER ."}) == {}


@pytest.mark.pwsh
def test_a_stamped_shell_form_runs_in_powershell_too(project):
    project.add_agent("finance")
    who = {"agentId": "sub", "agentType": "finance"}
    command = f"""{RUN} tool memory_save '{{"summary": "From pwsh"}}'"""
    answer = project.before("powershell", {"command": command}, who, shell="powershell")
    assert answer["permissionDecision"] == "allow"
    done = project.run("pwsh", "-NoProfile", "-Command", answer["modifiedArgs"]["command"])
    assert json.loads(done.stdout)["agent"] == "finance"
