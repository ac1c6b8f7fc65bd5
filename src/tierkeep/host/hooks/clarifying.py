"""The hooks' part in clarifications: holding an action back until a person answers."""

from __future__ import annotations

from tierkeep.guard import reading
from tierkeep.guard.objection import Objection
from tierkeep.workspace import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.approvals.requests import Request
    from tierkeep.governance.deed import Deed
    from tierkeep.host.hooks.session import Session
    from tierkeep.workspace.marks import Mark


def _objection(session: Session, request: Request, words: str) -> Objection:
    from tierkeep.approvals import wording
    from tierkeep.secrets.quoting import one_line

    reason = (
        f"A question from the agent {request.agent} holds back {one_line(words, 300)} until a "
        f"person answers it: {one_line(request.payload['question'], 1000)}\nGo on with other work, "
        "and do not try another way. A person answers by running "
        f"{wording.how_to_answer(session.repo, request)}"
    )
    objection = Objection("deny", "clarification", f"request {request.id}", reason)
    objection.final = True
    return objection


def before(session: Session, mark: Mark, deeds: list[Deed]) -> list[Objection]:
    """Reached only where the policy has the part `approvals`."""
    if not files.names(session.repo.local("awaited")):
        return []
    from tierkeep.approvals import clarifications
    from tierkeep.governance import matching

    # Whatever is held, an agent can read, keep its notes and ask again.
    free = ("memory_", clarifications.TOOL)
    deeds = [d for d in deeds if not (d.tool.startswith(free) or reading.is_matched(d.tool))]
    objections = []
    for request in clarifications.unanswered(session.repo, session.now):
        for hold in request.payload["holds"]:
            binds = hold["everyone"] or request.agent == mark.agent
            if binds and any(matching.holds(hold["when"], deed) for deed in deeds):
                objections.append(_objection(session, request, hold["words"]))
                break
    return objections
