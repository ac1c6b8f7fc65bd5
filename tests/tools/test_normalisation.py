"""Placeholders for unused arguments, and lists sent as JSON text, are taken as they were meant."""

import copy
import json

import pytest

from support.copilot import bash, copilot, save, use
from support.gates import GatedRepo
from support.project import MEMORY, request_in
from tierkeep.tools import validation
from tierkeep.tools.registry import TOOLS, normalize_arguments

# Where a placeholder is a value: it clears a task's field, or it is the JSON to be written.
TASK_FIELDS = {
    (tool, key) for tool in ("add_task", "update_task") for key in ("notes", "due", "assignee")
}
ANY_JSON = {("data_write", "value"), ("data_write", "edits", 0, "value")}


def filled(schema):
    """A valid value that has every argument, at every depth."""
    kind = schema.get("type")
    if kind == "object":
        return {name: filled(inner) for name, inner in schema["properties"].items()}
    if kind == "array":
        return [filled(schema["items"])]
    if kind == "string":
        return schema.get("enum", ["text"])[0]
    return {"integer": 1, "boolean": True, None: {"a": None}}[kind]


def places(schema, path=(), required=True):
    """Each place in a filled value: its path, its schema and whether it is required."""
    yield path, schema, required
    for name, inner in schema.get("properties", {}).items():
        yield from places(inner, (*path, name), name in schema.get("required", ()))
    if "items" in schema:
        yield from places(schema["items"], (*path, 0))


def changed(value, path, change):
    box = [copy.deepcopy(value)]
    holder, key = box, 0
    for step in path:
        holder, key = holder[key], step
    change(holder, key)
    return box[0]


def replaced(value, path, new):
    return changed(value, path, lambda holder, key: holder.__setitem__(key, new))


def without(value, path):
    return changed(value, path, lambda holder, key: holder.pop(key))


@pytest.mark.parametrize("placeholder", [None, ""])
@pytest.mark.parametrize("name", TOOLS)
def test_a_placeholder_is_the_same_as_leaving_the_argument_out(name, placeholder):
    whole = filled(TOOLS[name].schema)
    meaningful = ANY_JSON | ({*TASK_FIELDS, ("dev_git", "stdin")} if placeholder == "" else set())
    for path, _, required in places(TOOLS[name].schema):
        if not required:
            sent = replaced(whole, path, placeholder)
            expected = sent if (name, *path) in meaningful else without(whole, path)
            assert normalize_arguments(name, sent) == expected, path


@pytest.mark.parametrize("name", TOOLS)
def test_whatever_is_not_text_may_come_as_json_text(name):
    whole = filled(TOOLS[name].schema)
    assert not any(validation.problems(TOOLS[name].schema, whole))
    for path, schema, _ in places(TOOLS[name].schema):
        if schema.get("type") in ("array", "object", "integer", "boolean"):
            sent = replaced(whole, path, json.dumps(filled(schema), indent=1))
            assert normalize_arguments(name, sent) == whole, path


@pytest.mark.parametrize("name", TOOLS)
def test_text_that_looks_like_json_stays_text(name):
    whole = filled(TOOLS[name].schema)
    for path, schema, _ in places(TOOLS[name].schema):
        for text in ('["a"]', "null", "{}"):
            if schema.get("type") in ("string", None):
                sent = replaced(whole, path, text)
                assert normalize_arguments(name, sent) == sent, path


@pytest.mark.parametrize("name", TOOLS)
def test_a_required_argument_cannot_be_null(name):
    whole = filled(TOOLS[name].schema)
    for path, _, required in places(TOOLS[name].schema):
        if required and path and path[-1] != 0:
            sent = normalize_arguments(name, replaced(whole, path, None))
            assert "not null" in next(validation.problems(TOOLS[name].schema, sent)), path


