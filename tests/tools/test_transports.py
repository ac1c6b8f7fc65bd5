"""The shell form of the tools, as a program uses it."""

import json

import pytest

from support.project import MEMORY

pytestmark = pytest.mark.slow

TOKEN = "ghp_" + "a1B2" * 9


def results(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_the_memory_tools_need_no_library(project):
    saved = project.launcher("tool", "memory_save", '{"summary": "Ünïcode ✓"}')
    assert saved.returncode == 0 and "as the agent default" in results(saved)[0]["caller"]
    project.launcher("tool", "memory_log", '{"verb": "fix", "text": "It"}', cwd="src")
    assert "Ünïcode ✓" in results(project.launcher("tool", "memory_load"))[0]["text"]
    assert project.read(f"{MEMORY}/events.log").endswith("] fix: It\n")


def test_each_line_of_stdin_is_a_call_and_a_bad_one_spoils_no_other(project):
    lines = ["{oops", '{"verb": "a", "text": "1"}', "", "[]", '{"verb": "b", "text": "2"}']
    done = project.tierkeep("tool", "memory_log", stdin="\r\n".join(lines))
    assert done.returncode == 1
    assert ["error" in result for result in results(done)] == [True, False, True, False]


def test_one_object_may_be_spread_over_stdin(project):
    done = project.tierkeep(
        "tool", "memory_save", stdin="\ufeff" + json.dumps({"summary": "x"}, indent=2)
    )
    assert [result["saved"] for result in results(done)] == [True]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["memory_sav"], "There are: memory_load"),
        (["memory_save"], "nothing to save"),
        (
            ["memory_save", '{"add": [{"text": 1}]}'],
            "`add[0].text` must be a string, not a number",
        ),
        (["memory_save", '{"summary": " "}'], "`summary` is blank"),
        (["memory_save", json.dumps({"summary": "x" * 20_001})], "the most is 20,000"),
        (["memory_save", "[" * 500_000], "nested too deeply"),
        (["memory_save", json.dumps({"summary": f"Key {TOKEN}"})], "holds a GitHub token"),
        (["memory_save", json.dumps({TOKEN: 1})], "is unknown"),
        (["memory_save", '{"summary": "a\\u202eb"}'], "U+202E"),
        (["memory_save", "--agent", "../x", '{"summary": "x"}'], "There is no agent '../x'"),
        (["memory_save", '{"agent": "finance", "summary": "x"}'], "`agent` is unknown"),
        (["memory_load", '{"tier": "events"}'], "one of: core, working, long-term"),
        (["memory_load", '{"agent": ".."}'], "There is no agent"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_refusal_names_the_cause_and_writes_nothing(project, words, said):
    before = project.files()
    done = project.tierkeep("tool", *words)
    assert done.returncode == 1 and said in results(done)[0]["error"]
    assert TOKEN not in done.stdout and project.files() == before


def test_a_call_past_the_size_limit_is_refused(project):
    done = project.tierkeep("tool", "memory_save", stdin=json.dumps({"summary": "x" * 4_000_000}))
    assert "larger than 4,000,000 bytes" in results(done)[0]["error"]


@pytest.mark.parametrize("words", [[], ["a", "b", "c"], ["memory_load", "--agent"], ["--what"]])
def test_wrong_usage_exits_with_2(project, words):
    assert project.tierkeep("tool", *words).returncode == 2


def test_an_agent_reads_anothers_memory_and_cannot_change_it(project):
    project.add_agent("finance")
    entry = project.remember("Books close on the 3rd", agent="finance")
    assert entry in project.tool("memory_load", {"agent": "finance"})["text"]
    assert "only its own memory" in project.tool("memory_save", {"remove": [entry]})["error"]
    stamp = {"TIERKEEP_CALLER": '{"agent": "default"}'}
    posing = project.tierkeep(
        "tool", "memory_save", "--agent", "finance", '{"summary": "x"}', env=stamp
    )
    assert "cannot call a tool as another" in posing.stdout


def test_a_tool_writes_nothing_where_tierkeep_is_not_set_up(bare):
    assert "tierkeep init" in bare.tool("memory_save", {"summary": "x"})["error"]
    assert list(bare.files()) == ["README.md"]
