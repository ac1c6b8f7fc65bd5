"""Governed data files: changing one against its schema, and finding those that break theirs."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Sequence
from typing import Any

from tierkeep.features.data import json_schema
from tierkeep.guard import protected_files
from tierkeep.guard.paths import PathGuard
from tierkeep.policy import agents
from tierkeep.policy.model import PathRule, Policy
from tierkeep.shell.model import Write
from tierkeep.workspace.documents.document import SUFFIXES, DataDocument, read_data_file
from tierkeep.workspace.documents.nodes import json_equal
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import FileWrite, Writer
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line

TOOL = "data_write"
Step = Callable[[Any], Any]


def _governed(guard: PathGuard, given: str) -> tuple[str, list[PathRule]]:
    """A file's real name, and its rule under each of its names."""
    path = os.path.join(guard.repo.root, given)
    name = guard.repo.relative(path)
    if not name:
        raise Refusal(f"{one_line(given)} is not a file of this work tree.")
    if objection := guard.check_write(Write("write", path)):
        raise Refusal(objection.reason)
    names, policy = guard.resolver.names(path, follow=True), guard.policy
    rules = [rule for n in names if (rule := policy.ownership_rule("data", n, guard.resolver.fold))]
    if not rules:
        kept = [rule.pattern for rule in policy.paths if rule.names_tool(guard.tool)]
        raise Refusal(
            f"{one_line(name)} is not governed data, so edit it like any file. {guard.tool} is "
            f"for: {one_line(', '.join(kept), 500) or 'nothing in this policy'}."
        )
    return name, rules


def check(repo: Repo, policy: Policy, rule: PathRule, name: str, value: Any) -> None:
    if rule.schema and (problems := json_schema.Schema(repo, policy, rule.schema).problems(value)):
        raise Refusal(f"{one_line(name)} must fit {one_line(rule.schema)}: {'; '.join(problems)}.")


def _values(document: DataDocument, steps: Sequence[Step]) -> list[Any]:
    """The last value, and before it those on the way, where they could matter to a comment."""
    values, has_comments = [document.value], document.is_yaml and "#" in document.text
    for step in steps:
        # Through JSON, since a deep copy would keep an alias one object with its anchor.
        value = step(json.loads(json.dumps(values[-1])))
        values = [*values, value] if has_comments else [values[0], value]
    return values[1:] or values


def update(
    repo: Repo,
    policy: Policy,
    agent: str,
    path: str,
    change: Step | Sequence[Step],
    now: float,
    *,
    tool: str = TOOL,
    drop_comments: bool = False,
) -> tuple[str, bool]:
    """Read, change, validate and write under one lock. Returns the name, and whether it changed.

    `change` is given the file's value, or None if it has none, and returns the new one. It may
    alter what it is given, and raise Refusal. Several steps are laid into the text one after
    another, and validated together. The policy must keep the file for `tool`.
    """
    guard = PathGuard(repo, policy, agent, os.environ)
    guard.tool = tool
    with Writer(repo) as writer:
        try:
            name, rules = _governed(guard, path)
            before = read_data_file(repo, name)
            document = DataDocument(name, before)
            values = _values(document, [change] if callable(change) else change)
            value = values[-1]
            for rule in rules:
                check(repo, policy, rule, name, value)
            if before is not None and json_equal(value, document.value):
                return name, False
            for between in values[:-1]:
                document = DataDocument(
                    name, document.with_value(between, drop_comments=drop_comments)
                )
            after = document.with_value(value, drop_comments=drop_comments)
        except Refusal as refusal:
            raise Refusal(f"Nothing was written. {refusal}") from None
        writer.commit(tool, [FileWrite(name, before, after)], now, agent=agent)
    return name, True


def _file_problem(repo: Repo, policy: Policy, name: str, rule: PathRule, fold: bool) -> str | None:
    other = policy.rule_for(name, fold, ignoring=("owner", "data"))
    if other and other.name in ("protected", "ask"):
        return f"{one_line(name)} is under `{other.name}` too, which holds for its tools as well."
    if other or not (rule.schema or rule.names_tool(TOOL)) or not name.lower().endswith(SUFFIXES):
        return None
    try:
        check(repo, policy, rule, name, DataDocument(name, read_data_file(repo, name)).value)
    except (Refusal, OSError) as error:
        return str(error)
    return None


def find_problems(repo: Repo, policy: Policy) -> list[str]:
    """For `tierkeep check`."""
    named = [rule.owner for rule in policy.paths if rule.owner]
    named += policy.publishing["reviewers"] if policy.publishing else []
    named += policy.changes["critical"]["reviewers"] if policy.changes else []
    found: list[str | None] = [
        f"The policy names the agent {one_line(name)}, and there is none. Add it with "
        "`tierkeep agent new`."
        for name in named
        if name != agents.DEFAULT and not agents.find_by_name(repo, name)
    ]
    rules, fold = [rule for rule in policy.paths if rule.name == "data"], repo.ignores_case()
    for schema in dict.fromkeys(rule.schema for rule in rules if rule.schema):
        try:
            json_schema.Schema(repo, policy, schema)
        except (Refusal, OSError) as error:
            found.append(str(error))
    for name in protected_files.protected_under(repo, policy, "", fold) if rules else ():
        if rule := policy.ownership_rule("data", name, fold):
            found.append(_file_problem(repo, policy, name, rule, fold))
    return list(dict.fromkeys(filter(None, found)))
