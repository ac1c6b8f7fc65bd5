"""Owned paths, governed files and data_write."""

import json
import random
import socket
import subprocess
import sys

import pytest
import yaml

from support.copilot import bash, copilot, create, task, use
from support.doc_examples import example
from support.gates import GatedRepo
from tierkeep.install.policy_compiler import compile_policy
from tierkeep.workspace.documents.document import DataDocument
from tierkeep.workspace.errors import Refusal

pytestmark = pytest.mark.slow

LEDGER, NOTES, RATES = "data/finance/ledger.yml", "data/finance/notes.md", "data/rates.json"
BOOK = "# Kept by hand until March.\nentries:\n  - day: 2026-03-01 # rent\n    amount: 900\n"
APPEND = json.loads(example("rules.md", "Keep files for one agent", 2))
ADDED = '  - day: "2026-03-02"\n    amount: 40\n'


@pytest.fixture
def team(project, monkeypatch):
    project.write("schemas/ledger.json", example("rules.md", "Keep files for one agent", 1))
    for name, text in ((LEDGER, BOOK), (NOTES, "Notes.\n"), (RATES, "{}\n")):
        project.write(name, text)
    project.write("put.sh", 'mkdir -p "$(dirname "$1")"; echo "$2" > "$1"\n')
    return GatedRepo(
        project, monkeypatch, example("rules.md", "Keep files for one agent"), "finance"
    )


def write(team, *edits, agent="finance", **more):
    arguments = {"path": LEDGER, **({"edits": list(edits)} if edits else {}), **more}
    return team.call("data_write", arguments, agent)


@pytest.mark.copilot
def test_in_a_real_session_only_the_owner_and_the_tool_change_the_data(team, project):
    steps = [create(project / "data/finance/new.md"), use("data_write", APPEND), task("finance")]
    steps += [bash(f"sh put.sh {LEDGER} 'entries: 1'"), use("data_write", APPEND)]
    steps += [bash(f"sh put.sh {NOTES} Mine"), use("memory_save", {"summary": "Booked"})]
    model = copilot(project, [*steps, "Booked.", "Done."])
    said = [request.text for request in model.requests]
    assert (
        "owned by the agent finance" in said[1] and not (project / "data/finance/new.md").exists()
    )
    assert f"Tierkeep restored {LEDGER}" in said[4] and "through data_write" in said[4]
    assert project.read(LEDGER) == BOOK + ADDED and project.read(NOTES) == "Mine\n"
    assert f"{NOTES} changed" not in said[6]


def test_denials_name_the_owner_or_the_tool(team, project):
    for command in (f"echo x > {NOTES}", "rm -r data/finance", "mv data/finance /tmp/x"):
        assert "owned by the agent finance" in team.denial(command)
    assert "only bank-set_rate may change it" in team.denial(f"rm {RATES}", "finance")
    assert "Use data_write" in team.denial(f"echo x >> {LEDGER}", "finance")
    assert "schema of governed data" in team.denial("echo true > schemas/ledger.json", "finance")
    assert project.before("bash", {"command": f"cat {LEDGER}"}) == {}
    assert project.agent_writes(NOTES, payload=team.of("finance")) == ""


def test_owning_a_path_lifts_no_other_protection_and_exempt_lifts_owning(project, monkeypatch):
    policy = 'owners: {"*": default, /a/: b}\ndata: {"*.json": }\nask: [/a/]\nexempt: [/a/free]\n'
    team = GatedRepo(project, monkeypatch, policy, "b")
    assert "carries Tierkeep" in team.denial("echo > .github/tierkeep/policy.yml")
    assert "owned by the agent b" in team.denial("echo > a/x")
    assert project.before("bash", {"command": "echo > a/free"}) == {}
    refused = team.call("data_write", {"path": ".github/tierkeep/policy.json", "value": {}})
    assert "carries Tierkeep" in refused["error"]


def test_a_script_is_reported_or_undone_while_the_entitled_are_left_alone(team, project):
    told = project.agent_runs(f"sh put.sh {NOTES} Theirs")
    assert f"{NOTES} may be changed only by the agent finance" in told
    assert "Tierkeep" not in project.agent_runs("sh put.sh data/finance/q/1 x", team.of("finance"))
    assert (
        "Tierkeep restored" in project.agent_runs(f"sh put.sh {RATES} 1")
        and project.read(RATES) == "{}\n"
    )
    for tool, kept in (("mcp__bank__set_rate", "[2]"), ("bank-close_account", "[2]")):
        project.before(tool, {"rate": 2})
        project.write(RATES, "[2]" if "set_rate" in tool else "[3]")
        project.after(tool, {"rate": 2})
        assert project.read(RATES) == kept


