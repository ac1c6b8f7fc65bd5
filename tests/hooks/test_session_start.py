"""The memory that the hooks give at a start, a prompt and after a compaction."""

import json

import pytest

from support.project import MEMORY

pytestmark = pytest.mark.slow


def transcript(project, *lines):
    path = project.root.parent / "home/.copilot/session-state" / project.session / "events.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.writelines(
            line if isinstance(line, str) else json.dumps(line) + "\n" for line in lines
        )


def selected(name, **more):
    return {"type": "subagent.selected", "data": {"agentName": name}, **more}


def test_a_start_gives_core_then_working_without_comments_and_changes_no_file(project):
    for text, section in (
        ("Core fact", "Mission"),
        ("Working fact", "Active Rules"),
        ("Old fact", "Decisions Made"),
    ):
        project.remember(text, section)
    before = project.files()
    context = project.fire("sessionStart")["additionalContext"]
    assert context.index("Core fact") < context.index("Working fact")
    assert "Old fact" not in context and "<!--" not in context
    assert project.files() == before
    assert project.fire("userPromptSubmitted") == {}


def test_a_start_shows_the_age_and_warns_of_a_tier_over_its_limit(project):
    project.write(
        f"{MEMORY}/working.md",
        "## Last Updated\n2020-01-01T00:00:00+00:00\n## Notes\n" + "- Long\n" * 900 + "- End\n",
    )
    context = project.fire("sessionStart")["additionalContext"]
    assert "days ago" in context and "over its limit" in context and "- End" in context


def test_a_change_of_agent_between_prompts_brings_that_agents_memory(project):
    project.add_agent("finance")
    project.remember("Finance fact", agent="finance")
    project.fire("sessionStart")
    transcript(project, "not json\n", selected("finance", agentId="sub"))
    assert project.fire("userPromptSubmitted") == {}
    transcript(project, selected("finance"), '{"type": "subagent.deselected"')
    assert "Finance fact" in project.fire("userPromptSubmitted")["additionalContext"]
    assert project.fire("userPromptSubmitted") == {}
    transcript(project, "}\n")
    assert 'agent="default"' in project.fire("userPromptSubmitted")["additionalContext"]


def test_an_agent_that_this_repository_does_not_define_is_default(project):
    project.add_agent("finance")
    transcript(project, selected("../../personal"))
    assert 'agent="default"' in project.fire("sessionStart")["additionalContext"]
    assert project.fire("subagentStart", {"agentId": "sub", "agentName": "explore"}) == {}


def test_a_read_starts_python_only_while_a_compaction_is_pending(project, tmp_path):
    python = tmp_path / "python3"
    real = project.read(".git/tierkeep/python").strip()
    python.write_text(f"#!/bin/sh\necho >> '{tmp_path}/starts'\nexec '{real}' \"$@\"\n")
    python.chmod(0o755)
    project.write(".git/tierkeep/python", f"{python}\n")
    for tool in ("view", "grep", "glob", "github-mcp-server-get_issue"):
        assert project.before(tool, {}) == project.after(tool, {}) == {}
    assert not (tmp_path / "starts").exists()

    project.fire("preCompact")
    assert project.before("view", {}, {"sessionId": "another"}) == {}
    assert "<tierkeep-memory" in project.before("view", {})["additionalContext"]
    assert project.before("view", {}) == {}
    assert (tmp_path / "starts").read_text() == "\n" * 3


def test_memory_comes_back_with_a_denial_or_a_prompt_too(project):
    project.fire("preCompact")
    answer = project.before("bash", {"command": "git push"})
    assert (
        answer["permissionDecision"] == "deny" and "<tierkeep-memory" in answer["additionalContext"]
    )
    project.fire("preCompact")
    assert "<tierkeep-memory" in project.fire("userPromptSubmitted")["additionalContext"]


@pytest.mark.pwsh
def test_the_powershell_entries_do_the_same(project):
    project.remember("Naïve fact ✓")
    assert "Naïve fact ✓" in project.fire("sessionStart", shell="powershell")["additionalContext"]
    assert project.before("view", {}, shell="powershell") == {}
    project.fire("preCompact", shell="powershell")
    assert "Naïve fact ✓" in project.before("view", {}, shell="powershell")["additionalContext"]
    answer = project.before("create", {"path": "é/.env"}, shell="powershell")
    assert answer["permissionDecisionReason"].startswith("é/.env is a file of secrets")
