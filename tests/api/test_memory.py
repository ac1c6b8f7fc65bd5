import re
import sys

import pytest

import tierkeep
from support.project import CHECKOUT, MEMORY
from tierkeep import Memory, Refusal

PAGE = (CHECKOUT / "docs/library.md").read_text(encoding="utf-8")


def test_the_public_names_are_few_and_importing_the_package_loads_nothing(project):
    assert tierkeep.__all__ == [
        "CallContext",
        "Memory",
        "Refusal",
        "ToolMemory",
        "__version__",
        "session_options",
    ]
    assert set(tierkeep.__all__) <= set(dir(tierkeep)) and not hasattr(tierkeep, "Place")
    program = (
        "import sys; before = set(sys.modules); import tierkeep; print(*set(sys.modules) - before);"
        "from tierkeep import *; print('mcp' in sys.modules)"
    )
    assert project.run(sys.executable, "-c", program).stdout.split() == ["tierkeep", "False"]


def test_what_the_library_saves_the_tools_load(project):
    project.add_agent("finance")
    memory = Memory("finance", root=project / "src")
    (entry,) = memory.save(add=({"section": "Current State", "text": "Closing May"},))["added"]
    memory.save("Closed May", replace=[{"id": entry, "text": "Closing June"}], tags=("close",))
    assert "Closing June" in project.tool("memory_load", agent="finance")["text"]
    assert "Closed May" in Memory(root=project.root).load("working", agent="finance")
    assert memory.log("close", "May") in project.read("data/agents/finance/events.log")
    assert memory.maintain(dry_run=True)["dry_run"]


def test_a_pattern_needs_three_separate_runs(project):
    for run in ("1", "1", "2", "3"):
        assert "seeding" not in project.read(f"{MEMORY}/long-term.md")
        Memory(root=project.root, run=run).promote(
            "The tests fail unless migrations precede seeding"
        )
    assert "seeding" in project.read(f"{MEMORY}/long-term.md")


def test_a_scope_is_searched_alone(project):
    memory = Memory(root=project.root)
    for scope in ("billing", "search"):
        assert memory.scope_open(scope, brief="Choose a design")["created"]
        record = memory.scope_record(scope, role="architect", text="Meter it", stage="draft")
    assert [one["id"] for one in memory.recall("meter", scope="search", stage="draft")] == [record]


@pytest.mark.parametrize(
    ("use", "reason"),
    [
        (lambda memory: memory.save(), "nothing to save"),
        (lambda memory: memory.save("ghp_" + "a1" * 18), "GitHub token"),
        (lambda memory: memory.save(remove="abc"), "must be an array"),
        (lambda memory: memory.save("Done", sumary="x"), "`sumary` is unknown"),
        (lambda memory: memory.save(add=[{"section": "History", "text": b"x"}]), "must be a str"),
        (lambda memory: memory.load("archive"), "must be one of"),
        (lambda memory: memory.load(agent="nobody"), "no agent"),
        (lambda memory: memory.log("did", "x" * 200), "Shorten"),
        (lambda memory: memory.scope_record("none", role="a", text="b"), "scope"),
    ],
)
def test_what_a_tool_refuses_raises_and_changes_nothing(project, use, reason):
    with pytest.raises(Refusal, match=reason):
        use(Memory(root=project.root))
    assert project.git("status", "--porcelain") == ""


def test_a_change_to_core_waits_for_a_person(project):
    memory = Memory(root=project.root)
    memory.save(add=[{"section": "Key Rules", "text": "First"}])
    with pytest.raises(Refusal, match="must approve") as refusal:
        memory.save(add=[{"section": "Key Rules", "text": "Second"}])
    assert refusal.value.details["request"] in str(refusal.value)
    assert "Second" not in memory.load("core")


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({}, "not set up"),
        ({"root": "missing"}, "not a folder"),
        ({"agent": ""}, "`agent`"),
        ({"run": "two words"}, "`run`"),
    ],
)
def test_a_wrong_place_or_name_is_refused_at_once(bare, monkeypatch, options, reason):
    monkeypatch.chdir(bare.root)
    with pytest.raises(Refusal, match=reason):
        Memory(**options)


def test_the_examples_in_the_manual_run_with_no_warning(project):
    examples = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    done = project.run(sys.executable, "-c", "\n".join(examples))
    assert examples and (done.returncode, done.stderr) == (0, "")
