import json

import jsonschema
import pytest

from support.doc_examples import example
from support.project import CHECKOUT
from tierkeep.features.checkin import runner
from tierkeep.features.mesh.settings import _HOURLY_LIMIT
from tierkeep.install.policy_compiler import compile_policy
from tierkeep.policy.compiler import schema_errors
from tierkeep.policy.model import Policy
from tierkeep.workspace.errors import Refusal

SCHEMA = json.loads((CHECKOUT / "safety/policy.schema.json").read_bytes())
# What a section needs beside the key that is tried.
NEEDED = {
    "approvals": {"timeout": "1h"},
    "publishing": {"paths": ["/site/"]},
    "mesh": {"name": "a", "description": "A"},
}


def keys(schema=SCHEMA, above=()):
    others = schema.get("additionalProperties")
    for key, inner in {**schema.get("properties", {}), **({"*": others} if others else {})}.items():
        yield (*above, key), inner
        yield from keys(inner, (*above, key))


def nested(path, value):
    for key in reversed(path):
        value = {key: {**NEEDED.get(key, {}), **value} if isinstance(value, dict) else value}
    return value


def said(source):
    with pytest.raises(Refusal) as refusal:
        compile_policy(source.encode())
    return str(refusal.value)


def test_every_key_has_a_description_of_one_line():
    described = {path: inner.get("description", "") for path, inner in keys()}
    assert [path for path, text in described.items() if "\n" in text or text[-1:] != "."] == []


def test_what_an_editor_offers_is_valid():
    for path, inner in [*keys(), *SCHEMA["$defs"].items()]:
        for rule in (inner, inner.get("items", {})):
            validator = jsonschema.Draft202012Validator({**rule, "$defs": SCHEMA["$defs"]})
            offered = rule.get("examples", []) + ([rule["default"]] if "default" in rule else [])
            assert all(map(validator.is_valid, offered)), path


def test_each_default_is_what_leaving_the_key_out_means():
    def meaning(given):
        compiled = compile_policy(json.dumps(given).encode())
        checkin, parts = runner.settings(Policy(compiled)), compiled.pop("parts", {})
        parts.get("mesh", {}).setdefault("hourly_limit", _HOURLY_LIMIT)
        parts.get("approvals", {}).pop("clarifications", None)  # it shows under `tools`
        return {**compiled, "source": "", "parts": {**parts, "checkin": checkin}}

    for path, inner in keys():
        if "default" in inner:
            given = nested(path[:-1], {path[-1]: inner["default"]})
            assert meaning(given) == meaning(nested(path[:-1], {})), path


def test_a_slip_in_any_key_gets_that_key():
    for path, _ in keys():
        if path[-1] != "*":
            slip = path[-1][:-2] + path[-1][:-3:-1]  # its last two letters, the other way round
            slip += "e" * (slip == path[-1])
            place, problem = schema_errors.first_error(nested(path[:-1], {slip: 1}), SCHEMA)
            assert place == [*path[:-1], slip] and f"Did you mean `{path[-1]}`?" in problem


@pytest.mark.parametrize(
    ("source", "line", "hint"),
    [
        ("autonomy:\n  a:\n    acton: ask", 3, "Did you mean `action`?"),
        ("checkin:\n  permissions:\n    alow: []", 3, "Did you mean `allow`?"),
        ("Memory: {}", 1, "Did you mean `memory`?"),
        ("version: 1\n\non: push", 3, "has no such key."),
        ("rules:\n  - guard-file\n  - lockfiles", 3, "Did you mean `lock-files`?"),
        ("autonomy:\n  a: {action: Never}", 2, "Did you mean `never`?"),
        ("autonomy:\n  a: {action: ask, effect: wirte}", 2, "Did you mean `write`?"),
        ("checkin: {permissions: al}", 1, "Did you mean `all`?"),
        ("git: {guard: flase}", 1, "Did you mean `false`?"),
        ("git:\nguard: false", 2, "`guard` belongs under `git`."),
        ("protected_branches: []", 1, "`protected_branches` belongs under `git`."),
        ("per-clone: []", 1, "Did you mean `per_clone`? `per_clone` belongs under `memory`."),
        ("git:\n  exempt: []", 2, "`exempt` belongs at the top level"),
        ("owners:\n  protected: [a]", 2, "`protected` belongs at the top level"),
        ("autonomy:\n  action: ask", 2, "`action` belongs under `autonomy.NAME`."),
        ("protected:\n  exempt: [a]", 1, "`exempt` belongs at the top level"),
        ("git.guard: false", 1, "Write `git:`, and `guard` indented"),
        ("git: {zzz: 1}", 1, "There are: guard, allow"),
        ("version:\xa01\n\n# A note\ngit: {}", 4, "no-break space"),
    ],
)
def test_a_mistake_gets_its_line_and_what_was_meant(source, line, hint):
    assert said(source).startswith(f".github/tierkeep/policy.yml, line {line}: ")
    assert hint in said(source)


def test_check_init_and_the_hook_all_say_it(project):
    project.set_policy(example("troubleshooting.md", "A change to the policy has no effect"))
    wanted = example("troubleshooting.md", "A change to the policy has no effect", 1).strip()
    for name in ("check", "init"):
        done = project.tierkeep(name)
        assert done.returncode == 1 and wanted in done.stdout + done.stderr
    assert wanted in project.tierkeep("status").stderr
    assert wanted in project.fire("sessionStart")["additionalContext"]


def test_the_installed_policy_names_the_schema_beside_it(project):
    first = example("guard.md", "The policy in an editor")
    assert project.read(".github/tierkeep/policy.yml").startswith(first)
    assert json.loads(project.read(f".github/tierkeep/{first.split('=')[1].strip()}")) == SCHEMA
