"""The hook before a read. It runs only while a compaction is pending or rules cover reads."""

from __future__ import annotations

import os

from tierkeep.hosts.copilot import tool_names
from tierkeep.hosts.hook_output import HookOutput
from tierkeep.workspace import session_state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.hooks.context import HookContext


def pre_read(context: HookContext) -> HookOutput:
    session_state.expire_flags(context.repo, context.now)
    # A host that ignores matchers runs this hook for every call, and not only for reads.
    has_rules = context.policy().checks_reads and tool_names.is_single_read(context.event)
    messages = []
    with context.session_state() as state:
        if has_rules:
            context.identify_agent(state)
        if state.needs_memory_reload:
            from tierkeep.hooks import memory_injection

            messages = context.keep(memory_injection.memory_messages(context, state))
    if not has_rules:
        return HookOutput(messages)
    from tierkeep.guard.paths import PathGuard
    from tierkeep.hooks import team_rules
    from tierkeep.hosts.copilot.tool_calls import AnalyzedCall
    from tierkeep.shell.model import Effects

    guard = PathGuard(context.repo, context.policy(), state.agent, os.environ)
    read = AnalyzedCall(context.event.calls[0], Effects())
    decision, warnings = team_rules.decide(context, state, [read], guard)
    return HookOutput(messages + warnings, decision)
