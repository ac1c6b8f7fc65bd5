"""After a call: count the work, and show the memory that bears on the files that it changed."""

from __future__ import annotations

import os

from tierkeep.hooks import rollback, unsaved_work
from tierkeep.hosts.copilot import tool_calls, tool_names
from tierkeep.policy import agents
from tierkeep.shell.model import Effects, TooComplex
from tierkeep.workspace import clock, files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.hooks.context import HookContext
    from tierkeep.hosts.copilot.payload import ToolCall
    from tierkeep.workspace.session_state import SessionState

MOST_BYTES = 1500
# A reminder to save is due after so many files, or edits, or so long.
_DUE_FILES, _DUE_EDITS, _DUE_SECONDS = 3, 8, 10 * clock.MINUTE
_MOST_LOOKED_UP = 20
# Parsing a longer command again could take the time that the check after it needs.
_LONGEST_PARSED = 100_000
_REMINDER = "You have unsaved work. When you reach a good point, keep it with memory_save."


def after_call(session: HookContext) -> None:
    with session.session_state() as mark:
        session.identify(mark)
    examined = [(call, _effects(session, call)) for call in session.event.calls]
    goes_on = rollback.close_call(session, mark, [effects for _, effects in examined])
    with unsaved_work.books(session, mark) as owner:
        owner.agent, owner.run_id = owner.agent or mark.agent, owner.run_id or mark.run_id
        counted = [_count(session, owner, call, effects, goes_on) for call, effects in examined]
        if any(counted) and not mark.owner_session and agents.has_memory(session.repo, mark.agent):
            edited = [name for names in counted for name in names]
            _show_related(session, owner, edited[:_MOST_LOOKED_UP])
    if session.policy().rules or session.policy().workflows:
        from tierkeep.hooks import team_rules

        team_rules.after(session, mark, examined)


def _effects(session: HookContext, call: ToolCall) -> Effects:
    command = tool_calls.command_of(call)
    if tool_names.ours(call.name) or (command and len(command.text) > _LONGEST_PARSED):
        return Effects()
    try:
        return tool_calls.effects_of(call, session.event.cwd, lambda folder: ())
    except TooComplex:
        return Effects()


def _count(
    session: HookContext, owner: SessionState, call: ToolCall, effects: Effects, goes_on: bool
) -> list[str]:
    """Put a call on the books, and return the files that it is known to have changed."""
    if tool_names.ours(call.name):
        return []
    if tool_calls.command_of(call):
        began = unsaved_work.end(
            owner, call, session.now, opaque=effects.opaque, background=goes_on
        )
        edited = _edited(session, effects, began) if began is not None else []
        # Git says at the stop which of these are still changed, and which were scratch files.
        named = [] if session.repo.git_dir else edited
    elif session.event.failed:
        return []
    else:
        named = edited = _edited(session, effects, None)
        if not effects.writes and tool_names.acts_outside(call.name):
            owner.external_tools = unsaved_work.add(owner.external_tools, [call.name[:80]])
    owner.changed_files = unsaved_work.add(owner.changed_files, named)
    owner.edit_count += bool(edited)
    if owner.changed_files or owner.external_tools or owner.command_windows:
        owner.unsaved_since = owner.unsaved_since or session.now
    return edited


def _edited(session: HookContext, effects: Effects, after: float | None) -> list[str]:
    names = []
    for write in effects.writes[: unsaved_work.MOST_FILES]:
        name = session.repo.relative(write.path)
        signature = files.signature(os.path.realpath(write.path))
        touched = after is None or bool(signature and max(signature[:2]) / 1e9 >= after)
        if name and touched and unsaved_work.counts(session, name):
            names.append(name)
    return list(dict.fromkeys(names))


def _reminder(session: HookContext, mark: SessionState) -> str:
    long_enough = session.now - mark.unsaved_since >= _DUE_SECONDS
    due = len(mark.changed_files) >= _DUE_FILES or mark.edit_count >= _DUE_EDITS or long_enough
    if mark.save_reminder_sent or not due:
        return ""
    from tierkeep.hooks import memory_injection

    mark.save_reminder_sent = True
    return _REMINDER if memory_injection.how_to_save(session, mark) else ""


def _show_related(session: HookContext, mark: SessionState, edited: list[str]) -> None:
    from tierkeep.memory import model_view, related_entries

    reminder = _reminder(session, mark)
    opening = "From your memory, about what you just edited:"
    taken = len(f"{model_view.wrap_in_frame(mark.agent, opening)}\n\n\n{reminder}".encode())
    if lines := related_entries.for_paths(
        session.memory(mark), edited, mark.entries_injected, MOST_BYTES - taken, session.now
    ):
        mark.entries_injected += lines
        text = "\n".join([opening, *lines.values()])
        session.output.context.append(model_view.wrap_in_frame(mark.agent, text))
    if reminder:
        session.output.context.append(reminder)
