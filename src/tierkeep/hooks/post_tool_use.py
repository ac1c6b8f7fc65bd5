"""The hook after a call: check the protected files, count the work, and recall or learn from it."""

from __future__ import annotations

import os

from tierkeep.guard import self_commands
from tierkeep.hooks import rollback, unsaved_work
from tierkeep.hosts import tool_calls, tool_names
from tierkeep.hosts.hook_output import HookOutput
from tierkeep.hosts.tool_calls import AnalyzedCall
from tierkeep.shell.model import Effects, TooComplex
from tierkeep.workspace import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.hooks.context import HookContext
    from tierkeep.hosts.event import ToolCall
    from tierkeep.workspace.session_state import SessionState


# Parsing a longer command again could take the time that the rollback check needs.
_MAX_PARSED_LENGTH = 100_000


def post_tool_use(context: HookContext) -> HookOutput:
    with context.session_state() as state:
        context.identify_agent(state)
    calls = [AnalyzedCall(call, _effects(context, call)) for call in context.event.calls]
    messages = rollback.attribute_writes(context, state, calls)
    notices, still_running = rollback.close_call(context, state, calls)
    messages += notices
    with unsaved_work.owner_state(context, state) as owner:
        owner.agent, owner.run_id = owner.agent or state.agent, owner.run_id or state.run_id
        started = min(owner.running_commands.values(), default=context.now)
        edited = [name for call in calls for name in _count(context, owner, call, still_running)]
    if edited:
        from tierkeep.hooks import recall

        with context.session_state() as state:
            messages += recall.on_files(context, state, edited)
    if len(calls) == 1 and not still_running:
        messages += _after_command(context, state, calls[0], started)
    if context.policy().rules or context.policy().workflows:
        from tierkeep.hooks import team_rules

        messages += team_rules.after_call(context, state, calls)
    return HookOutput(messages)


def _after_command(
    context: HookContext, state: SessionState, call: AnalyzedCall, started: float
) -> list[str]:
    """Recall what explains a failure. Learn from a success after a failure or a hold."""
    if not (command := tool_calls.command_of(call.call)):
        return []
    status, output = context.event.command_result()
    if not (status or output or state.holds or state.failed_commands):
        return []
    from tierkeep.shell import outcome

    text, runs = command.without_variable(), outcome.acting_runs(call.effects)
    if all(self_commands.recognise(run, context.repo) for run in runs):
        return []  # It only reads, or is one of Tierkeep's own commands.
    has_failed = outcome.has_failed(call.effects, status, output)
    if not (has_failed or state.holds or state.failed_commands):
        return []
    from tierkeep.hooks import capture, recall

    with context.session_state() as state:
        if has_failed:
            capture.on_failure(context, state, text)
            return recall.on_failure(context, state, text, call.effects, output)
        if state.holds:
            from tierkeep.hooks import holds

            holds.count_override(context, state, call, text)
        lessons = capture.on_success(context, state, text, started) if state.failed_commands else []
    with unsaved_work.owner_state(context, state) as owner:
        return capture.notice(context, owner, lessons, may_ask=not state.owner_session)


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
    if tool := tool_names.own_tool(call):
        if tool.runs_git and not tool.reads:
            owner.failed_commands = []  # The files may now be another commit's.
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
        owner.edited_files = unsaved_work.merge(edited, owner.edited_files)
        owner.failed_commands = []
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
