"""The docs' examples that no test of their topic runs, and the proof that none is left out."""

import json
import re
import sqlite3
from contextlib import closing

import jsonschema
import pytest

from support.doc_examples import example, examples
from support.project import CHECKOUT, MEMORY
from support.team import Team
from tierkeep.tools.registry import TOOLS

pytestmark = pytest.mark.slow

# A test takes every block of these pages, or of these kinds on them.
WHOLE = {
    "commands.md": "",
    "tool-reference.md": "",
    "library.md": "from |memory\\.",
    "rules.md": "---",
}
NOT_RUN = {
    ("library.md", "A memory-aware tool", 1): "a part of a file, with PATH and FOLDER to fill in",
    ("library.md", "Duplicates and fallbacks", 0): "a line of output, with its time",
    ("library.md", "The shared log", 0): "a line of output, with its time",
    ("mesh.md", "Stores", 0): "installs for the user",
    ("mesh.md", "Stores", 1): "names a server of the reader's",
    ("powershell.md", "Add a cmdlet", 0): "a row of a table in the source",
    ("shell.md", "Adding a program", 0): "a row of a table in the source",
    ("schedules.md", "An example", 2): "a line of a crontab",
    ("benchmarks.md", "Benchmarks", 0): "takes minutes, and a quiet machine",
}


def shell(project, script):
    done = project.run("bash", "-ec", script)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_every_example_is_taken_by_a_test_or_says_why_not():
    tests = "".join(path.read_text() for path in (CHECKOUT / "tests").rglob("*.py"))
    calls = re.findall(r'example\(\s*"([^"]+)",\s*"([^"]+)"(?:,\s*(\d+))?', tests)
    taken = {(page, heading, int(index or 0)) for page, heading, index in calls}
    left = {
        (page.name, *place)
        for page in (CHECKOUT / "docs").glob("*.md")
        for place, text in examples(page.name).items()
        if page.name not in WHOLE or not re.match(WHOLE[page.name], text)
    }
    assert left - taken == set(NOT_RUN)


def test_each_example_of_the_tool_reference_fits_its_schema():
    calls = examples("tool-reference.md")
    assert {heading.strip("`") for heading, _ in calls} == set(TOOLS)
    for (heading, _), call in calls.items():
        jsonschema.validate(json.loads(call), TOOLS[heading.strip("`")].schema)


def test_explain_prints_what_the_guard_page_shows(project):
    command, *shown = example("guard.md", "What is protected").splitlines()
    printed = project.run("bash", "-c", command.removeprefix("$ ")).stdout
    assert printed.startswith("\n".join(shown).removesuffix("…"))


def test_a_git_step_and_its_undo(project):
    shell(project, example("git.md", "Governed git"))
    assert project.git("branch") == "* main"


def test_saving_and_loading(project):
    project.write("src/auth.py", "DAY = 1\n")
    assert "Sessions expire after a day" in shell(project, example("memory.md", "Tiers"))
    shell(project, example("upkeep.md", "Expiry"))
    assert re.search("No deploys.*expires=", project.read(f"{MEMORY}/working.md"))


def test_the_stored_forms_are_read(project):
    def append(name, text):
        project.write(f"{MEMORY}/{name}", project.read(f"{MEMORY}/{name}") + text)

    def found(query):
        return project.tool("memory_recall", {"query": query})["results"][0]

    append("long-term.md", example("memory.md", "Entries and ids"))
    append("long-term.md", example("upkeep.md", "Promotion"))
    append("events.log", example("memory.md", "events.log"))
    project.write(f"{MEMORY}/archive/a.md", example("memory.md", "The archive"))
    project.write("data/agents/triage/runs/2026-05/a.md", example("runs.md", "Run records"))
    assert found("sessions")["id"] == "k3f9x2bc"
    assert "confirmed 3 times" in found("Mondays")["text"]
    assert found("staging")["at"].startswith("2026-05-06")
    assert found("green")["kind"] == "evicted"
    assert found("regressions")["agent"] == "triage"


def test_a_stale_entry_is_shown_so(project):
    project.write("src/auth.py", "a\n" * 30)
    entry = project.remember("Sessions expire after a day", cites=["src/auth.py:10-20"])
    project.write("src/auth.py", "b\n" * 30)
    loaded = project.tool("memory_load")["text"]
    shown = example("upkeep.md", "Stale entries").replace("k3f9x2bc", entry)
    assert all(line in loaded for line in shown.splitlines())


