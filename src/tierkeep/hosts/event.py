"""A hook's event, whatever the host. `HookEvent` is the interface that each host implements."""

from __future__ import annotations

import os

from tierkeep.hosts.constants import INSTRUCTION_FILES
from tierkeep.workspace import jsontext

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from tierkeep.hosts.hook_output import HookOutput
    from tierkeep.shell.model import Dialect
    from tierkeep.workspace.repo import Repo

_TAIL_BYTES = 4 << 20
_ANSWER_AGAIN = "Your next answer replaces your last one, so give that again, in full."


class ToolCall:
    """A call of one tool. `arguments` is an object, or the bare text that some tools take."""

    def __init__(self, name: object, arguments: Any) -> None:
        self.name = name if isinstance(name, str) else ""
        self.arguments: Any = arguments
        # Set by the hook's entry point, for a bare name that another extension could also have.
        self.from_our_extension = False
        # The shell that would run it, if the host knows more than the tool's name says.
        self.dialect: Dialect | None = None
        if isinstance(arguments, str) and arguments.lstrip()[:1] in ("{", '"'):
            try:
                self.arguments = jsontext.loads(arguments)
            except ValueError:
                pass

    @property
    def fields(self) -> dict[str, Any]:
        return self.arguments if isinstance(self.arguments, dict) else {}


class AgentSelection:
    """Which agent a person has selected. `title` is '' for the default, and None if unknown."""

    def __init__(self, title: str | None, offset: int = 0) -> None:
        self.title = title
        self.offset = offset  # How far the host's transcript has been read.
        self.starting = False  # The hook for the session's start has not ended yet.


def first_of(fields: Mapping[str, object], *names: str) -> Any:
    return next((fields[name] for name in names if fields.get(name) is not None), None)


def _calls(fields: Mapping[str, object]) -> list[ToolCall]:
    calls = []
    if name := first_of(fields, "toolName", "tool_name"):
        calls.append(ToolCall(name, first_of(fields, "toolArgs", "tool_input", "toolInput")))
    for item in first_of(fields, "toolCalls", "tool_calls") or ():
        inner = item.get("function") or item
        name = first_of(inner, "name", "toolName")
        calls.append(ToolCall(name, first_of(inner, "args", "arguments", "toolArgs", "input")))
    return calls


