"""Which workflows an event sets off. Every call pays for this, so it imports next to nothing."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

    from tierkeep.policy.compiled import ChangeTrigger, HookTrigger, ToolTrigger, Trigger, Workflow

    # What a step reads as `event`.
    Event = dict[str, Any]

    from tierkeep.policy.compiled import ChangeFilters

# The names that other hosts and models have for the tools of Copilot's CLI.
_TERMINALS = ("Bash", "run_in_terminal", "runTerminalCommand", "shell", "local_shell")
_ALSO = {
    "bash": _TERMINALS,
    "powershell": (*_TERMINALS, "PowerShell"),
    "create": ("Write", "create_file"),
    "edit": ("Edit", "MultiEdit", "replace_string_in_file", "multi_replace_string_in_file"),
    "view": ("Read", "read_file"),
}


def find_triggers(workflows: list[Workflow], kind: str, lifecycle: str) -> list[Trigger]:
    every = [trigger for workflow in workflows for trigger in workflow["triggers"]]
    return [t for t in every if t["kind"] == kind and t["lifecycle"] == lifecycle]


def _names_tool(pattern: str, tool: str) -> bool:
    return _wildcard_matches(pattern, tool) or tool in _ALSO.get(pattern, ())


def _argument_fits(pattern: str, value: object, root: str) -> bool:
    if not isinstance(value, str):
        from tierkeep.rules.scripts.expressions import to_text

        value = to_text(value)
    path = value.replace("\\", "/").removeprefix(root.replace("\\", "/") + "/")
    forms = {pattern, pattern.replace("**/", "")}
    return any(_wildcard_matches(form, one) for form in forms for one in {value, path})


def _tool(trigger: ToolTrigger, event: Event, root: str) -> bool:
    name, given = event["tool"]["name"], event["tool"]["args"]
    if not _names_tool(trigger["name"], name):
        # A model that has only a tool for patches creates and edits with that.
        file = event.get("file", {})
        if (
            name not in ("apply_patch", "str_replace_editor")
            or file.get("action") != trigger["name"]
        ):
            return False
        given = {"path": file["path"], **given}
    wanted = trigger.get("args", {}).items()
    return all(key in given and _argument_fits(glob, given[key], root) for key, glob in wanted)


def _hook(trigger: HookTrigger, event: Event) -> bool:
    tools = trigger.get("tools") if "tool" in event else None
    named = not tools or any(_names_tool(name, event["tool"]["name"]) for name in tools)
    return named and event["hook"]["type"] in trigger["types"]


def _file(trigger: ChangeTrigger, event: Event, fold: bool) -> bool:
    file = event["file"]
    return file["action"] in trigger["types"] and _passes_filter(
        trigger, "paths", file["path"], fold
    )


def _any_path(trigger: ChangeTrigger, files: list[dict[str, str]], fold: bool) -> bool:
    if "paths" not in trigger and "paths-ignore" not in trigger:
        return True
    return any(_passes_filter(trigger, "paths", file["path"], fold) for file in files)


def _commit(trigger: ChangeTrigger, event: Event, fold: bool) -> bool:
    commit = event["commit"]
    on_branch = _passes_filter(trigger, "branches", commit["branch"])
    return on_branch and _any_path(trigger, commit["files"], fold)


def _push(trigger: ChangeTrigger, event: Event, fold: bool) -> bool:
    ref = event["push"]["ref"]
    key: Literal["tags", "branches"] = "tags" if ref.startswith("refs/tags/") else "branches"
    filtered = {name.partition("-")[0] for name in trigger} & {"tags", "branches"}
    if filtered and (
        key not in filtered or not _passes_filter(trigger, key, ref.split("/", 2)[-1])
    ):
        return False
    return key == "tags" or _any_path(trigger, event["push"]["files"], fold)


def _fires(trigger: Trigger, event: Event, root: str, fold: bool) -> bool:
    if trigger["lifecycle"] != event["lifecycle"]:
        return False
    if trigger["kind"] == "tool":
        return "hook" in event and "tool" in event and _tool(trigger, event, root)
    if trigger["kind"] == "hooks":
        return "hook" in event and _hook(trigger, event)
    test = {"file": _file, "commit": _commit, "push": _push}[trigger["kind"]]
    return trigger["kind"] in event and test(trigger, event, fold)


class WorkflowJob:
    """One run of a workflow. It goes ahead if any of `conditions` holds, or is empty."""

    __slots__ = ("conditions", "event", "workflow")

    def __init__(self, workflow: Workflow, event: Event, conditions: list[str]) -> None:
        self.workflow = workflow
        self.event = event
        self.conditions = conditions


def select_jobs(
    workflows: list[Workflow], events: list[Event], root: str, fold: bool
) -> list[WorkflowJob]:
    """A workflow runs once for each event that it matches, by however many triggers.

    A call has an event for each of its files. Only a `file` trigger tells them apart.
    """
    found = []
    for workflow in workflows:
        waiting = workflow["triggers"]
        for event in events:
            if fired := [t for t in waiting if _fires(t, event, root, fold)]:
                conditions = [t.get("if", "") if t["kind"] == "tool" else "" for t in fired]
                found.append(WorkflowJob(workflow, event, conditions))
                once = [t for t in fired if t["kind"] in ("tool", "hooks") and "if" not in t]
                waiting = [trigger for trigger in waiting if trigger not in once]
    return found


_IGNORE_KEYS: dict[str, Literal["paths-ignore", "branches-ignore", "tags-ignore"]] = {
    "paths": "paths-ignore",
    "branches": "branches-ignore",
    "tags": "tags-ignore",
}


def _wildcard_matches(pattern: str, text: str) -> bool:
    """A star stands for any text, slashes too."""
    if "?" in pattern or "[" in pattern:
        from fnmatch import fnmatchcase

        return fnmatchcase(text, pattern)
    if "*" not in pattern:
        return pattern == text
    from tierkeep.policy.model import match_wildcard

    return match_wildcard(pattern, text) if text else not pattern.strip("*")


def _glob_matches(pattern: str, path: str) -> bool:
    """A star stays within one name, and `**` stands for any number of folders."""
    names = path.split("/")
    reached = {0}
    for step in pattern.split("/"):
        if step == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {
                at + 1 for at in reached if at < len(names) and _wildcard_matches(step, names[at])
            }
        if not reached:
            return False
    return len(names) in reached


def _list_matches(patterns: list[str], name: str, fold: bool) -> bool:
    """The last match decides, and one that starts with `!` takes a name out again."""
    for pattern in reversed(patterns):
        bare = pattern.removeprefix("!")
        if _glob_matches(bare.lower(), name.lower()) if fold else _glob_matches(bare, name):
            return bare == pattern
    return bool(patterns) and all(pattern[0] == "!" for pattern in patterns)


def _passes_filter(
    filters: ChangeFilters, key: Literal["paths", "branches", "tags"], name: str, fold: bool = False
) -> bool:
    """Whether a name passes a trigger's `KEY` and `KEY-ignore`."""
    wanted, ignored = filters.get(key), filters.get(_IGNORE_KEYS[key], [])
    return (not wanted or _list_matches(wanted, name, fold)) and not _list_matches(
        ignored, name, fold
    )
