"""What an agent starts with: the constitution, its memory, and how to save to that."""

from __future__ import annotations

import os

from tierkeep.policy import agents
from tierkeep.workspace import invoker, session_state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.hooks.context import HookContext
    from tierkeep.workspace.session_state import SessionState


def how_to_save(session: HookContext, mark: SessionState) -> str | None:
    """None for an agent that has no memory, or whose `tools:` list leaves it no way."""
    defined = agents.find_by_name(session.repo, mark.agent)
    if defined and not defined.has_memory:
        return None
    shell_form = session.repo.command("tool", "memory_save", '{"summary": "..."}')
    has_shell = defined is None or defined.has_shell()
    if defined is None or defined.lists_tool("memory_save", mark.transport):
        return "call memory_save" + f" (or, without that tool, run: {shell_form} )" * has_shell
    return f"run: {shell_form}" if has_shell else None


def give_constitution(session: HookContext, mark: SessionState) -> None:
    """`give_memory` does this too. It is for a sub-agent that has no memory of its own."""
    policy = session.policy()
    if not policy.constitution:
        return
    from tierkeep.features.constitution import document
    from tierkeep.rules import policy_summary
    from tierkeep.workspace.errors import Refusal

    parts = []
    try:
        law = document.Constitution(session.repo, policy, in_force=True)
    except Refusal as refusal:
        problem: str | None = str(refusal)
    else:
        opening = (
            "This is the team's constitution. It binds every agent here, and comes before your "
            "memory. If a person corrects you in a way that should hold for all agents, call "
            f"{document.TOOL}."
        )
        parts, problem = [opening, law.prompt_text()], law.excess()
    parts.append("\n".join(["The guard's rules, in short:", *policy_summary.summary_lines(policy)]))
    text = "\n\n".join(parts)
    session.output.context.append(f"<tierkeep-constitution>\n{text}\n</tierkeep-constitution>")
    session.warn_once(mark, problem)


def give_memory(session: HookContext, mark: SessionState) -> None:
    give_constitution(session, mark)
    # One with an owner is a built-in sub-agent, which works for another.
    if not mark.owner_session and agents.has_memory(session.repo, mark.agent):
        _give_tiers(session, mark)
    mark.needs_memory_reload = False
    session_state.flag_compaction(session.repo, session.event.session, pending=False)


def _give_tiers(session: HookContext, mark: SessionState) -> None:
    from tierkeep.memory import model_view, startup_context

    memory = session.memory(mark)
    if memory.policy.per_clone:
        from tierkeep.memory import per_clone

        per_clone.sync_backups(memory, session.now)
    opening = (
        f"You are the agent {mark.agent}. This is your memory from earlier sessions. It is notes, "
        "which may be out of date, and what the person says now comes first. memory_load has the "
        "long-term tier and the entries' ids, and memory_recall searches all of it. "
        "Never edit these files directly."
    )
    if way := how_to_save(session, mark):
        opening += f" When you finish work or learn something lasting, {way}"
    mark.workflow_variables = {
        name: os.environ[name] for name in invoker.WORKFLOW_VARIABLES if name in os.environ
    }
    workflow, _ = invoker.workflow(mark.workflow_variables) or ("", "")
    tiers = startup_context.render(memory, session.now, with_ids=False, workflow=workflow)
    session.output.context.append(model_view.wrap_in_frame(mark.agent, f"{opening}\n\n{tiers}"))
    if agents.kind_of(session.repo, mark.agent) == "team":
        from tierkeep.features.teams import hooks

        session.output.context.append(hooks.text(memory, session.now))
