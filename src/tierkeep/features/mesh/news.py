"""Collects the unread and overdue messages for a session's start, and deletes old threads."""

from __future__ import annotations

from tierkeep.features.mesh import inbox, messages
from tierkeep.workspace import clock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.features.mesh.store import Row
    from tierkeep.features.mesh.workspaces import MeshMember

RETENTION_SECONDS = 90 * clock.DAY
_SHOWN = 5


def _expire(member: MeshMember) -> None:
    """A thread is kept while it has an unread message, or an overdue one that was not reported."""
    member.store.run(
        "DELETE FROM tierkeep_messages WHERE thread IN (SELECT thread FROM tierkeep_messages "
        "WHERE ? IN (sender, recipient) GROUP BY thread HAVING MAX(CASE "
        f"WHEN read_at IS NULL OR read_at > ? OR {messages.UNANSWERED} AND raised_at IS NULL "
        "THEN 1 ELSE 0 END) = 0)",
        member.id,
        member.now - RETENTION_SECONDS,
    )


def _report_overdue(member: MeshMember) -> tuple[list[Row], int]:
    """Mark overdue messages as reported. Returns them, and how many wait for the next start."""
    condition = f"sender = ? AND {messages.UNANSWERED} AND raised_at IS NULL AND sent_at <= ?"
    values = (member.id, member.now - messages.REPLY_DUE_SECONDS)
    rows = messages.select(member, f"{condition} ORDER BY priority, serial LIMIT {_SHOWN}", *values)
    for row in rows:
        member.store.run(
            "UPDATE tierkeep_messages SET raised_at = ? WHERE id = ?", member.now, row["id"]
        )
    left = messages.count(member, condition, *values)
    return [messages.view(row, member.now) for row in rows], left


def collect(member: MeshMember) -> Row:
    _expire(member)
    overdue, left = _report_overdue(member)
    owed = f"recipient = ? AND read_at IS NOT NULL AND {messages.OWED}"
    return {
        "unread": inbox.listing(member, status="unread", limit=_SHOWN),
        "owed": messages.count(member, owed, member.id),
        "overdue": overdue,
        "more_overdue": left,
    }
