"""Kinds of agent: who has memory, and who may dispatch whom."""

import json
import shlex
import uuid

import pytest
import yaml

from support.copilot import copilot, create, save, task
from support.doc_examples import example
from tierkeep.policy import agents, current
from tierkeep.tools import registry
from tierkeep.workspace.repo import locate

pytestmark = pytest.mark.slow

MANIFEST = "data/agents/launch/team-manifest.md"


@pytest.fixture
def fleet(project, command):
    for line in [*example("agents.md", "Choose a kind").splitlines(), "tierkeep agent new plain"]:
        status, said = command(*shlex.split(line)[1:])
        assert status == 0, said
    roster = "| ----- | ---- | ---- |\n"
    text = project.read(MANIFEST).replace(roster, f"{roster}| finance | shared | Money |\n")
    project.write(MANIFEST, text)
    return project


def as_agent(name):
    return {"agentType": name, "agentName": name, "agentId": str(uuid.uuid4())}


def denial(project, agent, tool, arguments, **options):
    answer = project.before(tool, arguments, as_agent(agent), **options)
    assert answer.get("permissionDecision", "deny") == "deny"
    return answer.get("permissionDecisionReason", "")


@pytest.mark.parametrize(
    ("text", "kind", "labels"),
    [
        ("---\nkind: domain\n---\n", "domain", ()),
        (
            "\ufeff---\r\nname: X\r\nkind: 'Task' # why\r\nlabels: test\r\n---\r\n",
            "task",
            ("test",),
        ),
        ("---\nmetadata:\n    kind: team\n    labels:\n    - Test\nx: 1\n---\n", "team", ("test",)),
        ('---\nmetadata: {a: "x, kind: y", labels: [a, b], kind: task}\n---\n', "task", ("a", "b")),
        ("---\nmetadata: {\n  kind: task,\n}\n---\n", "task", ()),
        ("---\nkind: domain\nmetadata:\n  kind: task\n---\n", "task", ()),
        ("---\n  kind: task\n  name: X\n---\n", "task", ()),
        ("---\ndescription: |\n  kind: task\n---\n", None, ()),
        ("---\nmetadata:\n  note:\n    kind: task\n---\n", None, ()),
        ("---\nname: X\n---\nText\n---\nkind: task\n---\n", None, ()),
        ("kind: task\n", None, ()),
        ("---\nkind: robot\n---\n", None, ()),
        (example("agents.md", "Choose a kind", 1), "task", ("utility",)),
    ],
)
def test_a_kind_is_read_as_people_write_it(project, monkeypatch, text, kind, labels):
    monkeypatch.chdir(project.root)
    project.write(".github/agents/x.agent.md", text)
    agent = agents.find_by_name(locate(None), "x")
    assert (agent.kind, agent.labels, agent.has_memory) == (kind, labels, kind != "task")


def test_new_writes_each_kind_and_the_commands_accept_them(fleet, command):
    front_matter = fleet.read(".github/agents/chief.agent.md").split("---")[1]
    assert yaml.safe_load(front_matter)["metadata"] == {"kind": "orchestrator"}
    assert "Ship version 2" in fleet.read(MANIFEST)
    before = fleet.files()
    for words in (["check"], ["audit", "--fix"], ["maintain"], ["status", "--agent", "chief"]):
        assert command(*words)[0] == 0, words
    with_memory = ["default", "finance", "launch", "plain"]
    assert [row["agent"] for row in command("status", "--json")[1]["agents"]] == with_memory
    assert sorted(p.name for p in (fleet / "data/agents").iterdir() if p.is_dir()) == with_memory
    for words, cause in [
        ("finance --kind task", "has the kind domain"),
        ("formatter", "exists already"),
        ("other --goal Win", "Only a team has a goal"),
        ("default --kind task", "can have no kind"),
    ]:
        status, said = command("agent", "new", *words.split())
        assert status == 1 and cause in said
    assert fleet.files() == before


def test_check_names_an_unknown_kind_and_memory_that_is_left_over(fleet, command):
    fleet.write(".github/agents/odd.agent.md", "---\nkind: robot\n---\n")
    fleet.write(".github/agents/plain.agent.md", "---\nkind: task\n---\n")
    status, said = command("check")
    assert status == 1 and "odd.agent.md has the kind 'robot'" in said
    assert "data/agents/plain is not used" in said


@pytest.mark.parametrize("line", ["name: bare", "description:"])
def test_an_agent_that_copilot_would_not_load_is_noted_and_not_asked(project, command, line):
    project.write(".github/agents/bare.agent.md", f"---\n{line}\n---\nWork.\n")
    status, said = command("check")
    assert status == 0 and "bare.agent.md has no `description`" in said
    assert "no description" in command("checkin", "--dry-run", "--json")[1]["left_out"]["bare"]


def test_a_stateless_agent_cannot_write_memory_but_can_work(fleet, command):
    fleet.write("notes.md", "- A fact\n")
    before = fleet.files()
    for tool, arguments in {
        "memory_save": {"add": [{"section": "Project Facts", "text": "A fact"}]},
        "memory_log": {"verb": "fix", "text": "it"},
        "memory_promote": {"kind": "lesson", "text": "A lesson"},
        "memory_maintain": {},
        "memory_load": {},
    }.items():
        assert "has no memory" in fleet.tool(tool, arguments, "chief")["error"]
    status, said = command("import", "notes.md", "--agent", "chief", "--apply")
    assert status == 1 and "has no memory" in said and fleet.files() == before
    for tool, arguments in {
        "memory_load": {"agent": "finance"},
        "scope_open": {"scope": "invoices", "brief": "Send them"},
        "scope_record": {"scope": "invoices", "role": "lead", "text": "Begun"},
        "dev_commit": {"message": "Add notes", "paths": ["notes.md"]},
    }.items():
        assert "error" not in fleet.tool(tool, arguments, "chief"), tool
    assert not (fleet / "data/agents/chief").exists()


