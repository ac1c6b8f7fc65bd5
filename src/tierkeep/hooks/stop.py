"""The hooks at the end of a turn: record the work, and ask for a save if there is reason to."""

from __future__ import annotations

from tierkeep import features
from tierkeep.features.unattended import headless
from tierkeep.hooks import rollback, unsaved_work
from tierkeep.hosts.hook_output import HookOutput
from tierkeep.policy import agents
from tierkeep.workspace import session_state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.hooks.context import HookContext
    from tierkeep.workspace.session_state import SessionState

_MAX_NAMED_FILES = 5
_MAX_FORCED_PROMPT = 80


def agent_stop(context: HookContext) -> HookOutput:
    # For a sub-agent, `subagent_stop` follows.
    return HookOutput() if context.event.is_subagent else _stop(context)


def subagent_stop(context: HookContext) -> HookOutput:
    return _stop(context) if context.event.is_subagent else HookOutput()


def _stop(context: HookContext) -> HookOutput:
    event = context.event
    with context.session_state() as state:
        context.identify_agent(state)
        windows, state.unscanned_windows = state.unscanned_windows, []
    result = rollback.end_of_turn(context, windows)
    output = HookOutput(context.keep(result.warnings))
    with unsaved_work.owner_state(context, state) as owner:
        owner.pending_notices += result.notices
    if state.owner_session:
        return output

    with context.session_state() as state:
        context.identify_agent(state)
        # A turn that we force replaces a sub-agent's answer, so its next stop restores the first.
        output.response, state.original_response = state.original_response, None
        context.checkpoint(output)
        work = _unsaved_work(context, state)
        save_request = _request_summary(context, state, work)
        lessons_request = _request_lessons(context, state)
        # Only one more turn can deliver a notice now. After that, the next prompt or call does.
        notices = [] if event.is_forced_turn else state.pop_notices()
        output.block_reason = "\n\n".join(filter(None, [*notices, save_request, lessons_request]))
        state.forced_prompt = output.block_reason[:_MAX_FORCED_PROMPT]
        if output.block_reason and event.is_subagent:
            state.original_response = event.response
        if not save_request:
            context.checkpoint(output)
            _record_work(context, state, work)
    if not (event.is_subagent or event.is_forced_turn):
        _keep_answer(context, state)
    return output


def _keep_answer(context: HookContext, state: SessionState) -> None:
    from tierkeep.memory import past_sessions

    repo, event = context.repo, context.event
    past_sessions.expire(repo, context.now)
    if not (context.policy().keeps_sessions and agents.has_memory(repo, state.agent)):
        return
    if answer := event.last_answer():
        past_sessions.keep(
            repo, context.caller(state), event.host, past_sessions.ANSWER, answer, context.now
        )


def _request_lessons(context: HookContext, state: SessionState) -> str:
    """Return the request to save the corrections and fixes that were noticed, or ''."""
    event = context.event
    if event.is_forced_turn:
        return ""
    request = ""
    if state.unsaved_lessons and event.may_force_a_turn():
        from tierkeep.hooks import capture

        step = f"call {event.commit_tool}, and " if event.commit_tool else ""
        request = capture.request(
            context, state, f"Then {step}end your turn, with no further text."
        )
    if event.commit_tool and not (request or event.is_subagent):
        from tierkeep.hooks import host_commit

        return host_commit.request_at_stop(context, state)
    return request


def _is_scheduled(context: HookContext, state: SessionState) -> bool:
    """Whether Tierkeep started this session, or the agent is one that a session's timer starts."""
    try:
        on_timer = context.event.is_subagent and state.agent in features.scheduled_agents(
            context.repo
        )
    except ValueError:
        on_timer = False
    return on_timer or bool(headless.agent_of(context.event.session))


def _unsaved_work(context: HookContext, state: SessionState) -> list[str]:
    """The files that the agent has changed, and the tools through which it acted elsewhere."""
    since = state.unsaved_since
    if since and session_state.last_save_without_session(context.repo, state.agent) >= since:
        state.saved_this_turn = True
        state.clear_unsaved_work()
    if not (state.has_unsaved_work and agents.has_memory(context.repo, state.agent)):
        return []
    state.changed_files, state.command_windows = unsaved_work.changed_files(context, state), []
    return [*state.changed_files, *[f"something through {tool}" for tool in state.external_tools]]


def _request_summary(context: HookContext, state: SessionState, work: list[str]) -> str:
    """Return the request to a scheduled agent to say what it did, or ''. Nobody watched its run."""
    must_save = headless.must_save(context.event.session)
    if not ((work and not state.saved_this_turn) or (must_save and not state.called_memory_save)):
        return ""
    if not _is_scheduled(context, state):
        return ""
    # State that cannot be stored would forget that we asked.
    if state.save_requested or not state.is_persistent or context.event.is_forced_turn:
        return ""
    from tierkeep.hooks import memory_injection
    from tierkeep.workspace.text.sanitizer import one_line

    way = memory_injection.how_to_save(context, state)
    if way is None:
        return ""
    state.save_requested = True
    named, others = work[:_MAX_NAMED_FILES], work[_MAX_NAMED_FILES:]
    more = f" and {len(others)} more" if others else ""
    cause = f"You changed {one_line(', '.join(named), 400)}{more}, and saved nothing"
    needed = "anything that a later session needs"
    if must_save:
        cause = cause if work else "This run is one of a series, and you saved nothing"
        needed = "each alert or message that you sent, so that the next run does not repeat it"
    return (
        f"{cause} to your memory. Save a short `summary`, and `add` {needed}. Then stop, "
        f"without repeating your answer. To save, {way}"
    )


def _record_work(context: HookContext, state: SessionState, work: list[str]) -> None:
    """End the turn, and save a summary of whatever the agent did not save itself."""
    state.saved_this_turn, state.running_commands = False, {}
    state.clear_unsaved_work()
    if work:
        from tierkeep.hooks import recall
        from tierkeep.tools.memory_handlers import record_unsaved_work

        state.recorded_work = unsaved_work.merge(state.recorded_work, work)
        memory, caller = context.memory(state), context.caller(state)
        record_unsaved_work(memory, caller, state.recorded_work, work, context.now)
        recall.current_triggers(context, state)  # Otherwise the next start would have to.
