"""Tells an agent, once, that one of its approval requests was answered or has timed out."""

from __future__ import annotations

from tierkeep.approvals import requests
from tierkeep.workspace import open_calls
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.hooks.context import HookContext
    from tierkeep.workspace.session_state import SessionState

# Updates that do not fit wait for the next call.
_MAX_LENGTH = 6000


def _is_for_another_session(context: HookContext, request: requests.ApprovalRequest) -> bool:
    """While the session that asked still runs, the update is kept for it."""
    if request.session in ("", context.event.session):
        return False
    asker = open_calls.OpenCall(request.session, request.agent, "", context.now)
    asker.host = context.event.process_file(context.repo, request.session)
    return bool(asker.host) and not asker.was_cut_short()


def collect(context: HookContext, state: SessionState) -> dict[str, str]:
    """Return the messages by request id, and mark those requests as reported."""
    updates: dict[str, str] = {}
    try:
        for request in requests.unreported(context.repo, context.now):
            if request.agent != state.agent or not request.answer:
                continue
            is_full = sum(map(len, updates.values())) > _MAX_LENGTH
            if is_full or _is_for_another_session(context, request):
                continue
            if requests.claim_report(context.repo, request, context.now):
                from tierkeep.approvals import messages

                updates[request.id] = messages.outcome_notice(request, context.now)
    except (OSError, Refusal):
        pass  # The rest can wait, and must not make the call fail.
    return updates
