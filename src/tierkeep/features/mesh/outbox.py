"""Sending and replying, and the limits that end a conversation between two agents."""

from __future__ import annotations

from tierkeep.features.mesh import messages, workspaces
from tierkeep.features.mesh.settings import VARIABLE
from tierkeep.workspace import clock
from tierkeep.workspace.digests import new_id
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text import credentials, hidden_characters

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.features.mesh.store import Row
    from tierkeep.features.mesh.workspaces import MeshMember

# For each side of a thread.
MAX_TURNS = 15
_RECENT = "FROM tierkeep_messages WHERE sender = ? AND recipient = ? AND sent_at > ?"


def _refusal(why: str) -> Refusal:
    return Refusal(f"Nothing was sent: {why}")


def _check_text(text: str, url: str) -> None:
    if not text.strip():
        raise _refusal("the text is blank.")
    if len(text) > messages.MAX_TEXT:
        raise _refusal(
            f"the text has {len(text):,} characters, and the limit is {messages.MAX_TEXT:,}. "
            "Name a file or commit in place of its content."
        )
    if found := credentials.find(text):
        raise _refusal(f"the text holds {found[0]}. Say where it is kept, and leave it out.")
    if url and url in text:
        raise _refusal(f"the text holds the value of {VARIABLE}. Leave it out.")
    if found := hidden_characters.find(text):
        raise _refusal(f"the text holds the hidden character {found[0]}. Leave it out.")


def _find_duplicate(member: MeshMember, message: Row) -> str | None:
    """Find the same message, still unread, so that sending again after a time-out is safe."""
    earlier: str | None = member.store.value(
        f"SELECT id {_RECENT} AND read_at IS NULL AND body = ? AND priority = ? "
        "AND needs_reply = ? AND COALESCE(reply_to, '') = ? AND agent = ?",
        member.id,
        message["recipient"],
        member.now - clock.HOUR,
        message["body"],
        message["priority"],
        message["needs_reply"],
        message.get("reply_to", ""),
        message["agent"],
    )
    return earlier


def _turns(member: MeshMember, thread: str, sender: str) -> int:
    return messages.count(member, "thread = ? AND sender = ?", thread, sender)


def _check_limits(member: MeshMember, message: Row) -> None:
    if "thread" in message and _turns(member, message["thread"], member.id) >= MAX_TURNS:
        raise _refusal(
            f"this thread has {MAX_TURNS} messages from you, which is the limit. "
            "Tell the person what is still open."
        )
    since, limit = member.now - clock.HOUR, member.settings.hourly_limit
    recent = member.store.value(
        f"SELECT COUNT(*) {_RECENT}", member.id, message["recipient"], since
    )
    if recent >= limit:
        raise _refusal(
            f"that workspace has had {limit} messages from you in the last hour, which is the "
            "limit. Send the rest later as one, or ask a person to raise `mesh.hourly_limit`."
        )


def _post(member: MeshMember, message: Row, to: str) -> Row:
    message = {**message, "body": message["body"].replace("\r\n", "\n")}
    _check_text(message["body"], member.settings.url)
    result = {"to": to, "needs_reply": bool(message["needs_reply"])}
    if earlier := _find_duplicate(member, message):
        return {"id": earlier, **result, "already_sent": True}
    _check_limits(member, message)
    identifier = new_id()
    row = {
        "serial": member.store.value("SELECT COALESCE(MAX(serial), 0) + 1 FROM tierkeep_messages"),
        "id": identifier,
        "thread": identifier,
        "sender": member.id,
        "sent_at": member.now,
        **message,
    }
    member.store.run(
        f"INSERT INTO tierkeep_messages ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})",
        *row.values(),
    )
    return {"id": identifier, **result}


def send(
    member: MeshMember,
    *,
    agent: str,
    to: str,
    text: str,
    priority: str = "normal",
    needs_reply: bool = True,
) -> Row:
    recipient = workspaces.id_of(member.store, to)
    if recipient == member.id:
        raise _refusal(f"{member.settings.name} is this workspace. get_agents lists the others.")
    message = {
        "recipient": recipient,
        "agent": agent,
        "body": text,
        "priority": messages.PRIORITIES.index(priority),
        "needs_reply": int(needs_reply),
    }
    return _post(member, message, to.strip().lower())


def _mark_answered(member: MeshMember, earlier: Row) -> None:
    """A reply answers all that was read of the thread. What has come since is still new."""
    member.store.run(
        "UPDATE tierkeep_messages SET answered_at = ?, read_at = COALESCE(read_at, ?) "
        "WHERE thread = ? AND recipient = ? AND answered_at IS NULL "
        "AND (id = ? OR read_at IS NOT NULL)",
        member.now,
        member.now,
        earlier["thread"],
        member.id,
        earlier["id"],
    )


def reply(
    member: MeshMember,
    *,
    agent: str,
    id: str,
    text: str,
    priority: str | None = None,
    needs_reply: bool = False,
) -> Row:
    """A reply to one's own message follows it up, and answers nothing."""
    earlier = messages.own(member, id)
    other = "sender" if earlier["recipient"] == member.id else "recipient"
    name = messages.view(earlier, member.now)["from" if other == "sender" else "to"]
    if member.store.value(
        "SELECT forgotten_at FROM tierkeep_workspaces WHERE id = ?", earlier[other]
    ):
        raise _refusal(f"{name} has left the mesh. get_agents lists those that are on it.")
    can_answer = _turns(member, earlier["thread"], earlier[other]) < MAX_TURNS
    message = {
        "thread": earlier["thread"],
        "reply_to": earlier["id"],
        "recipient": earlier[other],
        "agent": agent,
        "body": text,
        "priority": messages.PRIORITIES.index(priority) if priority else earlier["priority"],
        "needs_reply": int(needs_reply and can_answer),
    }
    result = _post(member, message, name)
    if other == "sender" and earlier["id"] not in messages.replies_to_others(member):
        _mark_answered(member, earlier)
    return result
