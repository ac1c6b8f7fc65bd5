"""What a team's own agent is told of its team, beside its memory."""

from __future__ import annotations

from tierkeep.features.teams import overview
from tierkeep.memory import model_view
from tierkeep.memory.store import AgentMemory
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import sanitize

_MOST = 6000


def text(memory: AgentMemory, now: float) -> str:
    try:
        standing = overview.render(overview.load(memory.repo, memory.policy, memory.agent, now))
    except Refusal as refusal:
        standing = str(refusal)
    opening = (
        "This is how your team stands. team_status has all of it, team_update changes the "
        "manifest, and team_progress records a milestone or a criterion that is met."
    )
    body = model_view.sanitize_and_flag(sanitize(standing, _MOST))
    return f"<tierkeep-team>\n{opening}\n\n{body}\n</tierkeep-team>"
