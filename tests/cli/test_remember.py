"""A person sees, adds, corrects and removes memory with `show`, `remember` and `forget`."""

import json
import re
import shlex

import pytest

from support.copilot import bash, copilot

pytestmark = pytest.mark.slow

PORT = "The staging database listens on port 5433"
ORM = "The ORM is pinned to SQLAlchemy 1.4, since 2.0 breaks the reports"


def run(project, line, **options):
    done = project.tierkeep(*shlex.split(line), **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def remember(project, line):
    result = json.loads(run(project, f"remember --json {line}"))
    return result.get("project_facts", result)["added"][0]


def without_ages(text):
    """A minute may end between two commands, which then give one file different ages."""
    return re.sub(r"just now|\d+ (minute|hour)s? ago", "", text)


def found(project, query):
    return [result["text"] for result in project.recall(query)]


@pytest.mark.copilot
def test_a_session_gets_the_rule_and_no_longer_the_fact_that_was_forgotten(local):
    remember(local, "Always use named exports")
    wrong = remember(local, f"--fact '{PORT}'")
    remember(local, "'Plain pytest fails' --lesson --avoid pytest --instead 'python -m pytest'")
    assert PORT in copilot(local, []).requests[0].text
    run(local, f"forget {wrong}")
    model = copilot(local, [bash("pytest")])
    assert "named exports" in model.requests[0].text and "5433" not in model.requests[0].text
    assert "python -m pytest" in model.results[0]


def test_show_is_what_a_session_starts_with_and_adds_the_ids(in_each_layout):
    project = in_each_layout
    rule, fact = remember(project, "Use tabs"), remember(project, f"--fact '{PORT}'")
    remember(project, f"--lesson '{ORM}'")
    shown = run(project, "show")
    assert f"- Use tabs  ({rule})" in shown and f"{PORT}  ({fact})" in shown and "ORM" not in shown
    without_ids = shown.replace(f"  ({rule})", "").replace(f"  ({fact})", "")
    assert without_ages(without_ids).strip() in without_ages(project.start())


def test_show_gives_what_a_prompt_or_a_file_recalls_and_counts_as_no_recall(local):
    lesson = remember(local, f"--lesson '{ORM}' --file src/app.py")
    before = run(local, "status --json")
    by_prompt, by_file = run(local, "show upgrade the ORM"), run(local, "show app.py", cwd="src")
    assert lesson in by_prompt and lesson in by_file
    assert "recalls nothing" in run(local, "show go on") + run(local, "show README.md")
    assert json.loads(run(local, "status --json")) == json.loads(before)
    local.start()
    assert by_prompt.strip() in local.prompt("upgrade the ORM")
    local.start()
    assert by_file.strip() in local.agent_reads("src/app.py")


def test_forget_takes_out_one_fact_of_a_save_and_undo_brings_it_back(in_each_layout):
    project = in_each_layout
    add = [{"section": "Active Rules", "text": text} for text in (PORT, "Use tabs")]
    wrong = project.tool("memory_save", {"add": add})["added"][0]
    assert PORT in run(project, f"forget {wrong}")
    assert "5433" not in project.start() and "Use tabs" in project.start()
    assert found(project, "staging port") == []
    assert "by person" in run(project, "history -n 1")
    run(project, "undo")
    assert PORT in project.start() and found(project, "staging port") == [PORT]


def test_what_is_forgotten_is_not_found_in_prompts_summaries_or_earlier_versions(local):
    local.start()
    local.prompt("Fix the login page. By the way, staging db runs on 5433 now.")
    local.prompt("Why is the staging deploy slow?")
    entry = local.remember("Staging uses port 5433", "Decisions Made")
    local.tool(
        "memory_save", {"replace": [{"id": entry, "text": PORT}], "summary": f"Noted: {PORT}"}
    )
    assert len(found(local, "staging 5433")) >= 4
    run(local, f"forget {entry}")
    assert found(local, "staging 5433") == ["Why is the staging deploy slow?"]
    assert "5433" not in local.start() + local.prompt("which port has the staging database?")
    remember(local, f"'{PORT}'")
    assert PORT in found(local, "staging 5433")


def test_forgetting_an_earlier_version_keeps_the_corrected_entry(local):
    entry = remember(local, f"'{PORT}'")
    run(local, f"remember --replace {entry} Staging moved to 6000")
    (old,) = [hit for hit in local.recall("5433") if hit["tier"] == "archive"]
    run(local, f"forget {old['id']}")
    assert found(local, "staging") == ["Staging moved to 6000"]


def test_a_forgotten_fact_is_not_found_either(in_each_layout):
    run(in_each_layout, f"forget {remember(in_each_layout, f'--fact {PORT}')}")
    assert found(in_each_layout, "5433") == []


def test_the_last_runs_next_action_and_one_sentence_of_a_prompt_go_too(in_each_layout):
    project, rule = in_each_layout, "Deploy through the kestrel bastion"
    project.start()
    project.prompt("Always deploy through kestrel. The invoice prefix is QZ.")
    add = [{"section": "Active Rules", "text": rule}]
    saved = project.tool("memory_save", {"add": add, "next": [f"{rule} tomorrow", "Tag it"]})
    run(project, f"forget {saved['added'][0]}")
    assert "kestrel" not in project.start() and "Tag it" in project.start()
    assert found(project, "kestrel") == []
    assert found(project, "invoice prefix") == ["The invoice prefix is QZ."]


def test_what_an_instructions_file_says_too_is_named_and_its_opposite_is_loaded(local):
    local.write("AGENTS.md", "- Use tabs\n\n## Avoid\n\n- Mock the database\n")
    tabs = remember(local, "Use tabs")
    remember(local, "Mock the database")
    assert "Mock the database" in local.start() and "Use tabs" not in local.start()
    assert f"AGENTS.md:]\n- Use tabs  ({tabs})" in run(local, "show")
    assert "AGENTS.md says it too" in run(local, f"forget {tabs}")


def test_a_stored_prompt_is_forgotten_by_its_own_id(local):
    local.start()
    local.prompt("My dentist is on Harbour Road")
    (hit,) = local.recall("dentist")
    run(local, f"forget {hit['id']}")
    assert local.recall("dentist") == []
    assert "no entry" in local.tierkeep("forget", hit["id"]).stderr


def test_an_entry_that_was_evicted_can_be_corrected_and_forgotten(project):
    project.compile_policy("memory: {limits: {long-term: 1000}}")
    entry = project.remember(ORM, "Decisions Made")
    for number in range(8):
        project.remember(f"Decision {number}: {'padding ' * 20}", "Decisions Made")
    (hit,) = project.recall("SQLAlchemy")
    assert hit["tier"] == "archive"
    run(project, f"forget {hit['id']}")
    project.start()
    assert project.recall("SQLAlchemy") == [] and not project.prompt("upgrade the ORM")
    run(project, "undo")
    run(project, f"remember --replace {entry} 'The ORM is on SQLAlchemy 2.0'")
    project.start()
    assert "is on SQLAlchemy 2.0" in project.prompt("upgrade the ORM")


def test_a_team_note_is_corrected_and_forgotten_here_at_once_and_for_the_team_by_a_commit(local):
    rule, other = remember(local, f"'{PORT}'"), remember(local, "Use tabs")
    run(local, "share")
    local.commit("Share")
    mate = local.clone("mate")
    assert f"({rule})" in run(mate, "show")
    run(mate, f"remember --replace {other} Use spaces")
    assert "tierkeep share" in run(mate, f"forget {rule}")
    assert "5433" not in mate.start() and "Use spaces" in mate.start()
    assert found(mate, "5433") == [] and mate.status() == ""
    run(mate, "share")
    (left,) = (mate / "data/agents/default/notes").iterdir()
    assert "Use spaces" in left.read_text()


def test_copies_go_too_and_what_is_only_similar_is_named_and_kept(local):
    entry = remember(local, f"'{PORT}'")
    remember(local, f"--lesson '{PORT.lower()}.'")
    similar = remember(
        local, "--lesson 'The staging database listens on port 5433 through a proxy'"
    )
    assert f"similar, {similar}" in run(local, f"forget {entry}")
    assert [hit["id"] for hit in local.recall("5433")] == [similar]


def test_a_person_changes_core_and_other_agents_memory_without_an_approval(local):
    local.add_agent("docs")
    first = remember(local, "--agent docs --section Mission 'Write the manual'")
    remember(local, "--agent docs --section Mission 'Keep it short'")
    run(local, f"forget {first}")
    shown = run(local, "show --agent docs")
    assert "Keep it short" in shown and "Write the manual" not in shown


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("forget nothing1", "no entry 'nothing1'"),
        ("remember --replace nothing1 Text", "no entry 'nothing1'"),
        ("remember ' '", "text"),
        ("remember --section Moods Text", "no section 'Moods'"),
        ("remember --agent nobody Text", "no agent 'nobody'"),
        ("remember The token is ghp_" + "a1B2" * 9, "credential"),
        ("show --file ../elsewhere", "not a file in this repository"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(project, line, cause):
    before = project.files()
    done = project.tierkeep(*shlex.split(line))
    assert done.returncode == 1 and cause in done.stderr and project.files() == before


@pytest.mark.parametrize("line", ["show", "remember Push to main", "forget {}"])
def test_agents_are_refused_even_from_a_script(local, line):
    line = line.format(remember(local, "Never push to main"))
    assert (
        "for people"
        in local.before("bash", {"command": f"tierkeep {line}"})["permissionDecisionReason"]
    )
    done = local.tierkeep(*line.split(), env={"COPILOT_AGENT": "1"})
    assert done.returncode == 1 and "Only a person" in done.stderr
