"""YAML hook workflows."""

from __future__ import annotations

from tierkeep.guard.readonly_tools import is_matched
from tierkeep.policy.compiled import Trigger, Workflow
from tierkeep.policy.compiler.builder import PolicyBuilder
from tierkeep.workspace.errors import Refusal


def _of_a_call(trigger: Trigger) -> bool:
    return trigger["lifecycle"] == "pre" and (
        trigger["kind"] != "hooks" or "preToolUse" in trigger["types"]
    )


def _may_be_a_read(trigger: Trigger) -> bool:
    if trigger["kind"] == "tool":
        names = [trigger["name"]]
    elif trigger["kind"] == "hooks":
        names = trigger.get("tools", ["*"])
    else:
        return False
    return any(is_matched(name) or set(name) & set("*?[") for name in names)


def add_to(draft: PolicyBuilder) -> None:
    found: list[Workflow] = []
    for name, data in sorted(draft.hookflows.items()):
        if not name.lower().endswith((".yml", ".yaml")):
            continue
        from tierkeep.rules.scripts.compiler import workflow_file

        notes: list[str] = []
        try:
            found += filter(None, [workflow_file.compile_workflow(name, data, notes)])
        except Refusal as refusal:
            notes = [f"{refusal} This workflow does not run."]
        draft.unsupported += dict.fromkeys(notes)
    if found:
        draft.parts["workflows"] = found
    for workflow in found:
        before = list(filter(_of_a_call, workflow["triggers"]))
        # The hooks then start for a read too, and ask a person when they cannot check a call.
        if any(map(_may_be_a_read, before)):
            draft.parts["reads"] = True
        if before and workflow["blocking"]:
            draft.parts["strict"] = True
