"""The tool with which an agent asks a person a question."""

from __future__ import annotations

from tierkeep.tools.definition import Tool, fields, list_of, text

TOOLS: tuple[Tool, ...] = (
    Tool(
        "request_clarification",
        "Ask a person for a fact that you lack, rather than guess. Name the action that depends on "
        "it: that is denied until they answer, and you then get the answer.",
        fields(
            "question",
            question=text("The missing fact.", 1000),
            tool=text("A tool to hold back.", 200),
            command=text("A program and the words that mark it, such as npm publish.", 500),
            paths=list_of(text(most=300), "Files or folders that must not change.", 20),
        ),
        handler="features.clarifications.handlers.ask",
        example='{"question": "Which version is this release?", "command": "npm publish"}',
        optional=True,
        auto_approved=True,
    ),
)
