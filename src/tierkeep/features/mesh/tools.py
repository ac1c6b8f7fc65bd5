"""The tools of the mesh."""

from __future__ import annotations

from tierkeep.tools.definition import Tool, choice, fields, flag, text

_PRIORITY = choice("urgent", "high", "normal", "low")
_TEXT = text("Complete in itself: the reader has none of your context.", 8000)
_ID = text("A message's id.", 40)

TOOLS: tuple[Tool, ...] = (
    Tool(
        "get_agents",
        "List the workspaces (other repositories) that you can message, and what each does.",
        fields(),
        handler="features.mesh.handlers.get_agents",
        generic_name=True,
        example="{}",
        reads=True,
        optional=True,
        auto_approved=True,
    ),
    Tool(
        "send_message",
        "Leave a message for another workspace, online or not. It returns at once: do not wait or "
        "poll for the answer.",
        fields(
            "to",
            "text",
            to=text("A name from get_agents.", 64),
            text=_TEXT,
            priority=_PRIORITY,
            needs_reply=flag("False for a notice. Default: true."),
        ),
        handler="features.mesh.handlers.send_message",
        generic_name=True,
        example='{"to": "billing", "text": "Which API version do you call?", "priority": "high"}',
        optional=True,
        auto_approved=True,
    ),
    Tool(
        "get_messages",
        "List this workspace's messages in brief: by default the open ones, which are unread or "
        "await your reply, most urgent first. It marks nothing as read.",
        fields(
            status=choice("open", "unread", "sent", "all"),
            limit={"type": "integer", "minimum": 1, "maximum": 40},
            offset={"type": "integer", "minimum": 0, "maximum": 1_000_000},
        ),
        handler="features.mesh.handlers.get_messages",
        generic_name=True,
        example='{"status": "unread"}',
        reads=True,
        optional=True,
        auto_approved=True,
    ),
    Tool(
        "get_message",
        "Read a message with its thread, and mark it as read.",
        fields("id", id=_ID),
        handler="features.mesh.handlers.get_message",
        generic_name=True,
        example='{"id": "k3f9x2ab"}',
        optional=True,
        auto_approved=True,
    ),
    Tool(
        "reply_to_message",
        "Answer a message in its thread. Do not reply only to thank or acknowledge.",
        fields(
            "id",
            "text",
            id=_ID,
            text=_TEXT,
            priority=_PRIORITY,
            needs_reply=flag("True if you ask something back."),
        ),
        handler="features.mesh.handlers.reply_to_message",
        generic_name=True,
        example='{"id": "k3f9x2ab", "text": "Version 2."}',
        optional=True,
        auto_approved=True,
    ),
)
