"""The stop asks for a save only if there is a correction or a fixed command to save."""

import json

import pytest

pytestmark = pytest.mark.slow

CORRECTION = "No, we always use named exports"


def offered(request):
    return json.JSONDecoder().raw_decode(request[request.index('{"add"') :])[0]


def agent_calls(project, tool, arguments):
    project.agent_runs(f"tierkeep tool {tool} <<'END'\n{json.dumps(arguments)}\nEND")
    return json.loads(project.last.stdout)


@pytest.fixture
def repo(local):
    local.write("check.sh", '[ -n "$CI" ] || { echo "Error: secret output"; exit 1; }')
    local.commit()
    local.start()
    return local


def test_a_correction_is_quoted_once_although_there_was_a_commit(in_each_layout):
    project = in_each_layout
    project.prompt(f"{CORRECTION}. Fix the button.")
    project.agent_writes("a.js")
    assert "commit" in agent_calls(project, "dev_commit", {"message": "Fix it", "paths": ["a.js"]})
    request = project.stop()
    assert f'"{CORRECTION}."' in request and "button" not in request
    assert project.prompt(request) == "" and project.stop(stop_hook_active=True) == ""
    project.prompt(f"{CORRECTION}. Fix the link.")
    assert project.stop() == ""
    assert agent_calls(project, "memory_save", offered(request))["saved"]
    assert "named exports" in project.start()


@pytest.mark.parametrize(
    ("arguments", "is_asked"),
    [
        (
            {
                "add": [
                    {"section": "Active Rules", "text": "Modules export by name, never by default"}
                ]
            },
            False,
        ),
        ({"add": [{"text": "Staging is reset nightly"}]}, True),
        ({"add": [{"text": "The CSV export lives in web/csv.js"}]}, True),
        ({"summary": "Switched to named exports"}, True),
    ],
)
def test_only_saving_the_correction_itself_silences_the_request(repo, arguments, is_asked):
    repo.prompt(CORRECTION)
    agent_calls(repo, "memory_save", arguments)
    assert bool(repo.stop()) == is_asked


@pytest.mark.parametrize(
    ("known", "is_asked"), [("Use named exports", False), ("Never use named exports", True)]
)
def test_a_correction_that_memory_has_already_is_not_asked_for(repo, known, is_asked):
    repo.remember(known, "Active Rules")
    repo.prompt(CORRECTION)
    assert bool(repo.stop()) == is_asked


@pytest.mark.parametrize(("said", "is_asked"), [("pnpm, not npm", False), ("npm, not pnpm", True)])
def test_a_reversed_rule_is_not_taken_as_known(repo, said, is_asked):
    repo.remember("Use pnpm, not npm", "Active Rules")
    repo.prompt(f"From now on use {said}.")
    assert bool(repo.stop()) == is_asked


def test_another_entry_on_the_same_program_does_not_silence_a_fix(repo):
    repo.agent_runs("sh check.sh")
    repo.agent_runs("CI=1 sh check.sh")
    agent_calls(repo, "memory_save", {"add": [{"text": "check.sh has one check"}]})
    repo.tool("memory_save", {"summary": "Saved in another terminal"})
    assert repo.stop().count('"avoid"') == 1


def test_a_sub_agents_prompt_is_no_correction(repo):
    sub_agent = {"agentId": "sub", "agentType": "task", "parentAgentId": repo.session}
    repo.prompt("Never touch the tests.", sub_agent)
    assert repo.stop() == "" and repo.recall("touch tests") == []


def test_a_command_that_worked_in_another_form_is_offered_as_a_lesson(repo):
    repo.agent_runs("sh check.sh")
    repo.agent_runs("cat check.sh")
    repo.agent_runs("CI=1 sh check.sh 2>&1 | tail -3")
    request = repo.stop()
    (item,) = offered(request)["add"]
    assert (item["avoid"], item["instead"]) == ("sh check.sh", "CI=1 sh check.sh")
    assert "secret output" not in request + repo.known() and "check.sh" not in repo.known()
    agent_calls(repo, "memory_save", offered(request))
    repo.start()
    assert repo.before("bash", {"command": "sh check.sh"})["permissionDecision"] == "deny"
    repo.agent_runs("sh check.sh")
    repo.agent_runs("CI=1 sh check.sh")
    assert repo.stop() == ""


@pytest.mark.parametrize("by_person", [False, True])
def test_a_command_that_worked_after_a_file_changed_teaches_nothing(repo, by_person):
    repo.agent_runs("sh check.sh")
    (repo.write if by_person else repo.agent_writes)("src/app.py", "fixed\n")
    repo.agent_runs("CI=1 sh check.sh")
    assert repo.stop() == ""


def test_a_built_in_sub_agents_fix_is_put_to_the_agent_that_started_it(repo):
    sub_agent = {"agentId": "sub", "agentType": "task", "parentAgentId": repo.session}
    repo.agent_runs("sh check.sh", sub_agent)
    repo.agent_runs("CI=1 sh check.sh", sub_agent)
    assert repo.fire("subagentStop", sub_agent) == {}
    assert "CI=1 sh check.sh" in repo.stop()


def test_a_commits_subject_is_recorded_only_if_the_commit_is_made(in_each_layout):
    project = in_each_layout
    project.write(".git/hooks/pre-commit", "#!/bin/sh\nexit 1\n")
    (project / ".git/hooks/pre-commit").chmod(0o755)
    project.agent_writes("a.js")
    commit = {"message": "Add the widget", "paths": ["a.js"]}
    assert "error" in agent_calls(project, "dev_commit", commit)
    assert "widget" not in project.start() and project.recall("widget") == []
    (project / ".git/hooks/pre-commit").unlink()
    project.agent_writes("a.js", "again\n")
    assert "commit" in agent_calls(project, "dev_commit", commit)
    assert "Add the widget" in project.known() and project.status() == ""