@pytest.mark.parametrize(
    ("sent", "meant"),
    [
        (None, {}),
        ("", {}),
        ({"tags": "null", "next": "[]"}, {"next": []}),
        ({"tags": [""], "next": ["", "Ship", None]}, {"next": ["Ship"]}),
        ({"replace": [{"id": "", "text": "", "cites": []}]}, {}),
        ({"of_another_tool": None}, {}),
        ({"add": json.dumps([{"cites": '["a"]', "expires": None}])}, {"add": [{"cites": ["a"]}]}),
    ],
    ids=str,
)
def test_other_forms_of_an_unused_argument(sent, meant):
    assert (
        normalize_arguments("memory_save", sent)
        == meant
        == normalize_arguments("memory_save", meant)
    )


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"tags": "[oops"}, "`tags` must be an array, not a string"),
        ({"tags": "[" * 100_000}, "`tags` must be an array, not a string"),
        ({"tags": json.dumps([""] * 21)}, "the most is 20"),
        ({"next": '["a\\u202eb"]'}, "U+202E"),
        ({"add": [{"section": "Current State", "text": ""}]}, "`add[0].text` is empty"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_is_wrong_all_the_same_is_refused(project, arguments, said):
    before = project.files()
    assert said in project.tool("memory_save", {"summary": "x", **arguments})["error"]
    assert project.files() == before


def test_a_blank_path_in_a_required_list_does_not_widen_a_git_step(project):
    project.write("README.md", "Unsaved.\n")
    assert "is empty" in project.tool("dev_files", {"action": "restore", "paths": [""]})["error"]
    assert project.read("README.md") == "Unsaved.\n"


@pytest.mark.parametrize("word", ["", "null", '"{}"', '{"agent": null, "tier": ""}'])
def test_the_shell_form_takes_any_spelling_of_no_arguments(project, word):
    assert "text" in json.loads(project.launcher("tool", "memory_load", word).stdout)


@pytest.mark.copilot
@pytest.mark.parametrize("route", ["mcp", "extension", "shell"])
def test_copilot_saves_and_commits_with_such_arguments(project, route):
    project.write("new.txt", "New.\n")
    entry = {"section": "Decisions Made", "text": "Tax is added last", "expires": "", "cites": None}
    saving = {"summary": None, "delta": "", "tags": None, "add": json.dumps([entry])}
    commit = {"message": "Add", "paths": '["new.txt"]', "amend": None, "worktree": ""}
    steps = [save(saving), use("dev_commit", commit)]
    if route == "shell":
        calls = {"memory_save": saving, "dev_commit": commit}
        steps = [bash(f"tierkeep tool {name} '{json.dumps(a)}'") for name, a in calls.items()]
    flags = ["--experimental"] if route == "extension" else []
    model = copilot(project, steps, *flags)
    assert "Tax is added last" in project.read(f"{MEMORY}/long-term.md"), model.results
    assert project.git("show", "HEAD:new.txt") == "New.", model.results


@pytest.mark.parametrize("arguments", ["", "null"])
def test_a_call_without_arguments_is_still_stamped_with_its_caller(project, arguments):
    answer = project.before("tierkeep-memory_load", arguments)
    assert answer["modifiedArgs"]["_caller"]["agent"] == "default"


RULE = "autonomy:\n  billing:\n    action: {}\n    tool: dev_commit\n    paths: [billing/]\n"
AS_TEXT = {"message": "Work", "paths": '["billing/a.txt"]', "worktree": None}


def test_a_rule_sees_the_paths_in_json_text_on_every_route(project, monkeypatch):
    team = GatedRepo(project, monkeypatch, RULE.format("never"))
    project.write("billing/a.txt", "New.\n")
    assert project.before("tierkeep-dev_commit", AS_TEXT)["permissionDecision"] == "deny"
    assert "billing" in team.denial(f"tierkeep tool dev_commit '{json.dumps(AS_TEXT)}'")
    assert "Tierkeep rule: billing" in team.call("dev_commit", AS_TEXT)["error"]


def test_an_approval_holds_for_another_spelling_of_the_same_call(project, monkeypatch):
    team = GatedRepo(project, monkeypatch, RULE.format("ask"))
    project.write("billing/a.txt", "New.\n")
    denial = project.before("tierkeep-dev_commit", AS_TEXT)["permissionDecisionReason"]
    assert project.tierkeep("approve", request_in(denial)).returncode == 0
    again = {"message": "Work", "paths": ["billing/a.txt"], "amend": ""}
    assert "permissionDecision" not in project.before("tierkeep-dev_commit", again)
    assert "commit" in team.call("dev_commit", AS_TEXT)
