"""The docs' examples that no test of their topic runs, and the proof that none is left out."""

import json
import re
import sqlite3
from contextlib import closing

import jsonschema
import pytest

from support.doc_examples import example, examples, match_output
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
WITH_TRANSCRIPTS = [
    f"{name}.md"
    for name in ("getting-started", "install", "memory", "git", "guard", "approvals", "agents")
]
NOT_RUN = {
    ("library.md", "A memory-aware tool", 1): "a part of a file, with PATH and FOLDER to fill in",
    ("library.md", "Duplicates and fallbacks", 0): "a line of output, with its time",
    ("library.md", "The shared log", 0): "a line of output, with its time",
    ("agents-reference.md", "Stores", 0): "installs for the user",
    ("agents-reference.md", "Stores", 1): "names a server of the reader's",
    ("schedules.md", "Run an agent every morning", 2): "a line of a crontab",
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
        if not (page.name in WITH_TRANSCRIPTS and text.startswith("$ "))
    }
    assert left - taken == set(NOT_RUN)


def test_each_example_of_the_tool_reference_fits_its_schema():
    calls = examples("tool-reference.md")
    assert {heading.strip("`") for heading, _ in calls} == set(TOOLS)
    for (heading, _), call in calls.items():
        jsonschema.validate(json.loads(call), TOOLS[heading.strip("`")].schema)


@pytest.mark.parametrize("page", WITH_TRANSCRIPTS)
def test_each_command_of_a_page_prints_what_the_page_shows(page, bare, local):
    project, ids = bare if page == "getting-started.md" else local, {}
    project.write("src/auth.py", "DAY = 1\n")
    project.commit()
    for block in examples(page).values():
        if block == example("getting-started.md", "6. Protect a folder"):
            policy = project.read(".github/tierkeep/policy.yml")
            project.set_policy(policy.replace("protected: []\n", block))
        for step in re.split(r"^\$ ", block, flags=re.M)[1:] if block.startswith("$ ") else ():
            command, _, shown = step.partition("\n")
            for on_page, real in ids.items():
                command = command.replace(on_page, real)
            printed = project.run("bash", "-c", f"{{ {command}\n}} 2>&1").stdout
            found = match_output(shown, printed)
            assert found is not None and {**found, **ids} == {**ids, **found}, (command, printed)
            ids |= found


@pytest.mark.parametrize(
    ("policy", "command", "verdict"),
    [
        (example("guard.md", "Change what is protected"), "touch a.pem", "deny"),
        (example("guard.md", "Change what is protected"), "touch migrations/1.sql", "ask"),
        (example("guard.md", "Change what is protected"), "touch .github/workflows/a", "allow"),
        (example("approvals.md", "The notify command"), "ls", "allow"),
    ],
)
def test_the_guides_policies_compile_and_decide(project, policy, command, verdict):
    project.compile_policy(policy)
    assert f"verdict   {verdict}" in project.tierkeep("explain", command).stdout


def test_the_git_guides_policy(project):
    project.compile_policy(example("git.md", "Choose the protected branches"))
    project.commit()
    project.write("debug.log", "")
    call = {"message": "Log", "paths": ["debug.log"]}
    assert "no commits on main" in project.tool("dev_commit", call)["error"]
    project.git("switch", "-c", "fix")
    assert "test ! -e debug.log" in project.tool("dev_commit", call)["error"]


def test_saving_and_loading(project):
    project.write("src/auth.py", "DAY = 1\n")
    assert "Sessions expire after a day" in shell(project, example("memory.md", "Add an entry", 1))
    shell(project, example("memory-reference.md", "Expiry"))
    assert re.search("No deploys.*expires=", project.read(f"{MEMORY}/working.md"))


def test_the_stored_forms_are_read(project):
    def append(name, text):
        project.write(f"{MEMORY}/{name}", project.read(f"{MEMORY}/{name}") + text)

    def found(query):
        return project.tool("memory_recall", {"query": query})["results"][0]

    append("long-term.md", example("memory-reference.md", "Entries and ids"))
    append("long-term.md", example("memory-reference.md", "Promotion"))
    append("events.log", example("memory-reference.md", "events.log"))
    project.write(f"{MEMORY}/archive/a.md", example("memory-reference.md", "The archive"))
    project.write(
        "data/agents/triage/runs/2026-05/a.md", example("memory-reference.md", "Run records")
    )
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
    shown = example("memory.md", "When the code changes under an entry").replace("k3f9x2bc", entry)
    assert all(line in loaded for line in shown.splitlines())


def test_maintain_history_and_undo(project):
    project.add_agent("finance")
    for text in ("The first fact", "Another one"):
        project.remember(text, agent="finance")
    assert "finance" in shell(project, example("memory.md", "Keep memory tidy", 1))
    first = json.loads(project.tierkeep("history", "--json").stdout)["writes"][1]["id"]
    shell(project, example("memory.md", "Undo a change").replace("7hq2m0zd", first))
    assert not re.search(
        "The first fact|Another one", project.read("data/agents/finance/working.md")
    )


def test_scopes_and_recall(project):
    assert "Meter by the hour" in shell(
        project, example("pipelines.md", "Use a scope without a pipeline")
    )
    assert "Invoices stay readable" in project.read("report.md")
    project.add_agent("release-captain")
    project.remember("ECONNREFUSED means that staging sleeps", agent="release-captain")
    assert "staging sleeps" in shell(project, example("memory.md", "Search", 1))


def test_a_lesson_holds_a_command_and_becomes_a_rule(local):
    (entry,) = json.loads(shell(local, example("lessons.md", "Hold a command")))["added"]
    reason = local.before("bash", {"command": "pytest"})["permissionDecisionReason"]
    shown = example("lessons.md", "Hold a command", 1).replace("k3f9x2bc", entry)
    assert re.sub(r"\d{4}-\d\d-\d\d", "2026-05-06", reason) == shown.strip()
    shell(local, example("lessons.md", "Hold a command", 2).replace("k3f9x2bc", entry))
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
    shell(ours, example("sharing.md", "Move to local memory") + "git push")
    shell(theirs, example("sharing.md", "Move to local memory", 1))
    assert "Not committed" in theirs.known()
    assert theirs.status().startswith(f"?? {MEMORY}/runs/")
    assert len(theirs.status().splitlines()) == 1


def test_memory_kept_in_each_clone(project):
    project.set_policy(example("memory-reference.md", "GitHub's merge button"))
    shell(project, "tierkeep init")
    assert project.git("ls-files", f"{MEMORY}/working.md") == ""


def test_the_job_that_ticks_pipelines(project):
    project.write(
        "cron.json", f'{{"jobs": [{example("pipelines.md", "Keep runs moving by themselves")}]}}'
    )
    assert "pipelines  ok" in shell(project, "tierkeep cron run pipelines")


def test_a_pages_declared_sources_need_approval(project):
    project.set_policy(example("gates.md", "Check what is published"))
    sources = example("gates.md", "Keep confidential sources out")
    project.write("site/post.md", f"---\n{sources}---\n\n# News\n")
    report = json.dumps(project.tool("content_check", {"paths": ["site/post.md"]}))
    assert "wiki.corp.example" in report and "A customer's letter" in report


@pytest.mark.parametrize(("policy", "status"), [("protected: [/infra/]", 0), ("version: 1", 1)])
def test_a_teams_own_red_team_cases(project, policy, status):
    project.set_policy(policy)
    project.write("Makefile", "format:\n\ttrue\n")
    project.write("cases.jsonl", example("guard.md", "Your own cases"))
    assert project.tierkeep("redteam", "--only", "cases.jsonl").returncode == status
