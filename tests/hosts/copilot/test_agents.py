"""Who gets which memory in the real Copilot CLI, and who is asked to save."""

import pytest

from support.copilot import bash, copilot, create, save, task
from support.project import MEMORY

pytestmark = pytest.mark.copilot

FACTS = {"default": "Default fact", "finance": "Finance fact", "helper": "Helper fact"}


@pytest.fixture
def team(project):
    project.add_agent("finance", "name: Finance Bot\ndescription: Keeps the books")
    project.add_agent("helper")
    (project / ".github/agents/team").mkdir()
    (project / ".github/agents/helper.agent.md").rename(
        project / ".github/agents/team/helper.agent.md"
    )
    for agent, fact in FACTS.items():
        project.remember(fact, agent=agent)
    project.commit()
    return project


def known(request):
    return [agent for agent, fact in FACTS.items() for _ in range(request.text.count(fact))]


@pytest.mark.parametrize("agent", ["default", "finance", "helper"])
def test_the_main_agent_gets_its_own_memory_once_and_no_other(team, agent):
    flags = () if agent == "default" else ("--agent", agent)
    model = copilot(team, [bash("ls")], *flags)
    assert [known(request) for request in model.requests] == [[agent], [agent]]


def test_a_resumed_session_has_current_memory_of_the_agent_that_now_runs(team):
    copilot(team, [], "--agent", "finance")
    team.remember("Learned meanwhile", agent="finance")
    again = copilot(team, [], "--continue", "--agent", "finance").requests[0]
    assert known(again) == ["finance"] and "Learned meanwhile" in again.text
    assert known(copilot(team, [], "--continue").requests[0]) == ["default"]


@pytest.mark.parametrize("flags", [(), ("--experimental",)])
def test_a_sub_agent_gets_and_saves_its_own_memory(team, flags):
    steps = [task("Finance Bot"), save({"summary": "Counted"}), "Sum is 3.", "Done."]
    model = copilot(team, steps, *flags)
    assert [known(r) for r in model.requests] == [
        ["default"],
        ["finance"],
        ["finance"],
        ["default"],
    ]
    assert "Counted" in team.read("data/agents/finance/working.md")
    assert "Counted" not in team.read(f"{MEMORY}/working.md")


def test_a_sub_agent_is_asked_to_save_and_its_parent_still_gets_the_first_answer(team):
    steps = [task("helper"), bash("sh check"), bash("CI=1 sh check")]
    steps += ["First answer.", save({"summary": "It needs CI"}), "Saved it.", "Done."]
    team.write("check", '#!/bin/sh\ntest "$CI"\n')
    team.commit()
    model = copilot(team, steps)
    assert "`CI=1 sh check` worked" in model.requests[4].text
    assert "First answer." in model.requests[-1].text and "Saved it." not in model.requests[-1].text
    assert "It needs CI" in team.read("data/agents/helper/working.md")
    assert len(model.requests) == 7


def test_a_built_in_sub_agent_is_never_asked_and_its_parent_answers_for_its_work(team):
    model = copilot(team, [task("general-purpose"), create(team / "a.txt"), "Made.", "Done."])
    assert known(model.requests[1]) == []
    assert len(model.requests) == 4
    assert "a.txt" in team.read(f"{MEMORY}/working.md")


def test_an_agent_that_saves_gets_no_record_from_the_hook(project):
    copilot(project, [create(project / "a.txt"), save({"summary": "Made a"}), "Made."])
    working = project.read(f"{MEMORY}/working.md")
    assert "Made a" in working and "no summary" not in working


def test_the_hook_records_the_files_of_an_agent_that_never_saves(project):
    script = "python3 -c \"import os; open('b' + '.txt', 'w'); os.remove('READ' + 'ME.md')\""
    assert len(copilot(project, [bash(script), "Made."]).requests) == 2
    assert "README.md, b.txt" in project.read(f"{MEMORY}/working.md")

    assert len(copilot(project, [create(project / "c.txt"), "Made."], "--continue").requests) == 2
    assert project.read(f"{MEMORY}/events.log").endswith("changed: c.txt\n")


def test_an_agent_with_no_way_to_save_is_not_asked_but_its_work_is_recorded(project):
    project.add_agent("writer", "description: Writes\ntools: [read, edit]")
    model = copilot(project, [create(project / "a.txt"), "Made."], "--agent", "writer")
    assert len(model.requests) == 2
    assert "a.txt" in project.read("data/agents/writer/working.md")


@pytest.mark.parametrize("flags", [(), ("--experimental",)])
def test_an_agent_that_lists_our_server_has_the_tools_with_or_without_the_extension(project, flags):
    project.add_agent("writer", "description: Writes\ntools: [read, 'tierkeep/*']")
    copilot(project, [save({"summary": "Listed"})], "--agent", "writer", *flags)
    assert "Listed" in project.read("data/agents/writer/working.md")


def test_memory_comes_back_after_a_compaction(project):
    project.remember("Survives compaction")
    project.write("long.txt", "".join(f"line {n} of a long, long file\n" for n in range(500)))
    steps = [("view", {"path": str(project / "long.txt")})] * 14
    model = copilot(project, steps, env={"COPILOT_PROVIDER_MAX_PROMPT_TOKENS": "40000"})
    working = [request for request in model.requests if not request.summarises]
    sizes = [len(request.body["messages"]) for request in working]
    shrunk = [n for n in range(1, len(sizes) - 1) if sizes[n] < sizes[n - 1]]
    assert shrunk
    assert all(working[n + 1].text.count("Survives compaction") == 1 for n in shrunk)