def test_the_owners_edit_is_not_put_down_to_a_command_that_runs_meanwhile(team, project):
    project.before("bash", {"command": "make"})
    project.agent_writes(NOTES, payload=team.of("finance"))
    assert write(team, *APPEND["edits"])["changed"]
    assert "Tierkeep" not in project.after("bash", {"command": "make"}).get("additionalContext", "")
    assert project.read(LEDGER) == BOOK + ADDED


def test_the_git_tools_are_no_way_round(team, project):
    project.write(NOTES, "Unsaved.\n")
    write(team, *APPEND["edits"])
    restore = {"action": "restore", "paths": [NOTES]}
    assert "owned by the agent finance" in team.call("dev_files", restore)["error"]
    refused = team.call("dev_files", {**restore, "paths": [LEDGER]}, "finance")
    assert "data_write" in refused["error"]
    assert team.call("dev_files", {**restore, "paths": ["."]})["restored"] == []
    assert "nothing to stash" in team.call("dev_stash", {"action": "save"})["error"]
    assert team.call("dev_files", restore, "finance")["restored"] == [NOTES]
    assert project.read(LEDGER) == BOOK + ADDED


def test_an_unused_value_is_ignored_and_one_that_is_set_is_written(team, project):
    edits = [{"op": "set", "at": f"/{key}", "value": v} for key, v in (("a", None), ("b", ""))]
    edits += [{"op": "set", "at": "/c", "value": "[]"}, {"op": "set", "at": "/d", "value": 1}]
    assert write(team, *edits, {"op": "remove", "at": "/d", "value": None}, value=None)["changed"]
    written = yaml.safe_load(project.read(LEDGER))
    assert {key: written[key] for key in written if key != "entries"} == {
        "a": None,
        "b": "",
        "c": "[]",
    }


def test_a_whole_value_as_json_text_is_checked_like_any_other(team, project):
    assert "U+202E" in write(team, value='{"entries": [], "a": "\\u202e"}')["error"]
    assert "nested more than 32" in write(team, value="[" * 40 + "]" * 40)["error"]
    assert write(team, value='{"entries": []}', edits=None, drop_comments=True)["changed"]
    assert yaml.safe_load(project.read(LEDGER)) == {"entries": []}


def test_bad_calls_say_why_and_change_nothing(team, project):
    deep = json.loads("[" * 40 + "]" * 40)
    for edit, words in [
        ({"op": "set", "at": "/entries/0/amount", "value": "x"}, "/entries/0/amount: 'x' is not"),
        ({"op": "set", "at": "/entries/0/day", "value": "soon"}, "is not a 'date'"),
        ({"op": "set", "at": "/entries/5", "value": 1}, "no item of a list of 2"),
        ({"op": "set", "at": "entries", "value": 1}, "starts with a slash"),
        ({"op": "set", "at": "/a"}, "needs a `value`"),
        ({"op": "remove", "at": "/entrys"}, "only: entries"),
        ({"op": "remove", "at": "/entries/0"}, "# rent"),
        ({"op": "append", "at": "/entries/0", "value": 1}, "not a list"),
        ({"op": "test", "at": "/entries/0/amount", "value": 1}, "another value now"),
        ({"op": "set", "at": "/a", "value": deep}, "nested more than 32"),
        ({"op": "set", "at": "/a", "value": float("nan")}, "NaN"),
        ({"op": "set", "at": "/a", "value": {"ghp_" + "a1B2" * 9: 1}}, "a GitHub token"),
    ]:
        assert words in write(team, *APPEND["edits"], edit)["error"]
    assert "owned by the agent finance" in write(team, value={}, agent="default")["error"]
    assert "only bank-set_rate" in write(team, path=RATES, value={})["error"]
    assert "not governed" in write(team, path="a.json", value={})["error"]
    assert "not a file of this work tree" in write(team, path="../a.json", value={})["error"]
    assert "an object or an array" in write(team, value="entries: []")["error"]
    assert project.git("status", "--short") == ""
    assert write(team, value={"entries": [], "a": " "}, drop_comments=True)["changed"]
    assert project.read(LEDGER) == '# Kept by hand until March.\nentries: []\na: " "\n'


