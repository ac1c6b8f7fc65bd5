"""The hook before a read. The shell starts it only if memory or a rule may apply."""

from __future__ import annotations

import os

from tierkeep.hooks import recall
from tierkeep.hosts import tool_names
from tierkeep.hosts.hook_output import HookOutput
from tierkeep.hosts.tool_calls import AnalyzedCall
from tierkeep.shell.model import Effects
from tierkeep.workspace import session_state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.hooks.context import HookContext


def pre_read(context: HookContext) -> HookOutput:
    session_state.expire_flags(context.repo, context.now)
    # A host that ignores matchers runs this hook for every call, and not only for reads.
    is_read = tool_names.is_single_read(context.event)
    messages = []
    with context.session_state() as state:
        if is_read:
            context.identify_agent(state)
        if state.needs_memory_reload:
            from tierkeep.hooks import memory_injection

            messages = context.keep(memory_injection.memory_messages(context, state))
    output = HookOutput(messages)
    if not is_read:
        return output
    read = AnalyzedCall(context.event.calls[0], Effects())
    if context.policy().checks_reads:
        from tierkeep.guard.paths import PathGuard
        from tierkeep.hooks import team_rules

        guard = PathGuard(context.repo, context.policy(), state.agent, os.environ)
        output.decision, warnings = team_rules.decide(context, state, [read], guard)
        output.messages += warnings
    if not output.decision.denied and (shown := recall.files_shown_by(context, read)):
        with context.session_state() as state:
            output.messages += recall.on_files(context, state, shown)
    return output
