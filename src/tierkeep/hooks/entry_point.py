"""One run of a hook: it always answers, in time, with exit status 0."""

from __future__ import annotations

import os
import sys
import time

from tierkeep.hooks import deadline
from tierkeep.hooks.context import HookContext
from tierkeep.hosts.copilot import payload
from tierkeep.workspace import invoker
from tierkeep.workspace.imports import import_by_name
from tierkeep.workspace.repo import locate

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from tierkeep.workspace.repo import Repo

DEADLINE = 10
HANDLERS = {
    "sessionStart": "session_start.session_start",
    "subagentStart": "session_start.subagent_start",
    "userPromptSubmitted": "session_start.prompt",
    "preCompact": "session_start.before_compaction",
    "preRead": "pre_read.before_read",
    "sessionEnd": "session_start.session_end",
    "preToolUse": "pre_tool_use.before_call",
    "postToolUse": "post_tool_use.after_call",
    "postToolUseFailure": "post_tool_use.after_call",
    "agentStop": "stop.agent_stop",
    "subagentStop": "stop.subagent_stop",
}
# Those about a call reach the workflows through `governing`.
_WITHOUT_A_CALL = (
    *("sessionStart", "subagentStart", "userPromptSubmitted", "preCompact"),
    *("agentStop", "subagentStop"),
)


def _finish(text: str) -> NoReturn:
    try:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
    finally:
        os._exit(0)  # the interpreter's clean-up would take a tenth of the run


def _normalise_our_calls(calls: list[payload.ToolCall]) -> None:
    """Rules and approvals must see the arguments that the tool will act on."""
    from tierkeep.hosts.copilot import tool_names

    for call in calls:
        if tool := tool_names.ours(call.name):
            from tierkeep.tools.registry import normalize_arguments

            call.arguments = normalize_arguments(tool, call.arguments)


class _HookRun:
    __slots__ = ("name", "repo", "session", "text")

    def __init__(self, name: str) -> None:
        self.name = name
        self.text = ""
        self.repo: Repo | None = None
        self.session: HookContext | None = None

    def handle(self, launcher: str | None) -> NoReturn:
        self.text = sys.stdin.buffer.read().decode(errors="replace")
        repo = self.repo = locate(launcher)
        self.session = HookContext(repo, payload.parse(self.text, repo.root), time.time())
        if self.session.event.calls:
            from tierkeep.hosts.copilot import tool_names

            tool_names.answer_for(self.session)
            _normalise_our_calls(self.session.event.calls)
        import_by_name(f"hooks.{HANDLERS[self.name]}")(self.session)
        if self.name in _WITHOUT_A_CALL and self.session.policy().workflows:
            from tierkeep.hooks import script_rules

            script_rules.at_hook(self.session, self.name)
        if launcher == repo.launchers()[0] and self.name == "preToolUse":
            from tierkeep.hooks.session_start import adopt

            adopt(self.session)  # before a call can take the committed pack away
        _finish(self.session.output.render(self.session.event.event_name))

    def fail(self, cause: BaseException | str) -> NoReturn:
        from tierkeep.hooks import failure

        _finish(failure.answer(self.name, self.text, self.repo, self.session, cause))


def run(name: str, launcher: str | None) -> NoReturn:
    this = _HookRun(name)
    if invoker.time_limit(DEADLINE):
        deadline.start(DEADLINE, lambda limit: this.fail(f"it took longer than {limit} seconds"))
    try:
        this.handle(launcher)
    except Exception as error:
        this.fail(error)
