"""Compiles a workflow's `on` into the triggers that `rules.scripts.selection` matches."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Final, Literal

from tierkeep.guard.readonly_tools import is_read_only
from tierkeep.policy.compiled import (
    ChangeKind,
    ChangeTrigger,
    FileAction,
    HookTrigger,
    Lifecycle,
    ToolTrigger,
    Trigger,
)
from tierkeep.rules.scripts.compiler import expression_checks
from tierkeep.rules.scripts.compiler.fields import Field

FilterKey = Literal["paths", "paths-ignore", "branches", "branches-ignore", "tags", "tags-ignore"]

MAX_PATTERNS = 200
_PATHS: Final = ("paths", "paths-ignore")
_BRANCHES: Final = ("branches", "branches-ignore")
_FILTERS: dict[ChangeKind, tuple[FilterKey, ...]] = {
    "file": _PATHS,
    "commit": (*_PATHS, *_BRANCHES),
    "push": (*_PATHS, *_BRANCHES, "tags", "tags-ignore"),
}
_KINDS = ("tool", "tools", "hooks", *_FILTERS)
_ACTIONS: tuple[FileAction, ...] = ("create", "edit", "delete")
_HOOKS: dict[Lifecycle, tuple[str, ...]] = {
    "pre": ("preToolUse", "sessionStart", "subagentStart", "userPromptSubmitted", "preCompact"),
    "post": ("postToolUse", "postToolUseFailure", "agentStop", "subagentStop"),
}
_UNSUPPORTED_HOOKS = ("sessionEnd", "permissionRequest", "notification", "errorOccurred")
_BRACES = re.compile(r"\{([^{},]*,[^{}]*)\}")


def _globs(field: Field) -> list[str]:
    found: list[str] = []
    for item in field.items():
        text = item.text().strip().replace("\\", "/")
        if text in ("", "!") or len(text) > 300 or not text.isprintable():
            raise item.error(f"a pattern in `{field.key}` must be one line of 1 to 300 characters.")
        text = re.sub(r"/$", "/**", re.sub(r"^(!?)\.?/", r"\1", text))
        # As on GitHub, `**.js` reaches into every folder, and so does `docs**`.
        text = re.sub(r"(?<![^/!])\*\*(?=[^/*])", "**/*", text)
        unexpanded = [re.sub(r"(?<=[^/*!])\*\*(?![^/])", "*/**", text)]
        while unexpanded and len(found) <= MAX_PATTERNS:
            one = unexpanded.pop()
            if braces := _BRACES.search(one):
                start, end = braces.span()
                unexpanded += [
                    one[:start] + word + one[end:] for word in braces[1].split(",")[::-1]
                ]
            elif one:
                found.append(one)
    if len(found) > MAX_PATTERNS:
        raise field.error(f"`{field.key}` has more than {MAX_PATTERNS} patterns.")
    return found


def _lifecycle(field: Field, top: Field) -> Lifecycle:
    return (field if "lifecycle" in field else top)["lifecycle"].one_of(_HOOKS, "pre")


def _change_trigger(kind: ChangeKind, field: Field, top: Field) -> ChangeTrigger:
    keys = ["lifecycle", *_FILTERS[kind]]
    field.keys([*keys, "types"] if kind == "file" else keys)
    trigger: ChangeTrigger = {"kind": kind, "lifecycle": _lifecycle(field, top)}
    for key in _FILTERS[kind]:
        if patterns := _globs((field if key in field or key not in _PATHS else top)[key]):
            trigger[key] = patterns
    if kind == "file":
        trigger["types"] = [one.one_of(_ACTIONS) for one in field["types"].items()] or [*_ACTIONS]
    return trigger


def _tool_name(field: Field, lifecycle: str) -> str:
    name = field.text().strip()
    if not name:
        raise field.error("a tool's trigger needs a `name`.")
    if lifecycle == "post" and is_read_only(name):
        field.note(f"no workflow runs after `{name[:40]}`, since that tool only reads.")
    # Tierkeep's own tools have their bare names in every transport.
    return name.removeprefix("tierkeep-")


def _tool_trigger(field: Field, top: Field) -> ToolTrigger:
    if isinstance(field.value, str):
        field = replace(field, value={"name": field.value})
    field.keys(("name", "args", "if", "lifecycle"))
    lifecycle = _lifecycle(field, top)
    name = _tool_name(field["name"], lifecycle)
    trigger: ToolTrigger = {"kind": "tool", "lifecycle": lifecycle, "name": name}
    if arguments := {key: field["args"][key].text() for key in field["args"].keys()}:  # noqa: SIM118
        trigger["args"] = arguments
    if "if" in field:
        trigger["if"] = expression_checks.condition(field["if"])
    return trigger


def _hook_triggers(field: Field, top: Field) -> list[Trigger]:
    field.keys(("types", "tools", "lifecycle"))
    types = []
    for item in field["types"].items():
        if item.text() in _UNSUPPORTED_HOOKS:
            item.note(f"the hook `{item.text()}` is not supported, so it sets nothing off.")
        else:
            types.append(item.one_of((*_HOOKS["pre"], *_HOOKS["post"])))
    if not field["types"].items():
        has_lifecycle = "lifecycle" in field or "lifecycle" in top
        types = [
            f"{when}ToolUse" for when in ([_lifecycle(field, top)] if has_lifecycle else _HOOKS)
        ]
    found: list[Trigger] = []
    for lifecycle, known in _HOOKS.items():
        if chosen := [name for name in known if name in types]:
            trigger: HookTrigger = {"kind": "hooks", "lifecycle": lifecycle, "types": chosen}
            if tools := [_tool_name(item, lifecycle) for item in field["tools"].items()]:
                trigger["tools"] = tools
            found.append(trigger)
    return found


def compile_triggers(top: Field) -> list[Trigger]:
    on = top["on"]
    if isinstance(on.value, str | list):
        on = replace(on, value=dict.fromkeys(item.text() for item in on.items()))
    found: list[Trigger] = []
    for kind in on.keys(_KINDS):
        if kind in _FILTERS:
            found.append(_change_trigger(kind, on[kind], top))
        elif kind == "hooks":
            found += _hook_triggers(on[kind], top)
        else:
            found += [_tool_trigger(item, top) for item in on[kind].items() or [on[kind]]]
    if not on.value:
        raise on.error(f"a workflow needs `on`, with one of: {', '.join(_KINDS)}.")
    for key in _PATHS:
        if key in top and not any(trigger["kind"] in _FILTERS for trigger in found):
            raise top[key].error(f"`{key}` needs a `file`, `commit` or `push` trigger.")
    return found


def describe(trigger: Trigger) -> str:
    if trigger["kind"] == "hooks":
        return ", ".join(trigger["types"])
    when = "before" if trigger["lifecycle"] == "pre" else "after"
    names = [trigger["name"]] if trigger["kind"] == "tool" else trigger.get("paths", [])
    shown = [*names[:3], "..."] if len(names) > 3 else names
    return f"{when} {trigger['kind']} {', '.join(shown)}".strip()
