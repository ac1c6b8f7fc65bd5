"""The hook events of the Copilot CLI, of apps on its SDK, and of the cloud agent."""

from __future__ import annotations

import os

from tierkeep.hosts.constants import COMMIT_TOOL, PROGRAM_NAMES
from tierkeep.hosts.event import AgentSelection, HookEvent, first_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.hosts.hook_output import HookOutput
    from tierkeep.workspace.repo import Repo


class CopilotEvent(HookEvent):
    host = "copilot-cli"

    @property
    def is_notification(self) -> bool:
        return self.text("prompt").startswith("<system_notification>")

    def reports_end_of(self, shell_id: str) -> bool:
        return self.is_notification and f"(shellId: {shell_id}) has " in self.text("prompt")

    def selected_agent(self, offset: int, *, at_start: bool = False) -> AgentSelection:
        from tierkeep.hosts.copilot import transcript

        reader, is_kept = (
            transcript.TranscriptReader(self.session, offset),
            transcript.is_kept(self.session),
        )
        if at_start and is_kept:
            reader.wait_for_start(self.timestamp)
        else:
            reader.read()
        selection = AgentSelection(reader.title, reader.offset)
        selection.starting = reader.starting and is_kept
        return selection

    def last_answer(self) -> str:
        from tierkeep.hosts.copilot import transcript

        if self.response or not self.transcript_path:
            return self.response or ""
        return transcript.last_answer(self.session, self.transcript_path, self.timestamp)

    def may_force_a_turn(self) -> bool:
        """With `--silent` it prints every answer for a script. Windows does not tell us."""
        from tierkeep.workspace import process_table

        for process in process_table.ancestors():
            words = [os.fsdecode(word) for word in process_table.command_line(process.id)]
            if any(os.path.basename(word).lower() in PROGRAM_NAMES for word in words[:2]):
                return not any(word in ("-s", "-sp", "--silent") for word in words)
        return True

    @property
    def failed(self) -> bool:
        result = first_of(self.fields, "toolResult", "tool_result")
        kind = first_of(result, "resultType", "result_type") if isinstance(result, dict) else None
        return super().failed or kind not in (None, "success")

    @property
    def started_in_background(self) -> bool:
        every = [call.fields for call in self.calls]
        return any(
            f.get("mode") == "async" or f.get("detach") or f.get("isBackground") for f in every
        )

    @property
    def _output(self) -> str:
        """After a call, what the model is given: its result, or else its error."""
        result = first_of(self.fields, "toolResult", "tool_result", "tool_response", "error")
        if isinstance(result, dict):
            result = first_of(result, "textResultForLlm", "text_result_for_llm")
        return result if isinstance(result, str) else ""

    def command_result(self) -> tuple[int, str]:
        """The status is only in the output's last line."""
        output, _, last = self._output.rstrip().rpartition("\n")
        _, found, rest = last[-200:].rpartition(" with ")[2].partition("code ")
        status = rest.rstrip(">.").lstrip("-")
        if found and status.isdecimal() and last.lstrip().startswith(("<", "Command exited")):
            return int(status), output
        return int(self.failed), self._output

    def running_shell(self) -> str | None:
        last = self._output.rstrip()[-600:].rpartition("\n")[2]
        if last.startswith("<command ") and ("background" in last or "still running" in last):
            return "".join(last.partition("shellId:")[2].split()[:1]).rstrip(">.,")
        return "" if self.started_in_background and " completed " not in last else None

    def reply_id(self, now: float) -> object:
        """The calls of one reply share a timestamp, and all reach the hook within a minute."""
        is_recent = isinstance(self.timestamp, int) and abs(now - self.timestamp / 1000) < 60
        return self.timestamp if is_recent else None

    def process_file(self, repo: Repo, session: str) -> str:
        from tierkeep.hosts.copilot import transcript

        return transcript.host_of(session)

    def answer(self, output: HookOutput) -> dict[str, object]:
        texts = {
            "permissionDecision": output.decision.verdict,
            "permissionDecisionReason": output.decision.reason,
            "additionalContext": "\n\n".join(output.messages),
            "decision": output.block_reason and "block",
            "reason": output.block_reason,
        }
        replacements = {
            "modifiedArgs": output.arguments,
            "modifiedPrompt": output.prompt,
            "modifiedResponse": output.response,
        }
        return {
            **{name: text for name, text in texts.items() if text},
            **{name: value for name, value in replacements.items() if value is not None},
        }


class CloudEvent(CopilotEvent):
    """Nobody is there to be asked, and git has no credentials."""

    host = "copilot-cloud"
    can_ask = False
    commit_tool = COMMIT_TOOL
