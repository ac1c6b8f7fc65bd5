"""The hooks that give an agent its memory: a session's start, a prompt, and a compaction."""

from __future__ import annotations

import os

from tierkeep import features
from tierkeep.features.unattended import headless
from tierkeep.hooks import memory_injection
from tierkeep.hosts.hook_output import HookOutput
from tierkeep.memory import past_sessions
from tierkeep.policy import agents
from tierkeep.workspace import files, session_state
from tierkeep.workspace.digests import new_id
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from tierkeep.hooks.context import HookContext
    from tierkeep.workspace.repo import Repo

_INTERRUPTED_GIT_STEP = (
    "Tierkeep: a git step was cut short while it held uncommitted memory, so yours may be out of "
    "date. Call dev_git with `status`, which restores it, and then memory_load."
)


def session_start(context: HookContext) -> HookOutput:
    repo = context.repo
    messages = context.keep(_check_unjudged_changes(context))
    engine_problem = refresh_engine(repo)
    policy = context.policy(retry=True)
    messages += context.keep(_finish_interrupted_writes(repo))
    earlier = session_state.snapshot(repo, context.event.session)
    selection = context.selected_agent(earlier, at_start=True)  # It may wait, so it holds no lock.
    with context.session_state() as state:
        if context.event.follows_compaction:
            context.identify_agent(state)
        else:
            state.agent = context.agent_at_start(state)
            state.run_id, state.warnings_sent, state.recorded_work = new_id(), [], []
        if context.event.is_resumed:  # What was injected before is gone.
            state.entries_injected, state.files_recalled = [], []
        context.follow_agent(state, selection)
        messages += context.keep(_start_messages(context, state, engine_problem))
    session_state.expire(repo, context.now)
    files.expire(repo.state_path("engines"), context.now - session_state.RETENTION_SECONDS)
    for feature in features.hooks("session_start", repo, policy, state.agent):
        messages += context.keep(feature.session_start(repo, policy, state.agent, context.now))
    if policy.approvals:
        from tierkeep.approvals import notifications

        notifications.watch_held(repo)
    return HookOutput(messages)


def subagent_start(context: HookContext) -> HookOutput:
    with context.session_state() as state:
        context.identify_agent(state)
        messages = context.keep(memory_injection.memory_messages(context, state))
        if memory_injection.is_built_in(context, state):
            return HookOutput(messages)
        return HookOutput(messages + context.request_updates(state))


def prompt_submitted(context: HookContext) -> HookOutput:
    from tierkeep.hooks import rollback

    event = context.event
    # An unattended run starts with a placeholder, which this hook replaces with the real prompt.
    prompt = headless.prompt_for(event.session, event.prompt or "") or None
    if prompt:
        event.replace_prompt(prompt)
        context.checkpoint(HookOutput(prompt=prompt))
    result = rollback.end_of_turn(context, [])
    messages = context.keep(result.warnings)
    with context.session_state() as state:
        state.pending_notices += result.notices
        state.prompt_delivered |= bool(prompt)
        if event.is_notification:  # The host passes no message on with a notification.
            return HookOutput(messages, prompt=prompt)
        messages += context.keep(state.pop_notices())
    messages += context.keep(_prompt_messages(context))
    with context.session_state() as state:
        messages += _apply_memory(context, state, event.prompt or "")
    return HookOutput(messages, prompt=prompt)


def _apply_memory(
    context: HookContext, state: session_state.SessionState, prompt: str
) -> list[str]:
    """Recall what the prompt is about, keep it, and notice any correction in it."""
    from tierkeep.hooks import capture, recall

    event, forced, state.forced_prompt = context.event, state.forced_prompt, ""
    if not prompt.strip() or (forced and forced in prompt):
        return []
    messages = recall.on_prompt(context, state, prompt)
    if event.is_subagent or not agents.has_memory(context.repo, state.agent):
        return messages
    if context.policy().keeps_sessions:
        caller = context.caller(state)
        past_sessions.keep(
            context.repo, caller, event.host, past_sessions.PROMPT, prompt, context.now
        )
    is_persons = not headless.agent_of(event.session)
    return messages + capture.on_prompt(context, state, prompt) if is_persons else messages


