import json
import shlex

import pytest

pytestmark = pytest.mark.slow

GRAPH = json.dumps({"name": "API", "entityType": "service", "observations": ["Listens on 80"]})
SERVERS = {"servers": {"m": {"env": {"MEMORY_FILE_PATH": "${workspaceFolder}/var/kg.jsonl"}}}}


def import_commands(project):
    findings = json.loads(project.tierkeep("doctor", "--json").stdout)["findings"]
    fixes = [shlex.split(one["fix"]) for one in findings if one["check"] == "import"]
    return sorted(words[words.index("import") :] for words in fixes)


def test_doctor_names_a_command_for_each_memory_until_it_is_imported(project):
    notes = [
        "MEMORY.md",
        "data/agents/gardener-memory.md",
        "memory-bank/progress.md",
        "memory/2026-03-02.md",
        ".claude/agent-memory/reviewer/MEMORY.md",
        ".github/instructions/memory.instructions.md",
    ]
    for path in notes:
        project.write(path, f"- A fact from {path}\n")
    project.write("memory.jsonl", GRAPH)
    project.write("var/kg.jsonl", GRAPH.replace("80", "81"))
    project.write(".vscode/mcp.json", json.dumps(SERVERS))
    commands = import_commands(project)
    assert [" ".join(words[1:]) for words in commands] == [
        ".claude/agent-memory/reviewer --agent reviewer",
        ".github/instructions/memory.instructions.md",
        "MEMORY.md",
        "data/agents/gardener-memory.md",
        "memory",
        "memory-bank",
        "memory.jsonl",
        "var/kg.jsonl",
    ]
    for words in commands:
        assert project.tierkeep(*words, "--apply").returncode == 0
    assert import_commands(project) == []


def test_what_is_loaded_anyway_or_is_no_memory_is_not_named(project):
    for path in ("docs/memory.md", "shared-memory.md", "memory/README.md", "data/agents/MEMORY.md"):
        project.write(path, f"- A fact from {path}\n")
    project.write("AGENTS.md", "- Never push.\n\nSee @MEMORY.md.\n")
    project.write("MEMORY.md", "- Included\n")
    project.write(".github/instructions/memory.instructions.md", "---\napplyTo: '**'\n---\n- A\n")
    project.write("memory.json", '{"heap": 512}')
    project.write(".cursor/memory.json", "{broken")
    project.write(".claude/memory.md", "")
    assert import_commands(project) == []


def test_init_says_it_in_two_lines_however_many_there_are(bare):
    for number in range(11):
        bare.write(f"data/agents/helper{number}-memory.md", f"- Fact {number}\n")
    said = [line for line in bare.tierkeep("init").stdout.splitlines() if "-memory.md" in line]
    assert len(said) == 2 and "and 8 more" in said[0]
    assert said[1].endswith("import data/agents/helper0-memory.md")
