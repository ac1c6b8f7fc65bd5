"""The hook events of Codex."""

from __future__ import annotations

import os

from tierkeep.hosts.event import AgentSelection, HookEvent
from tierkeep.workspace import jsontext

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.hosts.hook_output import HookOutput

_TAIL_BYTES = 4 << 20


class CodexEvent(HookEvent):
    host = "codex"
    can_ask = False  # It would run the call.
    has_read_hook = False  # It reads files with commands.
    has_shell_form = False  # Its sandbox makes .git read-only for commands.
    # Past about 10,000 bytes, it cuts out the middle.
    context_limit = 9500
    instruction_files = ("AGENTS.md",)

    def selected_agent(self, offset: int, *, at_start: bool = False) -> AgentSelection:
        return AgentSelection("")  # Its custom agents run only as sub-agents.

    @property
    def is_notification(self) -> bool:
        return self.text("prompt").startswith(("<subagent_notification>", "<hook_prompt"))

    def may_force_a_turn(self) -> bool:
        """`codex exec` prints only the last answer. Windows does not tell us."""
        from tierkeep.workspace import process_table

        for process in [] if self.is_subagent else process_table.ancestors():
            program, *words = process_table.command_line(process.id) or [b""]
            if os.path.basename(program).startswith(b"codex"):
                return b"exec" not in words and b"e" not in words
        return not self.is_subagent

    def command_result(self) -> tuple[int, str]:
        return self._exit_code(), self.text("tool_response")

    def _exit_code(self) -> int:
        """Only the transcript has it. That is undocumented, so without it this is 0."""
        try:
            with open(self.transcript_path, "rb") as file:
                file.seek(max(os.fstat(file.fileno()).st_size - _TAIL_BYTES, 0))
                lines = [line for line in file if b'"CommandExecution"' in line[:600]]
            for line in reversed(lines):
                if self.text("tool_use_id").encode() in line[:600]:
                    item = jsontext.loads(line.decode(errors="replace"))["payload"]["item"]
                    return int(item["exit_code"])
        except (OSError, ValueError, LookupError, TypeError):
            pass
        return 0

    def answer(self, output: HookOutput) -> dict[str, object]:
        """It takes `allow` only with new arguments, and new arguments only with `allow`.

        That does not skip its own approvals.
        """
        from tierkeep.hosts.hook_output import Decision

        output, decision = output.copy(), output.decision
        if decision.verdict in ("ask", "deny"):
            output.decision = Decision("deny", decision.reason)
        else:
            output.decision = Decision("allow" if output.arguments else "")
        return super().answer(output)
