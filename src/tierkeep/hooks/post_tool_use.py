"""The hook after a call: check the protected files, count the work, and recall related memory."""

from __future__ import annotations

import os

from tierkeep.hooks import rollback, unsaved_work
from tierkeep.hosts.copilot import tool_calls, tool_names
from tierkeep.hosts.copilot.tool_calls import AnalyzedCall
from tierkeep.hosts.hook_output import HookOutput
from tierkeep.policy import agents
from tierkeep.shell.model import Effects, TooComplex
from tierkeep.workspace import clock, files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.hooks.context import HookContext
    from tierkeep.hosts.copilot.payload import ToolCall
    from tierkeep.workspace.session_state import SessionState

_MAX_MESSAGE_BYTES = 1500
_MAX_FILES_LOOKED_UP = 20
# A reminder to save is due after so many files, or edits, or so long.
_DUE_FILES, _DUE_EDITS, _DUE_SECONDS = 3, 8, 10 * clock.MINUTE
# Parsing a longer command again could take the time that the rollback check needs.
_MAX_PARSED_LENGTH = 100_000
_REMINDER = "You have unsaved work. When you reach a good point, keep it with memory_save."


def post_tool_use(context: HookContext) -> HookOutput:
    with context.session_state() as state:
        context.identify_agent(state)
    calls = [AnalyzedCall(call, _effects(context, call)) for call in context.event.calls]
    messages = rollback.attribute_writes(context, state, calls)
    notices, still_running = rollback.close_call(context, state, calls)
    messages += notices
    with unsaved_work.owner_state(context, state) as owner:
        owner.agent, owner.run_id = owner.agent or state.agent, owner.run_id or state.run_id
        edited = [name for call in calls for name in _count(context, owner, call, still_running)]
        if edited and not state.owner_session and agents.has_memory(context.repo, state.agent):
            messages += context.keep(_related_memory(context, owner, edited))
    if context.policy().rules or context.policy().workflows:
        from tierkeep.hooks import team_rules

        messages += team_rules.after_call(context, state, calls)
    return HookOutput(messages)


def _effects(context: HookContext, call: ToolCall) -> Effects:
    command = tool_calls.command_of(call)
    if tool_names.own_tool(call) or (command and len(command.text) > _MAX_PARSED_LENGTH):
        return Effects()
    try:
        return tool_calls.effects_of(call, context.event.cwd, lambda folder: ())
    except TooComplex:
        return Effects()


def _count(
    context: HookContext, owner: SessionState, analyzed: AnalyzedCall, still_running: bool
) -> list[str]:
    """Add a call to the unsaved work, and return the files that it is known to have changed."""
    call, effects = analyzed.call, analyzed.effects
    if tool_names.own_tool(call):
        return []
    if tool_calls.command_of(call):
        started = unsaved_work.end_command(
            owner, call, context.now, opaque=effects.opaque, still_running=still_running
        )
        edited = _edited_files(context, effects, started) if started is not None else []
        # Git says at the stop which of these are still changed, and which were scratch files.
        changed = [] if context.repo.git_dir else edited
    elif context.event.failed:
        return []
    else:
        changed = edited = _edited_files(context, effects, None)
        if not effects.writes and tool_names.acts_outside(call.name):
            owner.external_tools = unsaved_work.merge(owner.external_tools, [call.name[:80]])
    owner.changed_files = unsaved_work.merge(owner.changed_files, changed)
    if edited:
        owner.edit_count += 1
    if owner.has_unsaved_work:
        owner.unsaved_since = owner.unsaved_since or context.now
    return edited


def _edited_files(context: HookContext, effects: Effects, since: float | None) -> list[str]:
    names = []
    for write in effects.writes[: unsaved_work.MAX_FILES]:
        name = context.repo.relative(write.path)
        signature = files.signature(os.path.realpath(write.path))
        touched = since is None or bool(signature and max(signature[:2]) / 1e9 >= since)
        if name and touched and unsaved_work.is_work(context, name):
            names.append(name)
    return list(dict.fromkeys(names))


def _save_reminder(context: HookContext, state: SessionState) -> str:
    long_enough = context.now - state.unsaved_since >= _DUE_SECONDS
    due = len(state.changed_files) >= _DUE_FILES or state.edit_count >= _DUE_EDITS or long_enough
    if state.save_reminder_sent or not due:
        return ""
    from tierkeep.hooks import memory_injection

    state.save_reminder_sent = True
    return _REMINDER if memory_injection.how_to_save(context, state) else ""


def _related_memory(context: HookContext, state: SessionState, edited: list[str]) -> list[str]:
    """The entries about these files that the agent has not seen, and a reminder to save if due."""
    from tierkeep.memory import model_view, related_entries

    reminder = _save_reminder(context, state)
    opening = "From your memory, about what you just edited:"
    overhead = f"{model_view.wrap_in_frame(state.agent, opening)}\n\n\n{reminder}"
    room = _MAX_MESSAGE_BYTES - len(overhead.encode())
    memory, paths, seen = (
        context.memory(state),
        edited[:_MAX_FILES_LOOKED_UP],
        state.entries_injected,
    )
    messages = []
    if lines := related_entries.for_paths(memory, paths, seen, room, context.now):
        state.entries_injected += lines
        text = "\n".join([opening, *lines.values()])
        messages.append(model_view.wrap_in_frame(state.agent, text))
    return [*messages, reminder] if reminder else messages
