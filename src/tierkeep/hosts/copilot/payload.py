"""A hook's payload, whichever host sent it."""

from __future__ import annotations

import os

from tierkeep.workspace import jsontext

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class ToolCall:
    """`arguments` is an object, or the bare text that some tools take."""

    __slots__ = ("arguments", "name")

    def __init__(self, name: object, arguments: Any) -> None:
        self.name = name if isinstance(name, str) else ""
        self.arguments: Any = arguments
        if isinstance(arguments, str) and arguments.lstrip()[:1] in ("{", '"'):
            try:
                self.arguments = jsontext.loads(arguments)
            except ValueError:
                pass

    @property
    def fields(self) -> dict[str, Any]:
        return self.arguments if isinstance(self.arguments, dict) else {}


def _first(fields: dict[str, Any], *names: str) -> Any:
    return next((fields[name] for name in names if fields.get(name) is not None), None)


def _calls(fields: dict[str, Any]) -> list[ToolCall]:
    calls = []
    if name := _first(fields, "toolName", "tool_name"):
        calls.append(ToolCall(name, _first(fields, "toolArgs", "tool_input", "toolInput")))
    for item in _first(fields, "toolCalls", "tool_calls") or ():
        inner = item.get("function") or item
        name = _first(inner, "name", "toolName")
        calls.append(ToolCall(name, _first(inner, "args", "arguments", "toolArgs", "input")))
    return calls


class HookEvent:
    """`session` is the sub-agent's own id where one is calling, and `title` is then its name.

    `event_name` is the event's name in the dialect of VS Code, if that is what the host speaks.
    """

    __slots__ = ("batch", "calls", "cwd", "event_name", "fields", "parent", "session", "title")

    def __init__(self, fields: dict[str, Any], root: str) -> None:
        self.fields = fields
        self.event_name = self.text("hook_event_name", "hookEventName")
        self.calls = _calls(fields)
        self.batch = _first(fields, "toolCalls", "tool_calls") is not None
        self.cwd = os.path.join(root, self.text("cwd"))
        host_session = self.text("sessionId", "session_id") or "unnamed"
        self.session = self.text("agentId", "agent_id") or host_session
        self.title = self.text("agentName", "agentType", "agent_name", "agent_type")
        named = self.text("parentAgentId")
        self.parent = named or (host_session if host_session != self.session else "")

    def text(self, *names: str) -> str:
        value = _first(self.fields, *names)
        return value if isinstance(value, str) else ""

    @property
    def is_notification(self) -> bool:
        """Whether the prompt is the host's own, such as word that a command has ended."""
        return self.text("prompt").startswith("<system_notification>")

    @property
    def result(self) -> str:
        result = _first(self.fields, "toolResult", "tool_result", "tool_response")
        if isinstance(result, dict):
            result = _first(result, "textResultForLlm", "text_result_for_llm")
        return result if isinstance(result, str) else ""

    @property
    def failed(self) -> bool:
        result = _first(self.fields, "toolResult", "tool_result")
        kind = _first(result, "resultType", "result_type") if isinstance(result, dict) else None
        return bool(self.fields.get("error")) or kind not in (None, "success")


def parse(text: str, root: str) -> HookEvent:
    fields = jsontext.loads(text)
    if not isinstance(fields, dict):
        raise ValueError("the payload is not a JSON object")
    return HookEvent(fields, root)
