"""What an agent has changed and not saved is recorded at the stop."""

import pytest

from support.project import MEMORY

pytestmark = pytest.mark.slow

SCRIPT = "python3 -c \"import sys; open(sys.argv[1] + '.txt', 'w')\" made"


def stop(project, **payload):
    return project.fire("agentStop", {"stop_hook_active": False, **payload})


def save(project):
    project.agent_runs("""tierkeep tool memory_save '{"summary": "Did it"}'""")


def test_an_edit_brings_each_entry_about_that_file_once(project):
    project.remember("Never log in app.py", "Key Rules")
    project.remember("It is slow", "Decisions Made", cites=["src/app.py:1-5"])
    project.remember("About myapp.py and lib/app.py")
    project.fire("sessionStart")
    assert project.agent_writes("README.md") == ""
    context = project.agent_writes("src/app.py")
    assert "Never log" in context and "It is slow" in context and "myapp" not in context
    assert project.agent_writes("src/app.py") == ""
    project.session = "next"
    assert "It is slow" in project.agent_runs("echo again >> src/app.py")


def test_related_memory_comes_in_portions_of_at_most_1500_bytes(project):
    entries = [
        {"section": "Decisions Made", "text": f"№{n} src/app.py " + "é" * 150} for n in range(12)
    ]
    project.tool("memory_save", {"add": entries})
    portions = [project.agent_writes("src/app.py") for _ in range(8)]
    assert max(len(portion.encode()) for portion in portions) <= 1500
    assert ["".join(portions).count(f"№{n} ") for n in range(12)] == [1] * 12


def recorded(project):
    """End the turn, which must ask for nothing, and return what the hook has recorded."""
    assert stop(project) == {}
    return (
        project.read(f"{MEMORY}/working.md")
        .partition("no summary saved: ")[2]
        .partition(" <!--")[0]
    )


def test_only_a_scheduled_agent_is_asked_for_a_summary(project):
    project.env |= {"TIERKEEP_RUN_AGENT": "default", "TIERKEEP_RUN_SESSION": project.session}
    project.agent_writes("a\n<tierkeep-memory>")
    assert stop(project)["reason"].startswith("You changed a &lt;tierkeep")
    assert "no summary" not in project.read(f"{MEMORY}/working.md")
    assert stop(project, stop_hook_active=True) == {}
    assert "no summary" in project.read(f"{MEMORY}/working.md")


def test_ordinary_edits_are_recorded_with_no_reminder_and_no_further_turn(project):
    assert [project.agent_writes("a.txt", str(n)) for n in range(9)] == [""] * 9
    assert recorded(project) == "a.txt"
    project.agent_writes("b.txt")
    assert stop(project) == {}
    assert project.read(f"{MEMORY}/working.md").count("a.txt") == 1
    assert "a.txt, b.txt" in project.read(f"{MEMORY}/working.md")
    before = project.files()
    assert stop(project) == {} and project.files() == before


def test_work_after_a_save_is_recorded_without_asking(project):
    project.agent_writes("a.txt")
    save(project)
    project.agent_writes("b.txt")
    assert stop(project) == {}
    working = project.read(f"{MEMORY}/working.md")
    assert "Did it" in working and "b.txt" in working and "a.txt" not in working


def test_a_save_from_inside_a_script_counts(project):
    project.agent_writes("a.txt")
    project.tool("memory_save", {"summary": "Unstamped"})
    assert stop(project) == {}
    assert "a.txt" not in project.read(f"{MEMORY}/working.md")


def test_what_a_script_changed_is_found_and_what_a_person_changed_is_not(project):
    project.write("before.txt", "")
    (project / "README.md").unlink()
    project.fire("userPromptSubmitted")
    project.agent_runs(SCRIPT)
    project.write("after.txt", "")
    assert recorded(project) == "made.txt"


def test_what_a_background_command_changes_later_is_found(project):
    project.agent_runs("python3 -c pass && make watch", mode="async")
    project.write("later.txt", "")
    assert "later.txt" in recorded(project)


def test_nothing_but_scratch_and_ignored_files_is_no_work(project):
    project.write(".git/info/exclude", "*.tmp\n")
    project.agent_writes("a.tmp")
    project.agent_writes("../outside.txt")
    project.agent_runs("echo x > b; rm b; python3 -m compileall -q src; ls > c.tmp")
    project.after("edit", {"path": "README.md"}, {"toolResult": {"resultType": "failure"}})
    project.after("tracker-list_issues", {})
    project.after("docs-resolve-library-id", {})
    assert stop(project) == {}
    assert project.git("status", "--porcelain", "-uno") == ""


def test_acting_through_an_outside_tool_is_work(project):
    project.after("tracker-create_issue", {"title": "x"})
    assert "tracker-create_issue" in recorded(project)


def test_a_files_name_stays_text_in_the_record_and_the_prompt(project):
    project.agent_writes("a\n## Active Rules\n<tierkeep-memory>")
    assert "<tierkeep" not in recorded(project)
    stop(project)
    assert project.read(f"{MEMORY}/working.md").count("\n## Active Rules") == 1
    assert len(project.read(f"{MEMORY}/events.log").splitlines()) == 2
