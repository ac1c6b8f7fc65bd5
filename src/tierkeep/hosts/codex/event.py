"""The hook events of Codex."""

from __future__ import annotations

import os

from tierkeep.hosts.event import AgentSelection, HookEvent
from tierkeep.workspace import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.hosts.hook_output import HookOutput
    from tierkeep.workspace.repo import Repo

_RUNNING = "Process running with session ID "


def _codex_process() -> tuple[int, list[bytes]]:
    """The id and the arguments of the Codex that runs this hook. Windows does not tell us."""
    from tierkeep.workspace import process_table

    for process in process_table.ancestors():
        program, *words = process_table.command_line(process.id) or [b""]
        if os.path.basename(program).startswith(b"codex"):
            return process.id, words
    return 0, []


def _after(marker: str, line: bytes) -> bytes:
    """The word that follows a marker in a line of JSON."""
    return line.partition(marker.encode())[2][:100].partition(b'"')[0].partition(b"\\")[0]


class CodexEvent(HookEvent):
    host = "codex"
    can_ask = False  # It would run the call.
    has_read_hook = False  # It reads files with commands.
    where_tools_are = '. If the tools of the server "tierkeep" are not listed, search for them.'
    # Past about 10,000 bytes, it cuts out the middle.
    context_limit = 9500
    instruction_files = ("AGENTS.md",)

    def follow_session(self, repo: Repo) -> None:
        repo.has_shell_form = False  # Its sandbox makes .git read-only for commands.

    def selected_agent(self, offset: int, *, at_start: bool = False) -> AgentSelection:
        return AgentSelection("")  # Its custom agents run only as sub-agents.

    @property
    def is_notification(self) -> bool:
        return self.text("prompt").startswith(("<subagent_notification>", "<hook_prompt"))

    def may_force_a_turn(self) -> bool:
        """`codex exec` prints only the last answer."""
        return not self.is_subagent and {b"exec", b"e"}.isdisjoint(_codex_process()[1])

    def command_result(self) -> tuple[int, str]:
        """Only the transcript has the exit status."""
        lines = self.transcript_lines(
            f'"type":"CommandExecution","id":"{self.text("tool_use_id")}"'
        )
        status = lines[-1].rpartition(b'"exit_code":')[2].partition(b",")[0] if lines else b""
        is_number = status.lstrip(b"-").isdigit()
        return int(status) if is_number else 0, self.text("tool_response")

    def reply_id(self, now: float) -> object:
        """The transcript closes each reply with a record of its tokens."""
        call, last = f'"call_id":"{self.text("tool_use_id")}"', b"the first"
        for line in self.transcript_lines(call, '"type":"token_usage_record"'):
            if call.encode() in line:
                return last.decode()
            last = _after('"response_id":"', line)
        return None

    def has_running_commands(self) -> bool:
        lines = self.transcript_lines(_RUNNING, '"type":"CommandExecution"')
        started = {_after(_RUNNING, line) for line in lines} - {b""}
        return bool(started - {_after('"process_id":"', line) for line in lines})

    def reports_end_of(self, shell_id: str) -> bool:
        return not self.has_running_commands()

    def process_file(self, repo: Repo, session: str) -> str:
        """Codex keeps no such file, so we do. Its commands end with it."""
        if session != self.host_session or not (process := _codex_process()[0]):
            return ""
        path = repo.state_path("sessions", f"inuse.{process}.lock")
        files.write_new(path, b"", durable=False)
        return path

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