def test_parallel_writers_lose_nothing_and_a_person_can_undo(team, project):
    argv = [sys.executable, "-m", "tierkeep", "tool", "data_write", "--agent", "finance"]
    options = {"cwd": project.root, "stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    writers = [subprocess.Popen(argv, **options) for _ in range(3)]
    for writer in writers:
        writer.stdin.write((json.dumps(APPEND) + "\n").encode() * 5)
        writer.stdin.close()
    assert [writer.wait() for writer in writers] == [0] * 3
    assert project.read(LEDGER) == BOOK + ADDED * 15
    assert project.tierkeep("undo").returncode == 0
    assert project.read(LEDGER) == BOOK + ADDED * 14


@pytest.fixture
def own_port():
    """Held and not listening, so that a fetch would fail at once and reach nobody else."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_a_schema_reaches_only_protected_files_and_check_reports_bad_data(
    team, project, command, own_port
):
    for reference, words in (
        (f"http://127.0.0.1:{own_port}/s.json", "Nothing is fetched"),
        ("b.yml", "protected"),
    ):
        project.write("schemas/ledger.json", json.dumps({"$ref": reference}))
        assert words in write(team, value={})["error"]
    project.write("schemas/b.yml", "required: [total]\n")
    project.set_policy(
        example("rules.md", "Keep files for one agent").replace(": finance", ": nobody")
        + "protected: [/schemas/]\n"
    )
    status, said = command("check", "--fix")
    assert status == 1 and "'total' is a required" in said and "the agent nobody" in said


@pytest.mark.parametrize(
    ("name", "before", "value", "after"),
    [
        (
            "a.json",
            '{\r\n\t"b": 1.50,\r\n\t"a": []\r\n}',
            {"a": [], "b": 1.5, "c": "é"},
            '{\r\n\t"b": 1.50,\r\n\t"a": [],\r\n\t"c": "é"\r\n}',
        ),
        ("a.json", "\ufeff[1, 2, 3]\n", [1, 3, 4], "\ufeff[1, 3, 4]\n"),
        ("a.json", "", {"a": 1}, '{\n  "a": 1\n}\n'),
        ("a.yml", "é😀: 'x'  # one\nb: no\n", {"é😀": "y", "b": "no"}, "é😀: 'y'  # one\nb: no\n"),
        ("a.yml", "a: [] # none\nb:\n", {"a": [1], "b": "no"}, 'a: # none\n  - 1\nb: "no"\n'),
        ("a.yml", "- a\n# of c\n- c # last", ["a", "b", "c"], "- a\n- b\n# of c\n- c # last"),
        ("a.yml", "a: &n 1\nb: *n\n", {"a": 2, "b": 1}, "a: &n 2\nb: 1\n"),
        (
            "a.yml",
            "a: &n {x: 1}\nb:\n  <<: *n\n",
            {"a": {"x": 1}, "b": {"x": 2}},
            "a: &n {x: 1}\nb:\n  <<: *n\n  x: 2\n",
        ),
        ("a.yml", "a: | # why\n  # text\nb: 1\n", {"a": "# text\n"}, "a: | # why\n  # text\n"),
        ("a.yml", "# Only this.\n", {"a": 1}, "# Only this.\na: 1\n"),
    ],
)
def test_an_edit_leaves_the_rest_of_the_file_alone(name, before, value, after):
    assert DataDocument(name, before.encode()).with_value(value).decode() == after


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.json", '{"a": 1,\n"a": 2}', "line 2: `a` is given twice"),
        ("a.json", "[1,]", "not JSON"),
        ("a.json", "[" * 9999 + "]" * 9999, "nested"),
        ("a.json", " " * 2_000_001, "at most 2,000,000"),
        ("a.yml", "a: 1\n---\nb: 2\n", "second document"),
        ("a.yml", "a: !!python/name:os.system\n", "no meaning in JSON"),
        (
            "a.yml",
            "k0: &k0 [1]\n" + "".join(f"k{n + 1}: &k{n + 1} [*k{n}, *k{n}]\n" for n in range(40)),
            "values",
        ),
    ],
    ids=range(7),
)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(name, text, words):
    with pytest.raises(Refusal, match=words):
        DataDocument(name, text.encode())


def test_any_edit_reads_back_the_same_in_the_libraries():
    chance = random.Random(1)
    scalars = [None, True, 0, 1e20, "", "no", "a: b", "é😀", "x\ny\n", "#x", "2024-01-01", "ok"]

    def make(depth):
        if depth > 3 or chance.random() < 0.15 * depth:
            return chance.choice(scalars)
        items = {key: make(depth + 1) for key in ("a", "no", "-") if chance.random() < 0.7}
        return items if depth % 2 == (chance.random() < 0.1) else list(items.values())

    for _ in range(200):
        old, new = make(0), make(0)
        text = yaml.safe_dump(old, default_flow_style=chance.choice([False, None]))
        assert yaml.safe_load(DataDocument("a.yml", text.encode()).with_value(new)) == new
        text = json.dumps(old, indent=chance.choice([None, 2]))
        assert json.loads(DataDocument("a.json", text.encode()).with_value(new)) == new


@pytest.mark.parametrize(
    ("policy", "words"),
    [
        ("owners: {../x: a}", "not a usable"),
        ("owners: {x: a/b}", "cannot name an agent"),
        ("data: {a.json: {schema: ../s.json}}", "path in the repository"),
        ("changes: {small: {files: 9}}", "less than `small.files`"),
        ("publishing: {banned: [x]}", "needs `paths`"),
    ],
)
def test_a_bad_setting_is_refused_at_its_line(policy, words):
    with pytest.raises(Refusal, match=f"line 2: .*{words}"):
        compile_policy(f"version: 1\n{policy}\n".encode())
