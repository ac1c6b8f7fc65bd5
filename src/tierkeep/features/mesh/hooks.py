"""Tells a session, at its start, of the mesh's unread and unanswered messages."""

from __future__ import annotations

import time

from tierkeep.workspace.errors import Refusal, describe_os_error
from tierkeep.workspace.text.sanitizer import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.features.mesh.store import Row
    from tierkeep.policy.model import Policy
    from tierkeep.workspace.repo import Repo

# In seconds: the limit for each wait, and for all of this, which ends well before the deadline.
_WAIT = 2
_LATEST = 7
_PREVIEW = 120


def _line(message: Row, side: str) -> str:
    from tierkeep.workspace.text import prompt_injection

    preview = one_line(message["preview"], _PREVIEW).replace('"', "'")
    text = "(not shown: it reads like orders)" if prompt_injection.find(preview) else f'"{preview}"'
    about = f"{message['priority']}, {message['status']}, sent {message['sent'][:16]}"
    return f"- {message['id']} {side} {message[side]} ({about}): {text}"


def _lines(news: Row) -> list[str]:
    lines = []
    if total := news["unread"]["total"]:
        shown = news["unread"]["messages"]
        lines.append(f"Unread: {total}. get_message reads one, and reply_to_message answers it.")
        lines += [_line(message, "from") for message in shown]
        if total > len(shown):
            lines.append("get_messages lists the rest.")
    if news["owed"]:
        lines.append(f"Read, and waiting for your reply: {news['owed']}. get_messages lists them.")
    if news["for_others"]:
        lines.append(f"Replies wait for other agents here: {', '.join(news['for_others'][:10])}.")
    if news["overdue"]:
        lines.append("Sent from here, and unanswered after 24 hours. Tell the person:")
        lines += [_line(message, "to") for message in news["overdue"]]
        if more := news["more_overdue"]:
            lines.append(f'And {more} more: get_messages with {{"status": "sent"}} shows them.')
    return lines


def _notify_person(repo: Repo, policy: Policy, overdue: list[Row], now: float) -> None:
    """An overdue message is reported only once, and nobody may be watching this session."""
    from tierkeep.approvals import notifications

    subject = f"Messages from {overdue[0]['from']} are unanswered after 24 hours"
    text = "\n".join([f"{subject}.", *[_line(message, "to") for message in overdue]])
    is_urgent = any(message["priority"] == "urgent" for message in overdue)
    notifications.send(repo, policy, subject, text, now, is_urgent)


def _report(repo: Repo, policy: Policy, agent: str, now: float) -> list[str]:
    from tierkeep.features.mesh import messages, operations

    left = now + _LATEST - time.time()
    if left < _WAIT:
        return ["Tierkeep: there was no time to look at the mesh. get_messages lists what waits."]
    news = operations.perform(
        repo, policy, "news", {"caller": agent}, now, wait=min(_WAIT, left / 3), limit=left
    )
    if news["overdue"]:
        _notify_person(repo, policy, news["overdue"], now)
    lines = _lines(news)
    frame = ["<tierkeep-mesh>", messages.CAUTION, *lines, "</tierkeep-mesh>"]
    return ["\n".join(frame)] if lines else []


def session_start(repo: Repo, policy: Policy, agent: str, now: float) -> list[str]:
    try:
        return _report(repo, policy, agent, now)
    except Exception as error:  # Whatever the store does, the session keeps its memory.
        cause = describe_os_error(error) if isinstance(error, OSError) else type(error).__name__
        explanation = str(error) if isinstance(error, Refusal) else f"{cause}."
        return [f"Tierkeep: the mesh was not read. {one_line(explanation, 500)} Tell the person."]
