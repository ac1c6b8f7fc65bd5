"""The JSON that Copilot sends to a hook, and the JSON that it expects back.

Copilot CLI spells the keys in camelCase. VS Code uses snake_case, and also names the event.
"""

from __future__ import annotations

import os

from tierkeep.workspace import jsontext

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any, TypedDict

    from tierkeep.hosts.hook_output import HookOutput

    class Payload(TypedDict, total=False):
        """The keys as the CLI spells them. `HookEvent` knows the other spellings."""

        sessionId: str
        timestamp: int
        cwd: str
        agentId: str
        agentName: str
        parentAgentId: str
        prompt: str
        toolName: str
        toolArgs: object
        toolCalls: list[dict[str, object]]
        toolResult: dict[str, str]
        error: str
        response: str
        stop_hook_active: bool
        transcriptPath: str

    class RenderedOutput(TypedDict, total=False):
        permissionDecision: str
        permissionDecisionReason: str
        modifiedArgs: dict[str, object]
        additionalContext: str
        modifiedPrompt: str
        decision: str
        reason: str
        modifiedResponse: str
        hookSpecificOutput: dict[str, object]


class ToolCall:
    """A call of one tool. `arguments` is an object, or the bare text that some tools take."""

    def __init__(self, name: object, arguments: Any) -> None:
        self.name = name if isinstance(name, str) else ""
        self.arguments: Any = arguments
        # Set by the hook's entry point, for a bare name that another extension could also have.
        self.from_our_extension = False
        if isinstance(arguments, str) and arguments.lstrip()[:1] in ("{", '"'):
            try:
                self.arguments = jsontext.loads(arguments)
            except ValueError:
                pass

    @property
    def fields(self) -> dict[str, Any]:
        return self.arguments if isinstance(self.arguments, dict) else {}


def _first(fields: Mapping[str, object], *names: str) -> Any:
    return next((fields[name] for name in names if fields.get(name) is not None), None)


def _calls(fields: Payload) -> list[ToolCall]:
    calls = []
    if name := _first(fields, "toolName", "tool_name"):
        calls.append(ToolCall(name, _first(fields, "toolArgs", "tool_input", "toolInput")))
    for item in _first(fields, "toolCalls", "tool_calls") or ():
        inner = item.get("function") or item
        name = _first(inner, "name", "toolName")
        calls.append(ToolCall(name, _first(inner, "args", "arguments", "toolArgs", "input")))
    return calls


class HookEvent:
    """A payload, read in either dialect. `event_name` is empty in the CLI's.

    For a sub-agent, `session` is its own id, `agent_title` is its name, and `parent` is the
    session that started it.
    """

    def __init__(self, fields: Payload, root: str) -> None:
        self.fields = fields
        self.event_name = self._text("hook_event_name", "hookEventName")
        self.calls = _calls(fields)
        self.is_batch = _first(fields, "toolCalls", "tool_calls") is not None
        self.cwd = os.path.join(root, self._text("cwd"))
        self.host_session = self._text("sessionId", "session_id") or "unnamed"
        self.session = self._text("agentId", "agent_id") or self.host_session
        self.agent_title = self._text("agentName", "agentType", "agent_name", "agent_type")
        self.is_subagent = bool(self.agent_title and self._text("agentId", "agent_id"))
        self.parent = self._text("parentAgentId")
        if not self.parent and self.host_session != self.session:
            self.parent = self.host_session
        self.is_resumed = self._text("source") not in ("", "new", "startup")
        self.timestamp = fields.get("timestamp")
        # At a stop: whether a stop hook forced the turn that has just ended, and its answer.
        self.is_forced_turn = bool(fields.get("stop_hook_active"))
        self.response = self._text("response") if "response" in fields else None

    def _text(self, *names: str) -> str:
        value = _first(self.fields, *names)
        return value if isinstance(value, str) else ""

    @property
    def prompt(self) -> str | None:
        return self._text("prompt") if "prompt" in self.fields else None

    def replace_prompt(self, prompt: str) -> None:
        self.fields["prompt"] = prompt

    @property
    def is_notification(self) -> bool:
        """Whether the prompt is the host's own, such as a notice that a command has ended."""
        return self._text("prompt").startswith("<system_notification>")

    def reports_end_of(self, shell_id: str) -> bool:
        return self.is_notification and f"(shellId: {shell_id}) has " in self._text("prompt")

    @property
    def failed(self) -> bool:
        result = _first(self.fields, "toolResult", "tool_result")
        kind = _first(result, "resultType", "result_type") if isinstance(result, dict) else None
        return bool(self.fields.get("error")) or kind not in (None, "success")

    @property
    def started_in_background(self) -> bool:
        every = [call.fields for call in self.calls]
        return any(
            f.get("mode") == "async" or f.get("detach") or f.get("isBackground") for f in every
        )

    @property
    def output(self) -> str:
        """After a call, what the model is given: its result, or else its error."""
        result = _first(self.fields, "toolResult", "tool_result", "tool_response", "error")
        if isinstance(result, dict):
            result = _first(result, "textResultForLlm", "text_result_for_llm")
        return result if isinstance(result, str) else ""

    def command_result(self) -> tuple[int, str]:
        """After a command, its exit status and its output. The status is only in the last line."""
        output, _, last = self.output.rstrip().rpartition("\n")
        _, found, rest = last[-200:].rpartition(" with ")[2].partition("code ")
        status = rest.rstrip(">.").lstrip("-")
        if found and status.isdecimal() and last.lstrip().startswith(("<", "Command exited")):
            return int(status), output
        return int(self.failed), self.output

    @property
    def host(self) -> str:
        return "vscode" if self.event_name else "copilot-cli"

    @property
    def transcript_path(self) -> str:
        return self._text("transcriptPath", "transcript_path")

    def running_shell(self) -> str | None:
        """After a command that is still running, the host's id for it, or '' if it gives none."""
        last = self.output.rstrip()[-600:].rpartition("\n")[2]
        if last.startswith("<command ") and ("background" in last or "still running" in last):
            return "".join(last.partition("shellId:")[2].split()[:1]).rstrip(">.,")
        return "" if self.started_in_background and " completed " not in last else None


def parse(text: str, root: str) -> HookEvent:
    fields: Payload = jsontext.loads(text)
    if not isinstance(fields, dict):
        raise ValueError("the payload is not a JSON object")
    return HookEvent(fields, root)


def guess_event_name(hook: str, text: str) -> str:
    """The `event_name` of a payload that could not be parsed. Only a decision depends on it."""
    return "PreToolUse" if hook == "preToolUse" and '"hook_event_name"' in text else ""


def render(output: HookOutput, event_name: str) -> str:
    """The text to print. With an `event_name`, it is in both dialects."""
    fields: RenderedOutput = {}
    if output.decision.verdict:
        fields["permissionDecision"] = output.decision.verdict
    if output.decision.reason:
        fields["permissionDecisionReason"] = output.decision.reason
    if output.arguments is not None:
        fields["modifiedArgs"] = output.arguments
    if output.messages:
        fields["additionalContext"] = "\n\n".join(output.messages)
    if output.prompt is not None:
        fields["modifiedPrompt"] = output.prompt
    if output.block_reason:
        fields["decision"], fields["reason"] = "block", output.block_reason
    if output.response is not None:
        fields["modifiedResponse"] = output.response
    if fields and event_name:
        inner = {"updatedInput" if k == "modifiedArgs" else k: v for k, v in fields.items()}
        fields["hookSpecificOutput"] = {"hookEventName": event_name, **inner}
    return jsontext.dumps(fields) + "\n" if fields else ""
