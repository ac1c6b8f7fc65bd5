"""At a stop: ask once for a save, and else record the work ourselves."""

from __future__ import annotations

from tierkeep.features.unattended import headless
from tierkeep.hooks import rollback, unsaved_work
from tierkeep.policy import agents
from tierkeep.workspace import session_state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.hooks.context import HookContext

_NAMED = 5


def agent_stop(session: HookContext) -> None:
    if not session.is_subagent:  # whose own event follows
        _stop(session)


def subagent_stop(session: HookContext) -> None:
    if session.is_subagent:
        _stop(session)


def _stop(session: HookContext) -> None:
    with session.session_state() as mark:
        session.identify(mark)
        windows, mark.unscanned_windows = mark.unscanned_windows, []
    notices = rollback.end_of_turn(session, windows)
    with unsaved_work.books(session, mark) as owner:
        owner.pending_notices += notices
    if mark.owner_session:
        return
    with session.session_state() as mark:
        session.identify(mark)
        # The turn that we forced would replace the answer that the parent gets.
        session.output.response, mark.original_response = mark.original_response, None
        if (
            mark.unsaved_since
            and session_state.last_save_without_session(session.repo, mark.agent)
            >= mark.unsaved_since
        ):
            mark.saved_this_turn = True
            mark.clear_unsaved_work()
        done = _unsaved(session, mark)
        owed = headless.must_save(session.event.session) and not mark.called_memory_save
        asked = (owed or bool(done and not mark.saved_this_turn)) and _ask(session, mark, done)
        _deliver_notices(session, mark)
        if (
            session.output.block_reason
            and session.is_subagent
            and "response" in session.event.fields
        ):
            mark.original_response = session.event.text("response")
        if asked:
            return
        caller, mark.saved_this_turn, mark.running_commands = session.caller(mark), False, {}
        mark.clear_unsaved_work()
        if done:
            from tierkeep.tools.memory_handlers import record_unsaved_work

            mark.recorded_work = unsaved_work.add(mark.recorded_work, done)
            record_unsaved_work(session.memory(mark), caller, mark.recorded_work, done, session.now)


def _unsaved(session: HookContext, mark: session_state.SessionState) -> list[str]:
    if not (mark.changed_files or mark.external_tools or mark.command_windows):
        return []
    if not agents.has_memory(session.repo, mark.agent):
        return []
    mark.changed_files, mark.command_windows = unsaved_work.changed_files(session, mark), []
    return [*mark.changed_files, *[f"something through {tool}" for tool in mark.external_tools]]


def _ask(session: HookContext, mark: session_state.SessionState, done: list[str]) -> bool:
    from tierkeep.hooks import memory_injection
    from tierkeep.workspace.text.sanitizer import one_line

    # A mark that cannot be kept would forget that we asked.
    if (
        mark.save_requested
        or not mark.is_persistent
        or session.event.fields.get("stop_hook_active")
    ):
        return False
    way = memory_injection.how_to_save(session, mark)
    if way is None:
        return False
    mark.save_requested = True
    more = f" and {len(done) - _NAMED} more" if len(done) > _NAMED else ""
    cause = f"You changed {one_line(', '.join(done[:_NAMED]), 400)}{more}, and saved nothing"
    needed = "anything that a later session needs"
    if headless.must_save(session.event.session):
        cause = cause if done else "This run is one of a series, and you saved nothing"
        needed = "each alert or message that you sent, so that the next run does not repeat it"
    session.output.block_reason = (
        f"{cause} to your memory. Save a short `summary`, and `add` {needed}. Then stop, "
        f"without repeating your answer. To save, {way}"
    )
    return True


def _deliver_notices(session: HookContext, mark: session_state.SessionState) -> None:
    """Only one more turn can tell an agent now. After one, the next prompt or call does."""
    if mark.pending_notices and not session.event.fields.get("stop_hook_active"):
        session.output.block_reason = "\n\n".join(
            filter(None, [*mark.pending_notices, session.output.block_reason])
        )
        mark.pending_notices = []
