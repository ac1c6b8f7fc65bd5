"""The hooks' part in clarifications: holding an action back until a person answers."""

from __future__ import annotations

from tierkeep.guard import readonly_tools
from tierkeep.guard.violation import Violation
from tierkeep.workspace import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.approvals.requests import ApprovalRequest
    from tierkeep.hooks.context import HookContext
    from tierkeep.rules.action import Action
    from tierkeep.workspace.session_state import SessionState


def _violation(session: HookContext, request: ApprovalRequest, words: str) -> Violation:
    from tierkeep.approvals import messages
    from tierkeep.workspace.text.sanitizer import one_line

    reason = (
        f"A question from the agent {request.agent} holds back {one_line(words, 300)} until a "
        f"person answers it: {one_line(request.payload['question'], 1000)}\nGo on with other work, "
        "and do not try another way. A person answers by running "
        f"{messages.how_to_answer(session.repo, request)}"
    )
    objection = Violation("deny", "clarification", f"request {request.id}", reason)
    objection.final = True
    return objection


def before(session: HookContext, mark: SessionState, deeds: list[Action]) -> list[Violation]:
    """Reached only where the policy has the part `approvals`."""
    if not files.list_dir(session.repo.state_path("awaited")):
        return []
    from tierkeep.features.clarifications import questions
    from tierkeep.rules import conditions

    # Whatever is held, an agent can read, keep its notes and ask again.
    free = ("memory_", questions.TOOL)
    deeds = [
        d for d in deeds if not (d.tool.startswith(free) or readonly_tools.is_read_only(d.tool))
    ]
    objections = []
    for request in questions.unanswered(session.repo, session.now):
        for hold in request.payload["holds"]:
            binds = hold["everyone"] or request.agent == mark.agent
            if binds and any(conditions.matches(hold["when"], deed) for deed in deeds):
                objections.append(_violation(session, request, hold["words"]))
                break
    return objections
