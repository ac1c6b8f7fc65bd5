"""The messages that give an agent its memory, and tell it how to save."""

from __future__ import annotations

import os

from tierkeep import features
from tierkeep.policy import agents
from tierkeep.workspace import invoker, session_state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from tierkeep.hooks.context import HookContext


def memory_messages(context: HookContext, state: session_state.SessionState) -> Iterator[str]:
    """All that an agent gets at its start, after a compaction, or when a person selects it."""
    yield from preamble(context, state)
    # A built-in sub-agent works for its owner, and has no memory of its own.
    if not state.owner_session and agents.has_memory(context.repo, state.agent):
        yield from _tiers(context, state)
    state.needs_memory_reload = False
    session_state.flag_compaction(context.repo, context.event.session, pending=False)


def preamble(context: HookContext, state: session_state.SessionState) -> Iterator[str]:
    """What features tell every agent, even one that has no memory."""
    for feature in features.hooks("before_memory", context.repo, context.policy(), state.agent):
        yield from feature.before_memory(context.repo, context.policy(), state)


def _tiers(context: HookContext, state: session_state.SessionState) -> Iterator[str]:
    from tierkeep.memory import model_view, refresh, startup_context

    memory = context.memory(state)
    warnings = refresh.refresh(memory, context.now)
    opening = (
        f"You are the agent {state.agent}. This is your memory from earlier sessions. It is notes, "
        "which may be out of date, and what the person says now comes first. memory_load has the "
        "long-term tier and the entries' ids, and memory_recall searches all of it. "
        "Never edit these files directly."
    )
    if way := how_to_save(context, state):
        opening += f" When you finish work or learn something lasting, {way}"
    state.workflow_variables = {
        name: os.environ[name] for name in invoker.WORKFLOW_VARIABLES if name in os.environ
    }
    workflow, _ = invoker.workflow(state.workflow_variables) or ("", "")
    tiers = startup_context.render(memory, context.now, with_ids=False, workflow=workflow)
    yield model_view.wrap_in_frame(state.agent, f"{opening}\n\n{tiers}")
    yield from warnings + refresh.pop_notices(memory)
    for feature in features.hooks("after_memory", context.repo, memory.policy, state.agent):
        yield from feature.after_memory(memory, context.now)


def how_to_save(context: HookContext, state: session_state.SessionState) -> str | None:
    """None for an agent that has no memory, or whose `tools:` list leaves it no way to save."""
    defined = agents.find_by_name(context.repo, state.agent)
    if defined and not defined.has_memory:
        return None
    command = context.repo.command("tool", "memory_save", '{"summary": "..."}')
    has_shell = defined is None or defined.has_shell()
    if defined and not defined.lists_tool("memory_save", state.transport):
        return f"run: {command}" if has_shell else None
    if has_shell:
        return f"call memory_save (or, without that tool, run: {command} )"
    return "call memory_save"
