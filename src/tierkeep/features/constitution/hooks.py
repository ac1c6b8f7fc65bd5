"""Gives every agent the constitution, ahead of its memory."""

from __future__ import annotations

from tierkeep.features.constitution import document
from tierkeep.policy.model import Policy
from tierkeep.rules import policy_summary
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.session_state import SessionState

_OPENING = (
    "This is the team's constitution. It binds every agent here, and comes before your "
    "memory. If a person corrects you in a way that should hold for all agents, call "
    f"{document.TOOL}."
)


def before_memory(repo: Repo, policy: Policy, state: SessionState) -> list[str]:
    parts = []
    try:
        constitution = document.Constitution(repo, policy, in_force=True)
    except Refusal as refusal:
        problem: str | None = str(refusal)
    else:
        parts, problem = [_OPENING, constitution.prompt_text()], constitution.excess()
    parts.append("\n".join(["The guard's rules, in short:", *policy_summary.summary_lines(policy)]))
    text = "\n\n".join(parts)
    return [f"<tierkeep-constitution>\n{text}\n</tierkeep-constitution>", *state.warn_once(problem)]
