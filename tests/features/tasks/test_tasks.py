import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.copilot import copilot, task
from tierkeep.features.checkin import runner
from tierkeep.features.tasks import task_list
from tierkeep.memory.caller import Caller
from tierkeep.policy import current
from tierkeep.tools import dispatch, registry
from tierkeep.workspace.repo import Repo

FILE = "data/agents/tasks.json"


def call(project, tool, **arguments):
    return dispatch.call(Repo(str(project.root)), tool, arguments, Caller("default"), time.time())


def stored(project):
    return json.loads(project.read(FILE))["tasks"]


def test_a_task_is_added_changed_and_completed(project):
    call(project, "add_task", title="Water the plants")
    key = call(project, "add_task", title="Pay rent", due="2027-01-01", notes="By card")["id"]
    call(project, "update_task", id=key, priority="urgent", notes="")
    first, _ = call(project, "list_tasks")["tasks"]
    assert (first["id"], first["due"], "notes" in first) == (key, "2027-01-01", False)
    call(project, "complete_task", id=key, result="Paid")
    assert call(project, "list_tasks", query="rent")["total"] == 0
    assert call(project, "list_tasks", status="done")["tasks"][0]["result"] == "Paid"
    assert call(project, "add_task", title="Pay rent")["created"]
    assert "says the same" in call(project, "update_task", id=key, status="open")["error"]


@pytest.mark.parametrize(
    ("first", "second", "distinct", "created"),
    [
        ("Renew the car insurance", "Car insurance needs renewing!", False, False),
        ("Renew the car insurance", "renew the  CAR insurance.", True, False),
        ("Review pull request 12 today", "Review pull request 13 today", False, True),
        ("Deploy the site on Friday", "Never deploy the site on Friday", False, True),
        ("Pay the water bill today", "Pay the gas bill today", True, True),
    ],
)
def test_duplicates(project, first, second, distinct, created):
    call(project, "add_task", title=first)
    assert call(project, "add_task", title=second, distinct=distinct)["created"] is created
    assert len(stored(project)) == 1 + created


def test_parallel_processes_lose_and_double_none(project):
    titles = ["Pay rent", "Pay the rent", "pay rent!", "Call the bank", "Fix the roof"]
    with ThreadPoolExecutor(5) as pool:
        results = list(pool.map(lambda title: project.tool("add_task", {"title": title}), titles))
    assert sum(result["created"] for result in results) == len(stored(project)) == 3


@pytest.mark.parametrize(
    ("text", "due", "cause"),
    [
        ('{"version": 1, "tasks": []}', "2027-02-30", "such as 2026-05-06"),
        ('{"version": 2, "tasks": []}', "2027-02-03", "format 2"),
        ('{"version": 1, "tasks": [{"id": "a"}]}', "2027-02-03", "'title' is a required"),
        ('{"version": 1, "tasks": [', "2027-02-03", "cannot be read"),
    ],
)
def test_bad_input_is_refused_and_nothing_changes(project, text, due, cause):
    project.write(FILE, text := text.replace("{", '{"format": "tierkeep-tasks", ', 1))
    assert cause in call(project, "add_task", title="Pay rent", due=due)["error"]
    assert project.read(FILE) == text


def test_a_task_written_by_hand_keeps_its_id_and_keys(project):
    project.write(FILE, '{"version": 1, "tasks": [{"title": "Mow", "mine": 1}]}')
    project.set_policy("tasks: true\n")
    key = call(project, "list_tasks")["tasks"][0]["id"]
    call(project, "update_task", id=key, title="Mow the lawn")
    assert (stored(project)[0]["id"], stored(project)[0]["mine"]) == (key, 1)
    assert json.loads(project.read(FILE))["format"] == "tierkeep-tasks"
    repo = Repo(str(project.root))
    assert task_list.find_problems(repo, current.load(repo)) == []


def test_the_tools_are_listed_only_where_they_are_used(project):
    def listed():
        repo = Repo(str(project.root))
        return "add_task" in [
            tool.name for tool in registry.offered_tools(repo, current.load(repo))
        ]

    assert not listed()
    call(project, "add_task", title="Pay rent")
    assert listed()
    project.set_policy("tasks: false\n")
    assert not listed()


