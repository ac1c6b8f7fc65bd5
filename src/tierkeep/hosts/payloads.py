"""Chooses the host whose payload a hook was sent."""

from __future__ import annotations

import os

from tierkeep.hosts.constants import CLOUD_VARIABLE, HOST_VARIABLE
from tierkeep.workspace import jsontext
from tierkeep.workspace.imports import import_by_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tierkeep.hosts.event import HookEvent

# The hosts whose hook entries name them.
_NAMED = {"claude": "claude.event.ClaudeEvent", "codex": "codex.event.CodexEvent"}


def _event(fields: dict[str, Any], root: str) -> HookEvent:
    """VS Code and the cloud agent run the same entries as the Copilot CLI."""
    if "hook_event_name" in fields or "hookEventName" in fields:
        name = _NAMED.get(os.environ.get(HOST_VARIABLE, ""), "copilot.vscode.VSCodeEvent")
    else:
        name = f"copilot.event.{'Cloud' if CLOUD_VARIABLE in os.environ else 'Copilot'}Event"
    event: HookEvent = import_by_name(f"hosts.{name}")(fields, root)
    return event


def parse(text: str, root: str) -> HookEvent:
    fields = jsontext.loads(text)
    if not isinstance(fields, dict):
        raise ValueError("the payload is not a JSON object")
    return _event(fields, root)


def stand_in(hook: str, text: str) -> HookEvent:
    """An empty event, with which to answer a payload that could not be parsed."""
    is_named = '"hook_event_name"' in text or os.environ.get(HOST_VARIABLE)
    name = {"userPromptSubmitted": "UserPromptSubmit", "agentStop": "Stop", "preRead": "PreToolUse"}
    return _event(
        {"hook_event_name": name.get(hook, hook[0].upper() + hook[1:])} if is_named else {}, ""
    )
