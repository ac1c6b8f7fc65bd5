"""Denies the actions that an unanswered question holds back."""

from __future__ import annotations

from tierkeep.guard import readonly_tools
from tierkeep.guard.violation import Violation
from tierkeep.workspace import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.approvals.requests import ApprovalRequest
    from tierkeep.rules.action import Action
    from tierkeep.workspace.repo import Repo


def check_actions(repo: Repo, agent: str, actions: list[Action], now: float) -> list[Violation]:
    if not files.list_dir(repo.state_path("awaited")):
        return []
    from tierkeep.features.clarifications import questions
    from tierkeep.rules import conditions

    # Whatever is held, an agent can read, keep its notes and ask again.
    actions = [a for a in actions if not (a.tool == questions.TOOL or _reads_or_remembers(a))]
    violations = []
    for request in questions.unanswered(repo, now):
        for hold in request.payload["holds"]:
            applies = hold["everyone"] or request.agent == agent
            if applies and any(conditions.matches(hold["when"], action) for action in actions):
                violations.append(_violation(repo, request, hold["words"]))
                break
    return violations


def _reads_or_remembers(action: Action) -> bool:
    if action.kind != "ours":
        return readonly_tools.is_read_only(action.tool)
    from tierkeep.tools.registry import TOOLS

    return action.tool in TOOLS and TOOLS[action.tool].uses_memory


def _violation(repo: Repo, request: ApprovalRequest, held: str) -> Violation:
    from tierkeep.approvals import messages
    from tierkeep.workspace.text.sanitizer import one_line

    reason = (
        f"A question from the agent {request.agent} holds back {one_line(held, 300)} until a "
        f"person answers it: {one_line(request.payload['question'], 1000)}\nGo on with other work, "
        "and do not try another way. A person answers by running "
        f"{messages.how_to_answer(repo, request)}"
    )
    violation = Violation("deny", "clarification", f"request {request.id}", reason)
    violation.final = True
    return violation