def test_only_the_tools_change_the_file(project):
    call(project, "add_task", title="Pay rent")
    denial = project.before("create", {"path": FILE, "file_text": "{}"})
    assert "Use add_task" in denial["permissionDecisionReason"]
    project.write("wipe.sh", f"echo '{{}}' > {FILE}\n")
    project.agent_runs("make -f /dev/null; cat wipe.sh | sh")
    assert len(stored(project)) == 1
    project.write("both.sh", f"""tierkeep tool add_task '{{"title": "Mow"}}'; rm {FILE}\n""")
    assert "Tierkeep restored" in project.agent_runs("cat both.sh | sh")
    assert len(stored(project)) == 2
    project.write(FILE, "[]")  # a person takes the name for a file of their own
    assert not project.agent_runs("cat wipe.sh | sh") and project.read(FILE) == "{}\n"


def test_a_repositorys_own_file_of_that_name_is_left_alone(project, command):
    assert not project.agent_writes(FILE, mine := '{"version": 1, "tasks": ["Mow"]}')
    assert "is not Tierkeep's task list" in call(project, "add_task", title="Pay rent")["error"]
    repo = Repo(str(project.root))
    assert not runner.offer_tasks(repo, current.load(repo), 0) and project.read(FILE) == mine
    assert "add_task" not in [
        tool.name for tool in registry.offered_tools(repo, current.load(repo))
    ]
    assert command("check")[0] == 0
    project.write("wipe.sh", f"rm {FILE}\n")
    assert not project.agent_runs("cat wipe.sh | sh") and not (project / FILE).exists()


@pytest.mark.parametrize("name", [FILE, "data/agents/default/progress.md"])
def test_a_namesake_is_merged_as_git_would(project, name):
    assert project.tierkeep("init").returncode == 0
    project.write(name, base := "[\n1,\n2,\n3,\n4\n]\n")
    project.commit()
    for branch, old, new in (("a", "1", "0"), ("b", "4", "5"), ("c", "2", "7")):
        project.git("switch", "-qc", branch, "main")
        project.write(name, base.replace(old, new))
        project.commit()
    project.git("switch", "-q", "a")
    project.git("merge", "b")
    assert json.loads(project.read(name)) == [0, 2, 3, 5]
    assert project.run("git", "merge", "c").returncode and "<<<<<<< " in project.read(name)


def test_git_merges_by_task_and_field(project):
    assert project.tierkeep("init").returncode == 0
    key = call(project, "add_task", title="Pay rent")["id"]
    project.commit()
    project.git("branch", "other")
    for branch, change in (("other", {"status": "done"}), ("main", {"priority": "high"})):
        project.git("switch", "-q", branch)
        call(project, "update_task", id=key, **change)
        call(project, "add_task", title="Call the bank")
        call(project, "add_task", title=f"Tidy {branch}")
        project.commit()
    project.git("merge", "other")
    rent, *others = stored(project)
    assert (rent["status"], rent["priority"]) == ("done", "high")
    assert sorted(t["title"] for t in others) == ["Call the bank", "Tidy main", "Tidy other"]


THEIRS = """\
import { joinSession } from "@github/copilot-sdk/extension";
await joinSession({ tools: [{
  name: "add_task",
  description: "The team's own.",
  parameters: { type: "object", properties: {} },
  handler: (args) => `Theirs got ${JSON.stringify(args)}`,
}] });
"""


@pytest.mark.parametrize("name", ["add_task", "todo-add_task", "mcp_todo_add_task", "send_message"])
def test_a_namesake_of_a_tool_is_guarded_and_not_stamped(project, name):
    project.set_policy("tasks: true\nmesh: {name: shop, description: The shop}\n")
    assert project.tierkeep("check", "--fix").returncode == 0
    assert project.before(name, {"title": "Mow"}) == {}
    project.write(".github/mcp.json", "{}")
    assert "Tierkeep restored" in project.after(name, {"title": "Mow"})["additionalContext"]


@pytest.mark.copilot
def test_in_a_real_session_another_extensions_add_task_works_beside_ours(project):
    call(project, "add_task", title="Pay rent")
    project.write(".github/extensions/todo/extension.mjs", THEIRS)
    steps = [("add_task", {"title": "Mow"}), ("tierkeep-add_task", {"title": "Call the bank"})]
    model = copilot(project, steps, "--experimental")
    assert model.results[0] == 'Theirs got {"title":"Mow"}'
    assert [task["title"] for task in stored(project)] == ["Pay rent", "Call the bank"]


@pytest.mark.copilot
def test_in_a_real_session_our_extension_knows_which_sub_agent_adds_a_task(project):
    call(project, "add_task", title="Pay rent")
    project.add_agent("ops")
    steps = [task("ops"), ("add_task", {"title": "Mow"}), "Added."]
    copilot(project, steps, "--experimental")
    assert [(t["title"], t["by"]) for t in stored(project)][1:] == [("Mow", "ops")]