class HookEvent:
    """A payload. The Copilot CLI spells its keys in camelCase, and the other hosts in snake_case.

    For a sub-agent, `session` is its own id, `agent_title` is its name, and `parent` is the
    session that started it. A host overrides whatever differs from the defaults here.
    """

    host = ""
    # Whether the answer `ask` puts a call to a person.
    can_ask = True
    # Whether the host says which agent a person has selected. If not, the agent is believed.
    names_main_agent = True
    # Whether reads go to the `preRead` hook.
    has_read_hook = True
    # What to add to a mention of our tools, if the model does not see them listed.
    where_tools_are = ""
    # The tool with which the host commits and pushes, if ours cannot push there.
    commit_tool = ""
    # The most bytes of context that reach the model whole, or 0 if there is no such limit.
    context_limit = 0
    # The files that the host gives to the model by itself.
    instruction_files: tuple[str, ...] = INSTRUCTION_FILES

    def __init__(self, fields: dict[str, Any], root: str) -> None:
        self.fields = fields
        self.event_name = self.text("hook_event_name", "hookEventName")
        self.calls = _calls(fields)
        self.is_batch = first_of(fields, "toolCalls", "tool_calls") is not None
        self.cwd = os.path.join(root, self.text("cwd"))
        # Where the host does not say in which folder its shell is, we follow each command's result,
        # and `cwd` may be our best guess.
        self.follows_folder = self.is_cwd_guessed = False
        self.host_session = self.text("sessionId", "session_id") or "unnamed"
        self.session = self.text("agentId", "agent_id") or self.host_session
        self.agent_title = self.text("agentName", "agentType", "agent_name", "agent_type")
        self.is_subagent = bool(self.agent_title and self.text("agentId", "agent_id"))
        self.parent = self.text("parentAgentId")
        if not self.parent and self.host_session != self.session:
            self.parent = self.host_session
        self.is_resumed = self.text("source") not in ("", "new", "startup")
        self.follows_compaction = self.text("source") == "compact"
        self.timestamp = fields.get("timestamp")
        self.transcript_path = self.text("transcriptPath", "transcript_path")
        # At a stop: whether a stop hook forced the turn that has just ended, and its answer.
        self.is_forced_turn = bool(fields.get("stop_hook_active"))
        self.response: str | None = self.text("response", "last_assistant_message") or None

    def text(self, *names: str) -> str:
        value = first_of(self.fields, *names)
        return value if isinstance(value, str) else ""

    def follow_session(self, repo: Repo) -> None:
        """Fill in what the payload leaves out, from the session's earlier events."""

    # The prompt and the agent.

    @property
    def prompt(self) -> str | None:
        return self.text("prompt") if "prompt" in self.fields else None

    def replace_prompt(self, prompt: str) -> None:
        self.fields["prompt"] = prompt

    @property
    def is_notification(self) -> bool:
        """Whether the prompt is the host's own, such as a notice that a command has ended."""
        return False

    def reports_end_of(self, shell_id: str) -> bool:
        return False

    def selected_agent(self, offset: int, *, at_start: bool = False) -> AgentSelection:
        """`offset` is that of the last selection."""
        return AgentSelection(self.agent_title)

    def last_answer(self) -> str:
        return self.response or ""

    def may_force_a_turn(self) -> bool:
        """Not if that would spoil the answer that a script, or a parent agent, is waiting for."""
        return not self.is_subagent

    # The result of a call.

    @property
    def failed(self) -> bool:
        """Whether the call itself failed, and so may not have run. A command's status is apart."""
        return bool(self.fields.get("error"))

    @property
    def started_in_background(self) -> bool:
        return False

    def command_result(self) -> tuple[int, str]:
        """After a command, its exit status and its output."""
        return int(self.failed), self.text("tool_response", "error")

    def running_shell(self) -> str | None:
        """After a command that is still running, the host's id for it, or '' if it gives none."""
        return None

    # What only the host's own files can tell.

    def reply_id(self, now: float) -> object:
        """A value that the calls in one reply of the model share, or None if that is not known."""
        return None

    def has_running_commands(self) -> bool | None:
        """None if the host sends an event even for a command that goes on running."""
        return None

    def transcript_lines(self, *containing: str) -> list[bytes]:
        """The last lines that have one of these texts. A transcript's format is undocumented."""
        needles = [text.encode(errors="replace") for text in containing]
        try:
            with open(self.transcript_path, "rb") as file:
                file.seek(max(os.fstat(file.fileno()).st_size - _TAIL_BYTES, 0))
                return [line for line in file if any(needle in line for needle in needles)]
        except (OSError, ValueError):
            return []

    def process_file(self, repo: Repo, session: str) -> str:
        """The file by which the host shows that it runs a session, or ''."""
        return ""

    # The answer.

    def answer(self, output: HookOutput) -> dict[str, object]:
        """The form that Claude Code and Codex take. Codex drops an answer with any other field."""
        if output.block_reason:
            again = [_ANSWER_AGAIN] if not self.may_force_a_turn() else []
            return {"decision": "block", "reason": "\n\n".join([output.block_reason, *again])}
        fields = {
            "permissionDecision": output.decision.verdict,
            "permissionDecisionReason": output.decision.verdict and output.decision.reason,
            "updatedInput": output.arguments,
            "additionalContext": "\n\n".join(output.messages),
        }
        given = {name: value for name, value in fields.items() if value}
        if not given or self.event_name in ("Stop", "SubagentStop", "PreCompact", "SessionEnd"):
            return {}
        return {"hookSpecificOutput": {"hookEventName": self.event_name, **given}}
