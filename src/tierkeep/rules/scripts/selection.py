"""Selects the workflows that an event triggers. This runs for every call, so it imports little."""

from __future__ import annotations

from tierkeep.policy.model import match_wildcard

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

    from tierkeep.policy.compiled import ChangeTrigger, HookTrigger, ToolTrigger, Trigger, Workflow

    # The JSON that an expression reads as `event`. `compiler.expression_checks` lists its keys.
    Event = dict[str, Any]
    FilterName = Literal["paths", "branches", "tags"]

# The names that other hosts and models have for the tools of Copilot's CLI.
_TERMINALS = ("Bash", "run_in_terminal", "runTerminalCommand", "shell", "local_shell")
_TOOL_ALIASES = {
    "bash": _TERMINALS,
    "powershell": (*_TERMINALS, "PowerShell"),
    "create": ("Write", "create_file"),
    "edit": ("Edit", "MultiEdit", "replace_string_in_file", "multi_replace_string_in_file"),
    "view": ("Read", "read_file"),
}
_IGNORE_KEYS: dict[str, Literal["paths-ignore", "branches-ignore", "tags-ignore"]] = {
    "paths": "paths-ignore",
    "branches": "branches-ignore",
    "tags": "tags-ignore",
}


def _wildcard_matches(pattern: str, text: str) -> bool:
    """Match a glob in which a star stands for any text, including slashes."""
    if "?" in pattern or "[" in pattern:
        from fnmatch import fnmatchcase

        return fnmatchcase(text, pattern)
    if "*" not in pattern:
        return pattern == text
    return match_wildcard(pattern, text) if text else not pattern.strip("*")


def _glob_matches(pattern: str, path: str) -> bool:
    """Match a whole path from the root. `*` stays within a name, and `**` is any number of them."""
    names = path.split("/")
    reached = {0}  # How many names the steps so far can have matched.
    for step in pattern.split("/"):
        if step == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            candidates = [at for at in reached if at < len(names)]
            reached = {at + 1 for at in candidates if _wildcard_matches(step, names[at])}
        if not reached:
            return False
    return len(names) in reached


def _list_matches(patterns: list[str], name: str, ignore_case: bool) -> bool:
    """The last pattern that matches decides. One that starts with `!` excludes the name."""
    for pattern in reversed(patterns):
        bare = pattern.removeprefix("!")
        if _glob_matches(bare.lower(), name.lower()) if ignore_case else _glob_matches(bare, name):
            return bare == pattern
    return bool(patterns) and all(pattern[0] == "!" for pattern in patterns)


def _passes(trigger: ChangeTrigger, key: FilterName, name: str, ignore_case: bool = False) -> bool:
    """Whether a name passes a trigger's `KEY` and `KEY-ignore`."""
    if _list_matches(trigger.get(_IGNORE_KEYS[key], []), name, ignore_case):
        return False
    return not trigger.get(key) or _list_matches(trigger[key], name, ignore_case)


def find_triggers(workflows: list[Workflow], kind: str, lifecycle: str) -> list[Trigger]:
    triggers = [trigger for workflow in workflows for trigger in workflow["triggers"]]
    return [t for t in triggers if t["kind"] == kind and t["lifecycle"] == lifecycle]


def _names_tool(pattern: str, tool: str) -> bool:
    return _wildcard_matches(pattern, tool) or tool in _TOOL_ALIASES.get(pattern, ())


def _argument_matches(pattern: str, value: object, root: str) -> bool:
    if not isinstance(value, str):
        from tierkeep.rules.scripts.expressions import to_text

        value = to_text(value)
    path = value.replace("\\", "/").removeprefix(root.replace("\\", "/") + "/")
    forms = {pattern, pattern.replace("**/", "")}
    return any(_wildcard_matches(form, one) for form in forms for one in {value, path})


def _tool_fires(trigger: ToolTrigger, event: Event, root: str) -> bool:
    name, arguments = event["tool"]["name"], event["tool"]["args"]
    if not _names_tool(trigger["name"], name):
        # Some models have only a patch tool, so a trigger on `create` or `edit` covers that too.
        file = event.get("file", {})
        is_patch_tool = name in ("apply_patch", "str_replace_editor")
        if not is_patch_tool or file.get("action") != trigger["name"]:
            return False
        arguments = {"path": file["path"], **arguments}
    globs = trigger.get("args", {}).items()
    return all(k in arguments and _argument_matches(glob, arguments[k], root) for k, glob in globs)


def _hook_fires(trigger: HookTrigger, event: Event) -> bool:
    tools = trigger.get("tools") if "tool" in event else None
    named = not tools or any(_names_tool(name, event["tool"]["name"]) for name in tools)
    return named and event["hook"]["type"] in trigger["types"]


def _file_fires(trigger: ChangeTrigger, event: Event, ignore_case: bool) -> bool:
    action, path = event["file"]["action"], event["file"]["path"]
    return action in trigger["types"] and _passes(trigger, "paths", path, ignore_case)


def _files_pass(trigger: ChangeTrigger, files: list[dict[str, str]], ignore_case: bool) -> bool:
    if "paths" not in trigger and "paths-ignore" not in trigger:
        return True
    return any(_passes(trigger, "paths", file["path"], ignore_case) for file in files)


def _commit_fires(trigger: ChangeTrigger, event: Event, ignore_case: bool) -> bool:
    commit = event["commit"]
    on_branch = _passes(trigger, "branches", commit["branch"])
    return on_branch and _files_pass(trigger, commit["files"], ignore_case)


def _push_fires(trigger: ChangeTrigger, event: Event, ignore_case: bool) -> bool:
    ref = event["push"]["ref"]
    key: FilterName = "tags" if ref.startswith("refs/tags/") else "branches"
    filtered = {name.partition("-")[0] for name in trigger} & {"tags", "branches"}
    if filtered and (key not in filtered or not _passes(trigger, key, ref.split("/", 2)[-1])):
        return False
    return key == "tags" or _files_pass(trigger, event["push"]["files"], ignore_case)


def _fires(trigger: Trigger, event: Event, root: str, ignore_case: bool) -> bool:
    if trigger["lifecycle"] != event["lifecycle"]:
        return False
    if trigger["kind"] == "tool":
        return "hook" in event and "tool" in event and _tool_fires(trigger, event, root)
    if trigger["kind"] == "hooks":
        return "hook" in event and _hook_fires(trigger, event)
    test = {"file": _file_fires, "commit": _commit_fires, "push": _push_fires}[trigger["kind"]]
    return trigger["kind"] in event and test(trigger, event, ignore_case)


class WorkflowJob:
    """One run of a workflow. It goes ahead if any of `conditions` is true or is an empty string."""

    def __init__(self, workflow: Workflow, event: Event, conditions: list[str]) -> None:
        self.workflow = workflow
        self.event = event
        self.conditions = conditions


def select_jobs(
    workflows: list[Workflow], events: list[Event], root: str, ignore_case: bool
) -> list[WorkflowJob]:
    """A workflow runs once for each event that it matches, by however many triggers.

    A call has an event for each of its files, but a plain tool or hook trigger fires only once.
    """
    found = []
    for workflow in workflows:
        remaining = workflow["triggers"]
        for event in events:
            if fired := [t for t in remaining if _fires(t, event, root, ignore_case)]:
                conditions = [t.get("if", "") if t["kind"] == "tool" else "" for t in fired]
                found.append(WorkflowJob(workflow, event, conditions))
                once = [t for t in fired if t["kind"] in ("tool", "hooks") and "if" not in t]
                remaining = [trigger for trigger in remaining if trigger not in once]
    return found
