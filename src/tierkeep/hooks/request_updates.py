"""Telling an agent, once, that a request of its own was answered or has timed out."""

from __future__ import annotations

from tierkeep.approvals import requests
from tierkeep.workspace import open_calls
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.hooks.context import HookContext
    from tierkeep.workspace.session_state import SessionState

# What does not fit waits for the next call.
_ROOM = 6000


def _is_for_another(session: HookContext, request: requests.ApprovalRequest) -> bool:
    """While the session that asked still runs, the news is kept for it."""
    if request.session in ("", session.event.session):
        return False
    from tierkeep.hosts.copilot import transcript

    asker = open_calls.OpenCall(request.session, request.agent, "", session.now)
    asker.host = transcript.host_of(request.session)
    return bool(asker.host) and not asker.was_cut_short()


def collect(session: HookContext, mark: SessionState) -> dict[str, str]:
    """The texts, by request."""
    told: dict[str, str] = {}
    try:
        for request in requests.unreported(session.repo, session.now):
            if request.agent != mark.agent or not request.answer:
                continue
            if sum(map(len, told.values())) > _ROOM or _is_for_another(session, request):
                continue
            if requests.claim_report(session.repo, request, session.now):
                from tierkeep.approvals import messages

                told[request.id] = messages.outcome_notice(request, session.now)
    except (OSError, Refusal):
        pass  # the rest keeps, and is never worth a failed call
    return told