def pre_compact(context: HookContext) -> HookOutput:
    """Compaction drops what was injected. In Copilot no event follows it, so any hook injects."""
    with context.session_state() as state:
        context.identify_agent(state)
        state.needs_memory_reload = True
        state.entries_injected, state.files_recalled = [], []
        session_state.flag_compaction(context.repo, context.event.session, pending=True)
    return HookOutput()


def session_end(context: HookContext) -> HookOutput:
    session_state.flag_compaction(context.repo, context.event.session, pending=False)
    return HookOutput()


def refresh_engine(repo: Repo) -> str | None:
    """Update the engine's copy under the git directory. Returns why it was not, if that matters."""
    from tierkeep.workspace import engine_copy, merge_driver

    try:
        engine_copy.record_interpreter(repo)
        problem = engine_copy.refresh(repo)
    except OSError:
        return None  # With no room for local state, the committed pack runs.
    try:
        merge_driver.register_driver(repo)
    except (OSError, Refusal):
        pass  # The next prompt or save tries again.
    return problem


def _check_unjudged_changes(context: HookContext) -> list[str]:
    """A rollback check takes too long for every start, so it needs one of these signs."""
    from tierkeep.workspace import baseline

    repo, policy = context.repo, context.policy(retry=True)
    core = repo.path(f"{policy.memory_root}/{agents.DEFAULT}/core.md")
    signs = policy.is_held or files.list_dir(repo.state_path("calls")) or not os.path.exists(core)
    if not (signs and baseline.exists(repo)):
        return []
    from tierkeep.hooks import rollback

    return rollback.check_outside_call(context).messages


def _finish_interrupted_writes(repo: Repo) -> list[str]:
    from tierkeep.workspace import journal

    journal.recover(repo)
    if not os.path.isdir(repo.state_path("waiting")):
        return []
    from tierkeep.tools import deferred_saves

    return deferred_saves.run_deferred(repo)


def _start_messages(
    context: HookContext, state: session_state.SessionState, engine_problem: str | None
) -> Iterator[str]:
    policy = context.policy()
    yield from memory_injection.memory_messages(context, state)
    yield from context.request_updates(state)
    yield from state.warn_once(engine_problem)
    yield from state.warn_once(policy.problem)
    if policy.unsupported:
        advice = "`tierkeep check` names all that is not in force."
        yield from state.warn_once(f"{policy.unsupported[0]} {advice}")
    if os.path.exists(context.repo.state_path("carried.json")):
        yield _INTERRUPTED_GIT_STEP


def _prompt_messages(context: HookContext) -> Iterator[str]:
    """Begin a turn. It needs the memory again after a compaction or a change of agent."""
    from tierkeep.hooks import unsaved_work

    event = context.event
    engine_problem = None if event.is_subagent else refresh_engine(context.repo)
    session_state.expire_flags(context.repo, context.now)
    with context.session_state() as state:
        if not state.owner_session:
            unsaved_work.record_missing_files(context)
        selection = context.selected_agent(state)
        # The hook for the session's start runs beside this one, and gives the memory itself.
        if selection and selection.starting:
            title = selection.title
            defined = agents.find_by_title(context.repo, title) if title else None
            named = headless.agent_of(event.session) or (defined and defined.name)
            state.agent = state.agent or named or agents.DEFAULT
            return
        if event.is_subagent:
            context.identify_agent(state)
        state.agent = state.agent or context.agent_at_start(state)
        state.run_id = state.run_id or new_id()
        if context.follow_agent(state, selection) or state.needs_memory_reload:
            yield from memory_injection.memory_messages(context, state)
        yield from context.request_updates(state)
        yield from state.warn_once(engine_problem)