def test_maintain_history_and_undo(project):
    project.add_agent("finance")
    for text in ("The first fact", "Another one"):
        project.remember(text, agent="finance")
    assert "finance" in shell(project, example("upkeep.md", "Maintain"))
    first = json.loads(project.tierkeep("history", "--json").stdout)["writes"][1]["id"]
    shell(project, example("upkeep.md", "History and undo").replace("7hq2m0zd", first))
    assert not re.search(
        "The first fact|Another one", project.read("data/agents/finance/working.md")
    )


def test_scopes_and_recall(project):
    assert "Meter by the hour" in shell(project, example("scopes.md", "Scopes"))
    assert "Invoices stay readable" in project.read("report.md")
    project.add_agent("release-captain")
    project.remember("ECONNREFUSED means that staging sleeps", agent="release-captain")
    assert "staging sleeps" in shell(project, example("recall.md", "Recall"))


def test_a_lesson_holds_a_command_and_becomes_a_rule(local):
    (entry,) = json.loads(shell(local, example("lessons.md", "Correct an agent once")))["added"]
    reason = local.before("bash", {"command": "pytest"})["permissionDecisionReason"]
    shown = example("lessons.md", "Correct an agent once", 1).replace("k3f9x2bc", entry)
    assert re.sub(r"\d{4}-\d\d-\d\d", "2026-05-06", reason) == shown.strip()
    shell(local, example("lessons.md", "Holds").replace("k3f9x2bc", entry))
    assert len(local.status().splitlines()) == 2


def test_import(project):
    for name in ("docs-writer", "finance"):
        project.add_agent(name)
    project.write("docs-writer-memory.md", "## Decisions\n\n- Headings are in sentence case\n")
    with closing(sqlite3.connect(project / "old.db")) as old:
        old.executescript("create table notes(body); insert into notes values ('Rent is due')")
    shell(project, example("import.md", "Import"))
    for agent, words in (("docs-writer", "sentence case"), ("finance", "Rent is due")):
        assert project.tool("memory_recall", {"query": words, "agent": agent})["results"]


def test_sharing_a_note_by_hand(local):
    shell(local, example("sharing.md", "Share what was learned"))
    (path,) = local.git("diff", "--cached", "--name-only").split()
    shown = example("sharing.md", "Share what was learned", 1)
    assert re.sub("<!-- tk.*", "", local.read(path)) == re.sub("<!-- tk.*", "", shown)


def test_moving_to_local_memory_with_a_teammate_whose_saves_block_the_pull(project):
    team = Team(project)
    ours, theirs = team.clone("ours"), team.clone("theirs")
    theirs.remember("Not committed")
    shell(ours, example("tracked.md", "Move to local memory") + "git push")
    shell(theirs, example("tracked.md", "Move to local memory", 1))
    assert "Not committed" in theirs.known()
    assert theirs.status().startswith(f"?? {MEMORY}/runs/")
    assert len(theirs.status().splitlines()) == 1


def test_memory_kept_in_each_clone(project):
    project.set_policy(example("tracked.md", "GitHub's merge button"))
    shell(project, "tierkeep init")
    assert project.git("ls-files", f"{MEMORY}/working.md") == ""


def test_the_job_that_ticks_pipelines(project):
    project.write("cron.json", f'{{"jobs": [{example("pipelines.md", "Commands")}]}}')
    assert "pipelines  ok" in shell(project, "tierkeep cron run pipelines")


def test_a_pages_declared_sources_need_approval(project):
    project.set_policy(example("publishing.md", "Example"))
    sources = example("publishing.md", "Sources")
    project.write("site/post.md", f"---\n{sources}---\n\n# News\n")
    report = json.dumps(project.tool("content_check", {"paths": ["site/post.md"]}))
    assert "wiki.corp.example" in report and "A customer's letter" in report


@pytest.mark.parametrize(("policy", "status"), [("protected: [/infra/]", 0), ("version: 1", 1)])
def test_a_teams_own_red_team_cases(project, policy, status):
    project.set_policy(policy)
    project.write("Makefile", "format:\n\ttrue\n")
    project.write("cases.jsonl", example("redteam.md", "Your own cases"))
    assert project.tierkeep("redteam", "--only", "cases.jsonl").returncode == status
