"""A question to a person, and the action that is held until it is answered."""

from __future__ import annotations

from tierkeep.approvals import requests

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.workspace.repo import Repo

TOOL = "request_clarification"


def unanswered(repo: Repo, now: float) -> list[requests.Request]:
    """Each one's payload has the `question`, and `holds`: what is held, and whether for all."""
    return [r for r in requests.awaited(repo, now) if r.kind == "clarification" and not r.answer]
