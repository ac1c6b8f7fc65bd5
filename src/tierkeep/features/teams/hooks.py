"""Tells a team's own agent how its team stands, after its memory."""

from __future__ import annotations

from tierkeep.features.teams import overview
from tierkeep.memory import model_view
from tierkeep.memory.store import AgentMemory
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import sanitize

_MAX_LENGTH = 6000


def after_memory(memory: AgentMemory, now: float) -> list[str]:
    try:
        status = overview.render(overview.load(memory.repo, memory.policy, memory.agent, now))
    except Refusal as refusal:
        status = str(refusal)
    opening = (
        "This is how your team stands. team_status has all of it, team_update changes the "
        "manifest, and team_progress records a milestone or a criterion that is met."
    )
    body = model_view.sanitize_and_flag(sanitize(status, _MAX_LENGTH))
    return [f"<tierkeep-team>\n{opening}\n\n{body}\n</tierkeep-team>"]
