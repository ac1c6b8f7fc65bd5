"""The handlers of get_agents, send_message, get_messages, get_message and reply_to_message."""

from __future__ import annotations

from tierkeep.features.mesh import messages, operations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tierkeep.tools.dispatch import ToolContext

_SENT = "Do not wait for an answer. It will be announced at a later start, and be in get_messages."


def _perform(call: ToolContext, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    arguments = {**arguments, "caller": call.caller.agent}
    return operations.perform(call.repo, call.policy, name, arguments, call.now)


def _post(call: ToolContext, name: str, arguments: dict[str, Any]) -> dict[str, object]:
    result = _perform(call, name, {**arguments, "agent": call.caller.agent})
    return {**result, "next": _SENT} if result["needs_reply"] else result


def get_agents(call: ToolContext, arguments: dict[str, Any]) -> dict[str, object]:
    return _perform(call, "workspaces", arguments)


def send_message(call: ToolContext, arguments: dict[str, Any]) -> dict[str, object]:
    return _post(call, "send", arguments)


def get_messages(call: ToolContext, arguments: dict[str, Any]) -> dict[str, object]:
    return {"note": messages.CAUTION, **_perform(call, "messages", arguments)}


def get_message(call: ToolContext, arguments: dict[str, Any]) -> dict[str, object]:
    return {"note": messages.CAUTION, **_perform(call, "read", arguments)}


def reply_to_message(call: ToolContext, arguments: dict[str, Any]) -> dict[str, object]:
    return _post(call, "reply", arguments)
