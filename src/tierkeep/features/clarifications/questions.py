"""A question to a person, and the action that is held until it is answered."""

from __future__ import annotations

from tierkeep.approvals import requests, store
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.workspace.repo import Repo

TOOL = "request_clarification"


def unanswered(repo: Repo, now: float) -> list[requests.ApprovalRequest]:
    """Each one's payload has the `question`, and `holds`: what is held, and whether for all."""
    try:
        awaited = requests.unreported(repo, now)
    except (OSError, Refusal):
        awaited = store.copies(repo)  # a full disk or a newer format must lift no hold
    return [r for r in awaited if r.kind == "clarification" and not r.answer]
