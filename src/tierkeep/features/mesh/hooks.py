"""Telling a session, at its start, of the mesh's unread and unanswered messages."""

from __future__ import annotations

import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tierkeep.hooks.context import HookContext

# Seconds for each wait, and from the hook's start to the last moment, well before its deadline.
_WAIT = 2
_LATEST = 7
_PREVIEW = 120


def _line(message: dict[str, Any], side: str) -> str:
    from tierkeep.workspace.text import prompt_injection
    from tierkeep.workspace.text.sanitizer import one_line

    preview = one_line(message["preview"], _PREVIEW).replace('"', "'")
    said = "(not shown: it reads like orders)" if prompt_injection.find(preview) else f'"{preview}"'
    about = f"{message['priority']}, {message['status']}, sent {message['sent'][:16]}"
    return f"- {message['id']} {side} {message[side]} ({about}): {said}"


def _lines(news: dict[str, Any]) -> list[str]:
    lines = []
    if total := news["unread"]["total"]:
        shown = news["unread"]["messages"]
        lines.append(f"Unread: {total}. get_message reads one, and reply_to_message answers it.")
        lines += [_line(message, "from") for message in shown]
        if total > len(shown):
            lines.append("get_messages lists the rest.")
    if news["owed"]:
        lines.append(f"Read, and waiting for your reply: {news['owed']}. get_messages lists them.")
    if news["overdue"]:
        lines.append("Sent from here, and unanswered after 24 hours. Tell the person:")
        lines += [_line(message, "to") for message in news["overdue"]]
        if more := news["more_overdue"]:
            lines.append(f'And {more} more: get_messages with {{"status": "sent"}} shows them.')
    return lines


def _tell_a_person(session: HookContext, overdue: list[dict[str, Any]]) -> None:
    """A silence is raised once, and this session may be one that nobody watches."""
    from tierkeep.approvals import notifications

    subject = f"Messages from {overdue[0]['from']} are unanswered after 24 hours"
    text = "\n".join([f"{subject}.", *[_line(message, "to") for message in overdue]])
    notifications.send(session.repo, session.policy(), subject, text, session.now)


def _text(session: HookContext) -> str | None:
    from tierkeep.features.mesh import messages, operations

    left = session.now + _LATEST - time.time()
    if left < _WAIT:
        return "Tierkeep: there was no time to look at the mesh. get_messages lists what waits."
    repo, policy, wait = session.repo, session.policy(), min(_WAIT, left / 3)
    news = operations.perform(repo, policy, "news", {}, session.now, wait=wait, limit=left)
    if news["overdue"]:
        _tell_a_person(session, news["overdue"])
    lines = _lines(news)
    frame = ["<tierkeep-mesh>", messages.CAUTION, *lines, "</tierkeep-mesh>"]
    return "\n".join(frame) if lines else None


def announce(session: HookContext) -> None:
    if not session.policy().mesh:
        return
    try:
        text = _text(session)
    except Exception as error:  # whatever the store does, the session keeps its memory
        from tierkeep.workspace.errors import Refusal, describe_os_error
        from tierkeep.workspace.text.sanitizer import one_line

        cause = describe_os_error(error) if isinstance(error, OSError) else type(error).__name__
        said = str(error) if isinstance(error, Refusal) else f"{cause}."
        text = f"Tierkeep: the mesh was not read. {one_line(said, 500)} Tell the person."
    if text:
        session.output.context.append(text)
