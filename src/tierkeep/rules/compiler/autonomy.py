"""`autonomy`, as rules."""

from __future__ import annotations

import shlex
from typing import Any

from tierkeep.policy.compiled import Condition, FileAction, PathsTest
from tierkeep.policy.compiler.builder import Place, PolicyBuilder
from tierkeep.rules.compiler import rule_builder
from tierkeep.rules.compiler.comparisons import compile_comparison
from tierkeep.rules.compiler.rule_builder import as_list

_KEYS = ("agent", "tool", "command", "effect", "paths", "where")
_ACTIONS: dict[str, list[FileAction]] = {
    "write": ["create", "edit"],
    "delete": ["delete"],
    "git": [],
}


def _words(draft: PolicyBuilder, place: Place, text: str) -> list[str]:
    try:
        words = shlex.split(" ".join(text.split()).replace("\\", "\\\\"))
    except ValueError:
        words = []
    joined = any(word.endswith(";") for word in words)
    if not words or joined or {"|", "||", "&&", ">"} & set(words):
        problem = f"{text[:60]!r} must be one program and some of its words, as in `npm publish`."
        raise draft.file.refusal(place, problem)
    return words


def _where(draft: PolicyBuilder, place: Place, text: str, tools: list[str]) -> Condition:
    try:
        return (
            "argument",
            compile_comparison(text, of_one_tool=bool(tools) and "*" not in "".join(tools)),
        )
    except ValueError as error:
        raise draft.file.refusal(place, f"{text[:60]!r} cannot be used: {error}.") from None


def _refuse_lists_in_one_text(draft: PolicyBuilder, place: Place, given: dict[str, Any]) -> None:
    """`agent: a, b` is one name to YAML, so the class would never hold."""
    for key in ("agent", "command", "paths"):
        text = given.get(key)
        if isinstance(text, str) and ("," if key == "agent" else ", ") in text:
            problem = (
                f"{text[:60]!r} would be read as one. Several go in a list, as in [a, b]. "
                "If it is one, put it in a list of its own, in quotes."
            )
            raise draft.file.refusal([*place, key], problem)


def _conditions(draft: PolicyBuilder, place: Place, given: dict[str, Any]) -> list[Condition]:
    """The cheap ones first."""
    _refuse_lists_in_one_text(draft, place, given)
    agents, tools, commands, effects, paths, tests = (as_list(given.get(key)) for key in _KEYS)
    agents, tools = (
        [name.strip() for name in agents],
        rule_builder.checked_tool_names(draft, [*place, "tool"], tools),
    )
    when: list[Condition] = []
    if agents:
        when.append(("agent", agents))
    if tools:
        when.append(("tool", tools))
    if commands:
        when.append(("command", [_words(draft, [*place, "command"], text) for text in commands]))
    if paths:
        if "git" in effects:
            problem = "`paths` go with the effects write and delete. For commits, use the tool "
            raise draft.file.refusal([*place, "effect"], problem + "dev_commit with `paths`.")
        actions = [action for effect in effects or _ACTIONS for action in _ACTIONS[effect]]
        patterns = draft.patterns([*place, "paths"], paths, "deny")
        named = bool(tools) and not effects
        terms: PathsTest = {"actions": actions, "named": named, "patterns": patterns}
        when.append(("paths", terms))
    elif effects:
        when.append(("effect", effects))
    return when + [_where(draft, [*place, "where"], text, tools) for text in tests]


def _about(given: dict[str, Any]) -> str:
    said = [
        f"{key} {(' and ' if key == 'where' else ' or ').join(as_list(given[key]))}"
        for key in _KEYS
        if key in given
    ]
    if "unless" in given:
        said.append(f"unless {_about(given['unless'])}")
    return ", ".join(said)


def _is_on_reads(given: dict[str, Any]) -> bool:
    if "command" in given or "effect" in given:
        return False
    if "tool" in given:
        return any(map(rule_builder.may_match_read_tool, as_list(given["tool"])))
    return "paths" not in given


def add_to(draft: PolicyBuilder) -> None:
    for name, given in (draft.setting("autonomy") or {}).items():
        place = ["autonomy", str(name)]
        when = _conditions(draft, place, given)
        if not when:
            problem = f"`{name}` must say which calls it is for, with one of: {', '.join(_KEYS)}."
            raise draft.file.refusal(place, problem)
        if "unless" in given:
            when.append(("unless", _conditions(draft, [*place, "unless"], given["unless"])))
        rule = rule_builder.compile_policy_rule(str(name), given, when, _about(given))
        rule_builder.add_rule(draft, rule, on_reads=_is_on_reads(given))
