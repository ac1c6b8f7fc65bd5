"""Governed data files: the handler of data_write, and the checks against their schemas."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Sequence
from typing import Any, TypedDict

from tierkeep.features.governed_data import json_schema
from tierkeep.guard import protected_files
from tierkeep.guard.paths import PathGuard
from tierkeep.policy import agents
from tierkeep.policy.model import PathRule, Policy
from tierkeep.shell.model import Write
from tierkeep.tools import validation
from tierkeep.tools.dispatch import ToolContext
from tierkeep.tools.normalisation import from_json_text, is_placeholder
from tierkeep.workspace.documents import pointers
from tierkeep.workspace.documents.document import SUFFIXES, DataDocument, read_data_file
from tierkeep.workspace.documents.nodes import json_equal
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import FileWrite, Writer
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line

TOOL = "data_write"


def _governing_rules(guard: PathGuard, given: str) -> tuple[str, list[PathRule]]:
    """Return a file's real name, and the data rule for each name that leads to it."""
    path = os.path.join(guard.repo.root, given)
    name = guard.repo.relative(path)
    if not name:
        raise Refusal(f"{one_line(given)} is not a file of this work tree.")
    if violation := guard.check_write(Write("write", path)):
        raise Refusal(violation.reason)
    names, policy = guard.resolver.names(path, follow=True), guard.policy
    rules = [rule for n in names if (rule := policy.ownership_rule("data", n, guard.resolver.fold))]
    if not rules:
        patterns = [rule.pattern for rule in policy.paths if rule.names_tool(guard.tool)]
        raise Refusal(
            f"{one_line(name)} is not governed data, so edit it like any file. {guard.tool} is "
            f"for: {one_line(', '.join(patterns), 500) or 'nothing in this policy'}."
        )
    return name, rules


def _check_schema(repo: Repo, policy: Policy, rule: PathRule, name: str, value: object) -> None:
    if rule.schema and (
        problems := json_schema.DataSchema(repo, policy, rule.schema).problems(value)
    ):
        raise Refusal(f"{one_line(name)} must fit {one_line(rule.schema)}: {'; '.join(problems)}.")


def validate_file(
    repo: Repo, policy: Policy, rule: PathRule, name: str, content: bytes | None
) -> None:
    _check_schema(repo, policy, rule, name, DataDocument(name, content).value)


def _apply_steps(document: DataDocument, steps: Sequence[Callable[[Any], Any]]) -> list[Any]:
    """Return the final value, preceded by each intermediate one if the file has comments."""
    values, has_comments = [document.value], document.is_yaml and "#" in document.text
    for step in steps:
        # Copy through JSON, since deepcopy would keep a YAML alias the same object as its anchor.
        value = step(json.loads(json.dumps(values[-1])))
        values = [*values, value] if has_comments else [values[0], value]
    return values[1:] or values


def _file_problem(repo: Repo, policy: Policy, name: str, rule: PathRule, fold: bool) -> str | None:
    other = policy.rule_for(name, fold, ignoring=("owner", "data"))
    if other and other.name in ("protected", "ask"):
        return f"{one_line(name)} is under `{other.name}` too, which holds for its tools as well."
    if other or not (rule.schema or rule.names_tool(TOOL)) or not name.lower().endswith(SUFFIXES):
        return None
    try:
        validate_file(repo, policy, rule, name, read_data_file(repo, name))
    except (Refusal, OSError) as error:
        return str(error)
    return None


def find_problems(repo: Repo, policy: Policy) -> list[str]:
    """Find unknown agents, unusable schemas and invalid data files, for `tierkeep check`."""
    named = [rule.owner for rule in policy.paths if rule.owner]
    if policy.publishing:
        named += policy.publishing["reviewers"]
    if policy.changes:
        named += policy.changes["critical"]["reviewers"]
    found: list[str | None] = [
        f"The policy names the agent {one_line(name)}, and there is none. Add it with "
        "`tierkeep agent new`."
        for name in named
        if name != agents.DEFAULT and not agents.find_by_name(repo, name)
    ]
    rules, fold = [rule for rule in policy.paths if rule.name == "data"], repo.ignores_case()
    for schema in dict.fromkeys(rule.schema for rule in rules if rule.schema):
        try:
            json_schema.DataSchema(repo, policy, schema)
        except (Refusal, OSError) as error:
            found.append(str(error))
    for name in protected_files.protected_under(repo, policy, "", fold) if rules else ():
        if rule := policy.ownership_rule("data", name, fold):
            found.append(_file_problem(repo, policy, name, rule, fold))
    return list(dict.fromkeys(filter(None, found)))


class _RequiredWriteArguments(TypedDict):
    path: str


class DataWriteArguments(_RequiredWriteArguments, total=False):
    edits: list[dict[str, Any]]
    value: object
    drop_comments: bool


def _edits(arguments: DataWriteArguments) -> list[dict[str, Any]]:
    """The schema allows any JSON as a `value`, so placeholders must be recognised here."""
    whole, edits = from_json_text(arguments.get("value")), arguments.get("edits")
    if is_placeholder(whole) == (not edits):
        raise Refusal("Nothing was written. Give either `edits` or the whole new `value`.")
    if edits:
        return [
            {"op": "remove", "at": edit["at"]}
            if edit["op"] == "remove" and is_placeholder(edit.get("value"))
            else edit
            for edit in edits
        ]
    if not isinstance(whole, (dict, list)):
        raise Refusal("Nothing was written. `value` must be an object or an array.")
    # If it came as JSON text, it was checked only as a string, where escapes can hide anything.
    for problem in validation.problems({}, whole, "value"):
        raise Refusal(f"Nothing was written: {problem}.")
    validation.screen({"value": whole})
    return [{"op": "set", "at": "", "value": whole}]


def write(context: ToolContext, arguments: DataWriteArguments) -> dict[str, object]:
    """Read, change, validate and write a file under one lock.

    The edits are applied to the text one step after another, and only the result is validated.
    """
    steps = pointers.compile_edits(_edits(arguments))
    drop_comments = arguments.get("drop_comments", False)
    repo, policy, agent = context.repo, context.policy, context.caller.agent
    guard = PathGuard(repo, policy, agent, os.environ)
    guard.tool = TOOL
    with Writer(repo) as writer:
        try:
            name, rules = _governing_rules(guard, arguments["path"])
            before = read_data_file(repo, name)
            document = DataDocument(name, before)
            *intermediate, value = _apply_steps(document, steps)
            for rule in rules:
                _check_schema(repo, policy, rule, name, value)
            if before is not None and json_equal(value, document.value):
                return {"path": name, "changed": False}
            for earlier in intermediate:
                content = document.with_value(earlier, drop_comments=drop_comments)
                document = DataDocument(name, content)
            after = document.with_value(value, drop_comments=drop_comments)
        except Refusal as refusal:
            raise Refusal(f"Nothing was written. {refusal}") from None
        writer.commit(TOOL, [FileWrite(name, before, after)], context.now, agent=agent)
    return {"path": name, "changed": True}
