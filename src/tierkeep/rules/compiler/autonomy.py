"""Compiles the `autonomy` section of policy.yml. Each class of calls in it becomes one rule."""

from __future__ import annotations

import shlex
from typing import Final, cast

from tierkeep.policy.compiled import Condition, Effect, FileAction, PathsTest
from tierkeep.policy.compiler.builder import Place, PolicyBuilder
from tierkeep.rules.compiler import rule_builder
from tierkeep.rules.compiler.comparisons import compile_comparison
from tierkeep.rules.compiler.rule_builder import RuleSettings, as_list

_KEYS: Final = ("agent", "tool", "command", "effect", "paths", "where")
_FILE_ACTIONS: dict[str, list[FileAction]] = {"write": ["create", "edit"], "delete": ["delete"]}


class AutonomyClass(RuleSettings, total=False):
    agent: str | list[str]
    tool: str | list[str]
    command: str | list[str]
    effect: str | list[str]
    paths: str | list[str]
    where: str | list[str]
    unless: AutonomyClass


def _command_words(builder: PolicyBuilder, place: Place, text: str) -> list[str]:
    try:
        words = shlex.split(" ".join(text.split()).replace("\\", "\\\\"))
    except ValueError:
        words = []
    if not words or any(word.endswith(";") or word in ("|", "||", "&&", ">") for word in words):
        problem = f"{text[:60]!r} must be one program and some of its words, as in `npm publish`."
        raise builder.file.refusal(place, problem)
    return words


def _where(builder: PolicyBuilder, place: Place, text: str, tools: list[str]) -> Condition:
    names_one_tool = bool(tools) and "*" not in "".join(tools)
    try:
        return ("argument", compile_comparison(text, names_one_tool=names_one_tool))
    except ValueError as error:
        raise builder.file.refusal(place, f"{text[:60]!r} cannot be used: {error}.") from None


def _refuse_comma_lists(builder: PolicyBuilder, place: Place, spec: AutonomyClass) -> None:
    """YAML reads `agent: a, b` as one name, so the class would never match."""
    for key, comma in (("agent", ","), ("command", ", "), ("paths", ", ")):
        text = spec.get(key)
        if isinstance(text, str) and comma in text:
            problem = (
                f"{text[:60]!r} would be read as one. Several go in a list, as in [a, b]. "
                "If it is one, put it in a list of its own, in quotes."
            )
            raise builder.file.refusal([*place, key], problem)


def _conditions(builder: PolicyBuilder, place: Place, spec: AutonomyClass) -> list[Condition]:
    """The conditions of a class, with the cheapest to evaluate first."""
    _refuse_comma_lists(builder, place, spec)
    when: list[Condition] = []
    if agents := as_list(spec.get("agent")):
        when.append(("agent", [name.strip() for name in agents]))
    if tools := rule_builder.checked_tool_names(builder, [*place, "tool"], spec.get("tool")):
        when.append(("tool", tools))
    if commands := as_list(spec.get("command")):
        words = [_command_words(builder, [*place, "command"], text) for text in commands]
        when.append(("command", words))
    effects = cast("list[Effect]", as_list(spec.get("effect")))  # The schema has checked them.
    if paths := as_list(spec.get("paths")):
        if "git" in effects:
            problem = "`paths` go with the effects write and delete. For commits, use the tool "
            raise builder.file.refusal([*place, "effect"], problem + "dev_commit with `paths`.")
        actions = [one for effect in effects or _FILE_ACTIONS for one in _FILE_ACTIONS[effect]]
        patterns = builder.patterns([*place, "paths"], paths, "deny")
        named = bool(tools) and not effects
        when.append(("paths", PathsTest(actions=actions, named=named, patterns=patterns)))
    elif effects:
        when.append(("effect", effects))
    comparisons = as_list(spec.get("where"))
    return when + [_where(builder, [*place, "where"], text, tools) for text in comparisons]


def _describe(spec: AutonomyClass) -> str:
    clauses = [
        f"{key} {(' and ' if key == 'where' else ' or ').join(as_list(spec[key]))}"
        for key in _KEYS
        if key in spec
    ]
    if "unless" in spec:
        clauses.append(f"unless {_describe(spec['unless'])}")
    return ", ".join(clauses)


def _may_match_reads(spec: AutonomyClass) -> bool:
    if "command" in spec or "effect" in spec:
        return False
    if "tool" in spec:
        return any(map(rule_builder.may_match_read_tool, as_list(spec["tool"])))
    return "paths" not in spec


def add_to(builder: PolicyBuilder) -> None:
    for name, spec in (builder.setting("autonomy") or {}).items():
        place = ["autonomy", str(name)]
        when = _conditions(builder, place, spec)
        if not when:
            problem = f"`{name}` must say which calls it is for, with one of: {', '.join(_KEYS)}."
            raise builder.file.refusal(place, problem)
        if "unless" in spec:
            when.append(("unless", _conditions(builder, [*place, "unless"], spec["unless"])))
        rule = rule_builder.compile_policy_rule(str(name), spec, when, _describe(spec))
        rule_builder.add_rule(builder, rule, on_reads=_may_match_reads(spec))
