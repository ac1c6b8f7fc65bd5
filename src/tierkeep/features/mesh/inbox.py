"""Lists and reads messages, reports overdue ones at a session's start, and deletes old threads."""

from __future__ import annotations

from tierkeep.features.mesh import inbox, messages
from tierkeep.workspace import clock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.features.mesh.store import Row
    from tierkeep.features.mesh.workspaces import MeshMember

# For the texts of one thread, in characters. Copilot cuts a long result short.
_MAX_THREAD_CHARS = 10_000
STATUSES = {
    "open": (f"recipient = ? AND (read_at IS NULL OR {messages.OWED})", "priority, serial"),
    "unread": ("recipient = ? AND read_at IS NULL", "priority, serial"),
    "sent": ("sender = ?", "serial DESC"),
    "all": ("? IN (sender, recipient)", "serial DESC"),
}
RETENTION_SECONDS = 90 * clock.DAY
_SHOWN = 5


def listing(member: MeshMember, *, status: str = "open", limit: int = 20, offset: int = 0) -> Row:
    condition, order = STATUSES[status]
    theirs = messages.replies_to_others(member) if status in ("open", "unread") else {}
    condition += f" AND m.id NOT IN ({', '.join('?' * len(theirs))})" if theirs else ""
    page = f"{condition} ORDER BY {order} LIMIT ? OFFSET ?"
    rows = messages.select(member, page, member.id, *theirs, int(limit), int(offset))
    return {
        "total": messages.count(member, condition, member.id, *theirs),
        "messages": [messages.view(row, member.now) for row in rows],
    }


def _shown_in_full(wanted: Row, thread: list[Row]) -> set[str]:
    """The message that was asked for, and the newest of the others that fit beside it."""
    whole, room = {wanted["id"]}, _MAX_THREAD_CHARS - len(wanted["body"])
    for row in reversed(thread):
        if row["id"] not in whole and len(row["body"]) <= room:
            whole.add(row["id"])
            room -= len(row["body"])
    return whole


def read(member: MeshMember, *, id: str, mark: bool = True) -> Row:
    wanted = messages.own(member, id)
    thread = messages.select(member, "thread = ? ORDER BY serial", wanted["thread"])
    whole = _shown_in_full(wanted, thread) if mark else {row["id"] for row in thread}
    theirs = messages.replies_to_others(member)
    for row in [one for one in thread if one["id"] not in theirs] if mark else ():
        if row["id"] in whole and row["recipient"] == member.id and row["read_at"] is None:
            row["read_at"] = member.now
            member.store.run(
                "UPDATE tierkeep_messages SET read_at = ? WHERE id = ?", member.now, row["id"]
            )
    views = [messages.view(row, member.now, whole=row["id"] in whole) for row in thread]
    return {"id": wanted["id"], "thread": views}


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


def news(member: MeshMember) -> Row:
    _expire(member)
    overdue, left = _report_overdue(member)
    owed = f"recipient = ? AND read_at IS NOT NULL AND {messages.OWED}"
    return {
        "unread": inbox.listing(member, status="unread", limit=_SHOWN),
        "owed": messages.count(member, owed, member.id),
        "for_others": sorted(set(messages.replies_to_others(member).values())),
        "overdue": overdue,
        "more_overdue": left,
    }
