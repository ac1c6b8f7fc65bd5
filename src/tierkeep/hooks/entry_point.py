"""Runs one hook: reads the payload, calls its handler, and always answers in time with status 0."""

from __future__ import annotations

import os
import sys
import time

from tierkeep.hooks import deadline
from tierkeep.hooks.context import HookContext
from tierkeep.hosts import payloads
from tierkeep.workspace import invoker, jsontext
from tierkeep.workspace.imports import import_by_name
from tierkeep.workspace.repo import Repo, locate

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from tierkeep.hosts.event import HookEvent
    from tierkeep.hosts.hook_output import HookOutput

DEADLINE = 10
HANDLERS = {
    "sessionStart": "session_start.session_start",
    "subagentStart": "session_start.subagent_start",
    "userPromptSubmitted": "session_start.prompt_submitted",
    "preCompact": "session_start.pre_compact",
    "preRead": "pre_read.pre_read",
    "sessionEnd": "session_start.session_end",
    "preToolUse": "pre_tool_use.pre_tool_use",
    "postToolUse": "post_tool_use.post_tool_use",
    "postToolUseFailure": "post_tool_use.post_tool_use",
    "agentStop": "stop.agent_stop",
    "subagentStop": "stop.subagent_stop",
}
# Workflows run after these handlers. The handlers for a call run them through `team_rules`.
_WORKFLOW_HOOKS = (
    "sessionStart", "subagentStart", "userPromptSubmitted", "preCompact",
    "agentStop", "subagentStop",
)  # fmt: skip


def _resolve_own_calls(context: HookContext) -> None:
    """Find the calls of our tools. Rules and approvals must see the arguments that those act on."""
    from tierkeep.hosts import tool_names

    for call in context.event.calls:
        if tool_names.is_optional_tool(call.name):
            from tierkeep.hosts import tool_list

            call.from_our_extension = tool_list.is_offered_by_extension(
                context.repo, context.policy(), context.event, call.name
            )
        if tool := tool_names.own_tool(call):
            from tierkeep.tools.registry import normalize_arguments

            call.arguments = normalize_arguments(tool.name, call.arguments)


def _handle(name: str, context: HookContext, launcher: str | None) -> HookOutput:
    context.event.follow_session(context.repo)
    if context.event.calls:
        _resolve_own_calls(context)
    output: HookOutput = import_by_name(f"hooks.{HANDLERS[name]}")(context)
    context.checkpoint(output)
    if name in _WORKFLOW_HOOKS and context.policy().workflows:
        from tierkeep.hooks import script_rules

        return script_rules.after_hook(context, name, output)
    if name == "preToolUse" and launcher == context.repo.launchers()[0]:
        from tierkeep.hooks.session_start import refresh_engine

        refresh_engine(context.repo)  # The call could take the committed pack away.
    return output


def _fit(context: HookContext, output: HookOutput) -> HookOutput:
    if not (context.event.context_limit and output.messages):
        return output
    from tierkeep.hooks import context_limit

    fitted = context_limit.fit(output.messages, context.event.context_limit)
    if fitted is not output.messages:
        with context.session_state() as state:
            state.memory_was_cut, output.messages = True, fitted
    return output


def _print_and_exit(output: HookOutput, event: HookEvent) -> NoReturn:
    answer = event.answer(output)
    text = jsontext.dumps(answer) + "\n" if answer else ""
    try:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
    finally:
        os._exit(0)  # The interpreter's clean-up would take a tenth of the run.


def run(name: str, launcher: str | None) -> NoReturn:
    text = ""
    repo: Repo | None = None
    context: HookContext | None = None

    def fail(cause: BaseException | str) -> NoReturn:
        from tierkeep.hooks import failure

        event = context.event if context else payloads.stand_in(name, text)
        _print_and_exit(failure.fallback_output(name, text, repo, context, cause), event)

    if invoker.time_limit(DEADLINE):
        deadline.start(DEADLINE, lambda limit: fail(f"it took longer than {limit} seconds"))
    try:
        text = sys.stdin.buffer.read().decode(errors="replace")
        repo = locate(launcher)
        context = HookContext(repo, payloads.parse(text, repo.root), time.time())
        _print_and_exit(_fit(context, _handle(name, context, launcher)), context.event)
    except Exception as error:
        fail(error)
