"""The events that give an agent its memory: a start, a prompt, and the call after a compaction."""

from __future__ import annotations

import os

from tierkeep.features.unattended import headless
from tierkeep.hooks import memory_injection
from tierkeep.policy import agents
from tierkeep.workspace import session_state
from tierkeep.workspace.digests import new_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.hooks.context import HookContext
    from tierkeep.hosts.copilot.transcript import TranscriptReader

_CUT_SHORT = (
    "Tierkeep: a git step was cut short while it held uncommitted memory, so yours may be out of "
    "date. Call dev_status, which puts it back, and then memory_load."
)


def adopt(session: HookContext) -> str | None:
    from tierkeep.workspace import engine_copy, merge_driver
    from tierkeep.workspace.errors import Refusal

    try:
        engine_copy.record_interpreter(session.repo)
        problem = engine_copy.refresh(session.repo)
    except OSError:
        return None  # with no room for local state, the committed pack runs
    try:
        merge_driver.register_driver(session.repo)
    except (OSError, Refusal):
        pass  # the next prompt or save tries again
    return problem


def _transcript_at_start(session: HookContext) -> TranscriptReader | None:
    if not agents.any_defined(session.repo):
        return None
    from tierkeep.hosts.copilot import transcript

    with session.session_state() as mark:
        reader = transcript.TranscriptReader(session.event.session, mark.transcript_offset)
    if transcript.is_kept(session.event.session):
        reader.wait_for_start(session.event.fields.get("timestamp"))
    else:
        reader.read()
    return reader


def _may_have_unjudged_changes(session: HookContext) -> bool:
    """A full check takes too long for every start, so it needs one of these signs."""
    from tierkeep.workspace import baseline, files

    repo, policy = session.repo, session.policy(retry=True)
    core = repo.path(f"{policy.memory_root}/{agents.DEFAULT}/core.md")
    signs = policy.is_held or files.list_dir(repo.state_path("calls")) or not os.path.exists(core)
    return bool(signs) and baseline.exists(repo)


def session_start(session: HookContext) -> None:
    from tierkeep.features.mesh import hooks
    from tierkeep.workspace import files, journal

    if _may_have_unjudged_changes(session):
        from tierkeep.hooks import rollback

        session.output.context += rollback.catch_up(session)
    problem = adopt(session)
    policy = session.policy(retry=True)
    journal.recover(session.repo)
    if os.path.isdir(session.repo.state_path("waiting")):
        from tierkeep.tools import deferred_saves

        session.output.context += deferred_saves.run_deferred(session.repo)
    reader = _transcript_at_start(session)
    with session.session_state() as mark:
        mark.agent = headless.agent_of(session.event.session) or agents.DEFAULT
        mark.run_id = new_id()
        mark.warnings_sent, mark.recorded_work = [], []
        session.follow_transcript(mark, reader)
        memory_injection.give_memory(session, mark)
        session.pass_on_news(mark)
        session.warn_once(mark, problem)
        session.warn_once(mark, policy.problem)
        if policy.unsupported:
            rest = "`tierkeep check` names all that is not in force."
            session.warn_once(mark, f"{policy.unsupported[0]} {rest}")
        if os.path.exists(session.repo.state_path("carried.json")):
            session.output.context.append(_CUT_SHORT)
    session_state.expire(session.repo, session.now)
    files.expire(session.repo.state_path("engines"), session.now - session_state.RETENTION_SECONDS)
    hooks.announce(session)


def subagent_start(session: HookContext) -> None:
    with session.session_state() as mark:
        session.identify(mark)
        if agents.find_by_title(session.repo, session.event.title) and not mark.owner_session:
            memory_injection.give_memory(session, mark)
            session.pass_on_news(mark)
        else:
            memory_injection.give_constitution(session, mark)


def prompt(session: HookContext) -> None:
    from tierkeep.hooks import rollback, unsaved_work
    from tierkeep.hosts.copilot import transcript

    if real := headless.prompt_for(session.event.session, session.event.text("prompt")):
        session.output.prompt = session.event.fields["prompt"] = real
    notices = rollback.end_of_turn(session, [])
    with session.session_state() as mark:
        mark.pending_notices += notices
        mark.prompt_delivered |= bool(real)
        if session.event.is_notification:  # with which the host passes nothing on
            return
        session.pass_on_notices(mark, news=False)  # which needs to know the agent
    problem = None if session.is_subagent else adopt(session)
    session_state.expire_flags(session.repo, session.now)
    with session.session_state() as mark:
        if not mark.owner_session:
            unsaved_work.note_what_is_missing(session)
        reader = session.transcript(mark)
        # The hook for the start runs beside this one, and gives the memory itself.
        if reader and reader.starting and transcript.is_kept(session.event.session):
            return
        mark.agent, mark.run_id = mark.agent or _first_agent(session, mark), mark.run_id or new_id()
        if session.follow_transcript(mark, reader) or mark.needs_memory_reload:
            memory_injection.give_memory(session, mark)
        session.pass_on_news(mark)
        session.warn_once(mark, problem)


def _first_agent(session: HookContext, mark: session_state.SessionState) -> str:
    if session.is_subagent:
        session.identify(mark)
    return mark.agent or headless.agent_of(session.event.session) or agents.DEFAULT


def before_compaction(session: HookContext) -> None:
    with session.session_state() as mark:
        session.identify(mark)
        if not mark.owner_session or session.policy().constitution:
            mark.needs_memory_reload = True
            session_state.flag_compaction(session.repo, session.event.session, pending=True)


def session_end(session: HookContext) -> None:
    session_state.flag_compaction(session.repo, session.event.session, pending=False)