@pytest.mark.pwsh
def test_each_kind_dispatches_only_whom_it_may(fleet):
    fleet.write(".github/agents/plain.agent.md", "---\r\nname: Plain One\r\n---\r\n")
    for agent, target, cause in [
        ("finance", "Plain One", "cannot dispatch plain"),
        ("finance", "of-a-plugin", "cannot dispatch of-a-plugin"),
        ("formatter", "finance", "is a task agent"),
        ("launch", "Plain One", "Its roster is: finance."),
        ("finance", "explore", ""),
        ("launch", "finance", ""),
        ("chief", "launch", ""),
        ("Plain One", "finance", ""),
    ]:
        reason = denial(fleet, agent, *task(target))
        assert cause in reason and bool(reason) == bool(cause), (agent, target)
    assert denial(fleet, "finance", "runSubagent", {"agentName": "chief"}, shell="powershell")
    assert not denial(fleet, "finance", "runSubagent", {"prompt": "Look around"})
    fleet.write(MANIFEST, fleet.read(MANIFEST).replace("created", "completed"))
    assert "is completed" in denial(fleet, "chief", *task("launch"))
    assert "is completed" in denial(fleet, "chief", "bash", {"command": "copilot --agent=launch"})


def test_a_shell_is_no_way_round(fleet):
    for agent, line, denied in [
        ("finance", "copilot --agent plain -p Go", True),
        ("finance", "echo Go | env A=1 npx @github/copilot@latest", True),
        ("finance", "gh copilot -- -p Go", True),
        ("finance", "python3 .github/tierkeep/run.py cron tick", True),
        ("finance", "tierkeep checkin", True),
        ("finance", "tierkeep checkin --dry-run; tierkeep team standup launch --dry-run", False),
        ("finance", "tierkeep pipeline tick", True),
        ("finance", "tierkeep team standup finance", True),
        ("finance", "copilot --version; tierkeep cron list; tierkeep cron run --help", False),
        ("launch", "copilot --agent finance -p Go; tierkeep team standup launch", False),
        ("launch", "copilot --agent finance --agent plain -p Go", True),
        ("launch", "tierkeep team standup other", True),
        ("chief", "copilot -p Go; tierkeep cron run daily; tierkeep checkin", False),
        ("chief", "tierkeep cron serve", True),
        ("chief", "tierkeep pipeline resume one", True),
    ]:
        assert bool(denial(fleet, agent, "bash", {"command": line})) == denied, (agent, line)
    adding = fleet.before("bash", {"command": "tierkeep pipeline add use-case"})
    assert adding["permissionDecision"] == "ask"


def test_an_optional_tools_bare_name_is_ours_only_where_we_offer_it(project, command):
    name, arguments = "propose_amendment", {"reason": "Because"}
    assert project.before(name, arguments) == {}
    project.after(name, arguments)
    assert "_caller" in project.before(f"tierkeep-{name}", arguments)["modifiedArgs"]
    project.write("data/constitution.md", "# Constitution\n")
    project.set_policy("constitution:\n  file: data/constitution.md\n")
    assert command("check", "--fix")[0] == 0
    assert "_caller" in project.before(name, arguments)["modifiedArgs"]
    project.write(".github/extensions/theirs/extension.mjs", "")
    assert "modifiedArgs" not in project.before(name, arguments)
    assert project.launcher("_tools", project.session).returncode == 0  # as our extension starts
    assert "_caller" in project.before(name, arguments)["modifiedArgs"]


def test_a_stateless_agent_is_not_offered_the_tools_that_write_memory(fleet):
    repo = locate(None)
    offered = {
        agent: {tool.name for tool in registry.offered_tools(repo, current.load(repo), agent)}
        for agent in ("formatter", "plain")
    }
    writing = {"memory_save", "memory_log", "memory_promote", "memory_maintain"}
    assert writing <= offered["plain"] and not writing & offered["formatter"]


@pytest.mark.copilot
def test_in_a_real_session_an_orchestrator_dispatches_and_a_domain_agent_cannot(fleet):
    fleet.remember("Rent is due on Monday", agent="finance")
    steps = [create(fleet / "plan.md"), save({"summary": "Planned"}), task("finance")]
    steps += [task("plain"), task("general-purpose"), task("plain"), "I could not."]
    steps += [save({"summary": "Paid the rent"}), "Paid.", "All done."]
    model = copilot(fleet, steps, "--agent", "chief")
    assert len(model.requests) == len(steps)  # so nobody was asked to save
    assert "<tierkeep-memory" not in model.requests[0].text
    assert "Rent is due on Monday" in model.requests[3].text
    results = json.dumps(model.results)
    assert "has no memory" in results
    assert results.count("finance is a domain agent, so it cannot dispatch plain") == 2
    assert "Paid the rent" in fleet.read("data/agents/finance/working.md")
    assert not (fleet / "data/agents/chief").exists()
