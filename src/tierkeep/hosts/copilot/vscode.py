"""The hook events of VS Code's Local harness.

Its payloads for a call say neither which agent makes it nor where the terminal is. So both are
followed from one event to the next, in the state of the chat session.
"""

from __future__ import annotations

import os
import time

from tierkeep.hosts import tool_calls, tool_names
from tierkeep.hosts.copilot.event import CopilotEvent
from tierkeep.hosts.event import HookEvent
from tierkeep.shell.model import Context, TooComplex
from tierkeep.workspace.session_state import SessionState

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.hosts.hook_output import HookOutput
    from tierkeep.workspace.repo import Repo

_TERMINAL_TOOLS = ("run_in_terminal", "runTerminalCommand")
# A prompt that comes so soon after a sub-agent's start is that sub-agent's.
_PROMPT_SECONDS = 5
_PROBE = "tierkeep-where-am-i"


class VSCodeEvent(CopilotEvent):
    host = "vscode"
    names_main_agent = False

    def follow_session(self, repo: Repo) -> None:
        # The terminal runs the person's own shell.
        repo.uses_powershell |= os.path.basename(os.environ.get("SHELL", "")) == "pwsh"
        with SessionState(repo, self.host_session) as state:
            self._follow_subagents(state)
            for call in self.calls[:1]:
                if call.name in _TERMINAL_TOOLS:
                    call.dialect = "powershell" if repo.uses_powershell else None
                    self._follow_terminal(state)

    def _follow_subagents(self, state: SessionState) -> None:
        """The parent waits for its sub-agents, so a call made meanwhile is one of theirs."""
        running, name = state.subagents, self.event_name
        is_prompt = name == "UserPromptSubmit"
        titles = {one["title"] for one in running.values()}  # Of several, we cannot tell which.
        has_just_begun = any(time.time() - one["at"] < _PROMPT_SECONDS for one in running.values())
        if name == "SubagentStart":
            running[self.session] = {"title": self.agent_title, "at": time.time(), "stopped": False}
        elif name == "SubagentStop" and self.session in running:
            running[self.session]["stopped"] = True  # Our hook may yet give it another turn.
        elif name in ("Stop", "SessionStart") or (is_prompt and not has_just_begun):
            running.clear()  # No event follows when a person cancels a turn.
        elif any(tool_names.dispatches(call.name) for call in self.calls):
            if name == "PostToolUse":
                state.subagents = {key: one for key, one in running.items() if not one["stopped"]}
        elif not self.is_subagent and (len(titles) == 1 or (is_prompt and titles)):
            self.session, self.parent = list(running)[-1], self.host_session
            self.agent_title, self.is_subagent = running[self.session]["title"], True

    def _follow_terminal(self, state: SessionState) -> None:
        if self.started_in_background:  # That gets a new terminal, in the workspace's folder.
            return
        self.follows_folder = True
        if os.path.isdir(state.shell_folder) and state.shell_folder != self.cwd:
            self.cwd, self.is_cwd_guessed = state.shell_folder, True
        if self.event_name == "PostToolUse":
            state.shell_folder = self._folder_afterwards()

    def _folder_afterwards(self) -> str:
        """Where one more command would run, or '' if that is not known."""
        from tierkeep.shell import effects

        if not (command := tool_calls.command_of(self.calls[0])):
            return self.cwd
        text = f"{command.without_variable()}\n{_PROBE}"
        try:
            runs = effects(text, Context(self.cwd, os.environ), command.dialects[0]).runs
        except TooComplex:
            return ""
        folders = [run.cwd for run in runs if run.argv == [_PROBE]]
        if None in folders:
            return ""
        existing = [os.path.normpath(f) for f in folders if f and os.path.isdir(f)]
        return existing[0] if existing else self.cwd

    def may_force_a_turn(self) -> bool:
        return not self.is_subagent

    def answer(self, output: HookOutput) -> dict[str, object]:
        """VS Code reads the inner fields. The outer ones are for whoever sends its payloads too."""
        outer, inner = super().answer(output), HookEvent.answer(self, output)
        if output.block_reason:
            inner = {**inner, "hookSpecificOutput": {"hookEventName": self.event_name, **inner}}
        return {**outer, **inner}
