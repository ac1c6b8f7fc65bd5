"""The handler of propose_amendment."""

from __future__ import annotations

from tierkeep.approvals import escalation, requests
from tierkeep.features.constitution import document
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tierkeep.tools.dispatch import ToolContext


def propose(call: ToolContext, arguments: dict[str, Any]) -> dict[str, object]:
    change = {key: value for key, value in arguments.items() if key != "reason"}
    payload = document.proposal(call.repo, call.policy, change)
    request = requests.ApprovalRequest("amendment", call.caller.agent, payload)
    request.session, request.payload = call.caller.session, payload
    request.summary = f"amend the constitution: {one_line(arguments['reason'])}"
    under = f", under {change['section']}" if "section" in change and "old" not in change else ""
    request.detail = "\n".join([one_line(payload["file"] + under, 400), *payload["lines"]])
    request.fallback = "keep to the constitution as it is"
    request = escalation.submit(call.repo, call.policy, request, call.now)
    if request.answer == "refused":
        raise Refusal("A person has refused this amendment. Keep to the constitution as it is.")
    return {
        "request": request.id,
        "change": payload["lines"],
        "next": "Nothing has changed yet. Go on with your work, and tell the person that they can "
        f"accept it by running {request.how_to_approve(call.repo)}",
    }
