"""The hook events of Claude Code."""

from __future__ import annotations

import os
import time

from tierkeep.hosts.event import HookEvent
from tierkeep.workspace.session_state import SessionState

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tierkeep.workspace.repo import Repo

_LONGEST_WAIT = 1.0
_EXIT_CODE = "Exit code "


class ClaudeEvent(HookEvent):
    host = "claude"
    # Past 10,000 characters, the model gets only a preview and a path.
    context_limit = 9500

    def follow_session(self, repo: Repo) -> None:
        has_own_file = os.path.exists(repo.path("CLAUDE.md"))
        self.instruction_files = ("CLAUDE.md",) if has_own_file else ("AGENTS.md",)
        repo.uses_powershell = False  # On Windows too, its shell is bash.
        for call in self.calls:
            if call.name in ("Bash", "Monitor"):
                call.dialect = "bash"
                # After a command, `cwd` is where it ended. Its paths are meant from where it began.
                with SessionState(repo, self.session) as state:
                    if self.event_name == "PreToolUse":
                        state.shell_folder = self.cwd
                    self.cwd = state.shell_folder or self.cwd

    @property
    def is_notification(self) -> bool:
        return self.text("prompt").startswith("<task-notification>")

    def reports_end_of(self, shell_id: str) -> bool:
        prompt = self.text("prompt") if self.is_notification else ""
        return f"<task-id>{shell_id}</task-id>" in prompt and "<status>" in prompt

    def may_force_a_turn(self) -> bool:
        """Under `-p`, and in an app, only the last answer is shown."""
        is_scripted = os.environ.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk")
        return not (is_scripted or self.is_subagent)

    def reply_id(self, now: float) -> object:
        """The id of the message that has this call. The transcript is written a little late."""
        if self.is_subagent:
            folder = self.transcript_path.removesuffix(".jsonl")
            self.transcript_path = os.path.join(folder, "subagents", f"agent-{self.session}.jsonl")
        give_up = time.monotonic() + _LONGEST_WAIT
        while (call := self.text("tool_use_id")) and time.monotonic() < give_up:
            for line in self.transcript_lines(f'"id":"{call}"'):
                return line.partition(b'"id":"msg_')[2].partition(b'"')[0].decode() or None
            time.sleep(0.02)
        return None

    @property
    def _response(self) -> dict[str, Any]:
        response = self.fields.get("tool_response")
        return response if isinstance(response, dict) else {}

    def _exit_code(self) -> int:
        """A command that exits with an error is reported as a call that failed."""
        first = self.text("error").partition("\n")[0]
        code = first.removeprefix(_EXIT_CODE)
        return int(code) if code != first and code.isdecimal() and len(code) < 10 else 0

    @property
    def failed(self) -> bool:
        return super().failed and not self._exit_code()

    def command_result(self) -> tuple[int, str]:
        if code := self._exit_code():
            return code, self.text("error").partition("\n")[2]
        streams = [str(self._response.get(name) or "") for name in ("stdout", "stderr")]
        return int(self.failed), self.text("error") or "\n".join(filter(None, streams))

    @property
    def started_in_background(self) -> bool:
        return any(c.name == "Monitor" or c.fields.get("run_in_background") for c in self.calls)

    def running_shell(self) -> str | None:
        task = self._response.get("backgroundTaskId") or self._response.get("taskId")
        return str(task) if task else "" if self.started_in_background else None
