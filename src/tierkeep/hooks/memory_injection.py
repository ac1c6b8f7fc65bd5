"""The messages that give an agent its memory, and tell it how to save."""

from __future__ import annotations

import os

from tierkeep import features
from tierkeep.hosts.constants import READ_ONLY_AGENTS
from tierkeep.policy import agents
from tierkeep.workspace import invoker, session_state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from tierkeep.hooks.context import HookContext


def memory_messages(context: HookContext, state: session_state.SessionState) -> Iterator[str]:
    """All that an agent gets at its start, after a compaction, or when a person selects it."""
    for feature in features.hooks("before_memory", context.repo, context.policy(), state.agent):
        yield from feature.before_memory(context.repo, context.policy(), state)
    if agents.has_memory(context.repo, state.agent):
        yield from (_rules_and_facts if is_built_in(context, state) else _tiers)(context, state)
    yield from _how_git_is_done(context, state)
    state.needs_memory_reload = False
    session_state.flag_compaction(context.repo, context.event.session, pending=False)


def _how_git_is_done(context: HookContext, state: session_state.SessionState) -> Iterator[str]:
    """A sub-agent without a definition seldom commits, and a denial tells it the same."""
    defined = agents.find_by_name(context.repo, state.agent)
    has_tool = defined is None or defined.lists_tool("dev_git", state.transport)
    if not context.policy().git_guarded or not has_tool or is_built_in(context, state):
        return
    how = "Commit with dev_commit, push and open pull requests with dev_publish"
    other = 'dev_git {"args": [...]}.'
    if context.event.commit_tool:  # There our tools are listed only if a person has set that up.
        how = f"Commit and push with {context.event.commit_tool}"
        other += f" Without that tool, run: {context.repo.command('tool', 'dev_git', '{...}')}"
    yield (
        f"Git here: in the shell, only read (status, diff, log). {how}, and run any other git "
        f"command with {other}"
    )


def is_built_in(context: HookContext, state: session_state.SessionState) -> bool:
    """Such a sub-agent works for the agent that started it, and has no memory of its own."""
    event = context.event
    is_undefined = event.is_subagent and not agents.find_by_title(context.repo, event.agent_title)
    return bool(state.owner_session) or is_undefined


def _rules_and_facts(context: HookContext, state: session_state.SessionState) -> Iterator[str]:
    if context.event.agent_title in READ_ONLY_AGENTS:
        return
    from tierkeep.memory import model_view, startup_context

    if text := startup_context.rules_and_facts(context.memory(state), context.now):
        opening = (
            f"You work for the agent {state.agent}. These are its rules, and facts of the project."
        )
        yield model_view.wrap_in_frame(state.agent, f"{opening}\n\n{text}")


def _tiers(context: HookContext, state: session_state.SessionState) -> Iterator[str]:
    from tierkeep.hooks import recall
    from tierkeep.memory import model_view, refresh, startup_context

    memory = context.memory(state)
    warnings = refresh.refresh(memory, context.now)
    if context.event.commit_tool:
        from tierkeep.memory import handover

        handover.take_in(memory, context.now)
    opening = (
        f"You are the agent {state.agent}. This is your memory from earlier sessions. It is notes, "
        "which may be out of date, and what the person says now comes first. "
        "Never edit these files directly."
    )
    if way := how_to_save(context, state):
        opening += f" When you are corrected or learn something lasting, {way}"
    state.workflow_variables = {
        name: os.environ[name] for name in invoker.WORKFLOW_VARIABLES if name in os.environ
    }
    workflow, _ = invoker.workflow(state.workflow_variables) or ("", "")
    tiers = startup_context.render(memory, context.now, with_ids=False, workflow=workflow)
    rest = startup_context.what_else(memory, recall.current_triggers(context, state).counts)
    yield model_view.wrap_in_frame(state.agent, "\n\n".join(filter(None, [opening, tiers, rest])))
    yield from warnings + refresh.pop_notices(memory)
    for feature in features.hooks("after_memory", context.repo, memory.policy, state.agent):
        yield from feature.after_memory(memory, context.now)


def how_to_save(
    context: HookContext, state: session_state.SessionState, arguments: str = ""
) -> str | None:
    """None for an agent that has no memory, or whose `tools:` list leaves it no way to save."""
    defined = agents.find_by_name(context.repo, state.agent)
    if defined and not defined.has_memory:
        return None
    command = context.repo.command("tool", "memory_save", arguments or '{"summary": "..."}')
    call = f"call memory_save with {arguments}" if arguments else "call memory_save"
    has_shell = context.repo.has_shell_form and (defined is None or defined.has_shell())
    if defined and not defined.lists_tool("memory_save", state.transport):
        return f"run: {command}" if has_shell else None
    if has_shell and arguments:
        command = context.repo.command("tool", "memory_save", "{...}")
        return f"{call} (or, without that tool, put that JSON into: {command} )"
    if has_shell:
        return f"{call} (or, without that tool, run: {command} )"
    return f"{call}{context.event.where_tools_are}"
