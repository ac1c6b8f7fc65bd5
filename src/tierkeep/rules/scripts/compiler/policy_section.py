"""Compiles the team's YAML workflow files into the policy's `workflows` section."""

from __future__ import annotations

import re

from tierkeep.guard.readonly_tools import is_read_only
from tierkeep.policy.compiled import Script, ScriptValue, Shell, Step, Trigger, Workflow
from tierkeep.policy.compiler.builder import PolicyBuilder
from tierkeep.rules.scripts.compiler import (
    expression_checks,
    posix_quotes,
    powershell_quotes,
    triggers,
)
from tierkeep.rules.scripts.compiler.fields import Field
from tierkeep.rules.scripts.workflow_runner import GIT_SECONDS, HOOK_SECONDS
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import one_line
from tierkeep.workspace.text.yaml_file import YamlFile

MAX_STEPS = 50
MAX_SCRIPT = 20_000
_KEYS = (
    "name", "description", "enabled", "on", "lifecycle", "paths", "paths-ignore", "blocking",
    "env", "steps", "concurrency",
)  # fmt: skip
_STEP_KEYS = (
    "name", "id", "if", "run", "shell", "env", "working-directory", "timeout", "continue-on-error",
)  # fmt: skip
_SHELLS: dict[str, Shell] = {"bash": "bash", "sh": "sh", "pwsh": "pwsh", "powershell": "pwsh"}


def _env(field: Field) -> dict[str, str]:
    names = field.keys()
    for name in names:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]*", name):
            raise field[name].error(f"`{name[:40]}` cannot name a variable.")
    return {name: expression_checks.template(field[name]) for name in names}


def _timeout(field: Field, max_seconds: int) -> int:
    """In seconds. 0 means all the time that is left."""
    if not re.fullmatch(r"[0-9]{1,9}", text := field.text("0")):
        raise field.error("`timeout` must be a whole number of seconds.")
    if int(text) > max_seconds:
        field.note(
            f"`timeout: {text}` is cut to {max_seconds} seconds, which is all that steps get here."
        )
    return int(text)


def _script(field: Field) -> Script:
    pieces = expression_checks.pieces(field["run"])
    if not field["run"].text().strip() or posix_quotes.SLOT in field["run"].text():
        raise field.error("a step needs `run`, with a script.")
    if len(field["run"].text()) > MAX_SCRIPT:
        raise field["run"].error(f"a script has at most {MAX_SCRIPT:,} characters. Call a file.")
    text = posix_quotes.SLOT.join(pieces[::2])
    guess = "pwsh" if powershell_quotes.is_powershell(text) else "bash"
    shell = _SHELLS[field["shell"].one_of(_SHELLS, guess)]
    with field["run"].locating_errors():
        script, whole = (powershell_quotes if shell == "pwsh" else posix_quotes).bind(text)
        if len(whole) != len(pieces[1::2]):
            raise ValueError("an expression stands where no value can")
    values = [ScriptValue(of=of, whole=w) for of, w in zip(pieces[1::2], whole, strict=True)]
    return {"shell": shell, "run": script, "values": values}


def _step(field: Field, number: int, max_seconds: int) -> Step:
    if isinstance(field.value, dict) and "uses" in field:
        raise field["uses"].error("`uses` is not supported. Give the step a script in `run`.")
    field.keys(_STEP_KEYS)
    name = one_line(field["name"].text(f"Step {number}"), 100)
    return {
        "name": name,
        "id": field["id"].text(name),
        "if": expression_checks.condition(field["if"]),
        **_script(field),
        "env": _env(field["env"]),
        "folder": expression_checks.template(field["working-directory"]),
        "timeout": _timeout(field["timeout"], max_seconds),
        "optional": field["continue-on-error"].flag(False),
    }


def _compile_workflow(name: str, data: bytes, notes: list[str]) -> Workflow | None:
    """Raises Refusal if the workflow cannot run as written. Lesser problems go to `notes`."""
    file = YamlFile(name, data)
    value = file.value
    if isinstance(value, dict):  # YAML 1.1 reads an unquoted `on` as true.
        value = {"on" if key is True else key: item for key, item in value.items()}
    top = Field(file, value, [], notes)
    top.keys(_KEYS)
    if not top["enabled"].flag(True):
        return None
    if "concurrency" in top:
        top["concurrency"].note("`concurrency` is not supported. The workflow runs without it.")
    on, steps = triggers.compile_triggers(top), top["steps"].items()
    if not 0 < len(steps) <= MAX_STEPS:
        raise top["steps"].error(f"a workflow needs from 1 to {MAX_STEPS} `steps`.")
    max_seconds = (
        GIT_SECONDS if all(one["kind"] in ("commit", "push") for one in on) else HOOK_SECONDS
    )
    workflow: Workflow = {
        "name": one_line(top["name"].text() or name.rpartition("/")[2].rpartition(".")[0], 100),
        "file": name,
        "on": "; ".join(map(triggers.describe, on)),
        "blocking": top["blocking"].flag(True),
        "triggers": on,
        "env": _env(top["env"]),
        "steps": [_step(step, number, max_seconds) for number, step in enumerate(steps, 1)],
    }
    return workflow if on else None


def _runs_before_call(trigger: Trigger) -> bool:
    return trigger["lifecycle"] == "pre" and (
        trigger["kind"] != "hooks" or "preToolUse" in trigger["types"]
    )


def _may_match_reads(trigger: Trigger) -> bool:
    if trigger["kind"] == "tool":
        names = [trigger["name"]]
    elif trigger["kind"] == "hooks":
        names = trigger.get("tools", ["*"])
    else:
        return False
    return any(is_read_only(name) or set(name) & set("*?[") for name in names)


def add_to(builder: PolicyBuilder) -> None:
    workflows: list[Workflow] = []
    for name, data in sorted(builder.hookflows.items()):
        if not name.lower().endswith((".yml", ".yaml")):
            continue
        notes: list[str] = []
        try:
            workflows += filter(None, [_compile_workflow(name, data, notes)])
        except Refusal as refusal:
            notes = [f"{refusal} This workflow does not run."]
        builder.unsupported += dict.fromkeys(notes)
    if workflows:
        builder.sections["workflows"] = workflows
    for workflow in workflows:
        before = list(filter(_runs_before_call, workflow["triggers"]))
        # The hooks then start for a read too, and ask a person when they cannot check a call.
        if any(map(_may_match_reads, before)):
            builder.sections["reads"] = True
        if before and workflow["blocking"]:
            builder.sections["strict"] = True
