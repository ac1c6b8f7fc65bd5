"""The definitions of the tools review_record and content_check."""

from __future__ import annotations

from tierkeep.tools.definition import Tool, choice, described, fields, flag, list_of, text, word

_PATHS = list_of(text(most=4096), most=1000)

TOOLS = (
    Tool(
        "review_record",
        "Record the plan, review or safety review that dev_commit demands. A review is of another "
        "agent's files, exactly as they are now.",
        fields(
            "kind",
            "text",
            kind=choice("plan", "review", "safety-review"),
            text=text("The plan, or what you found."),
            paths=described(_PATHS, "Files or folders."),
            change=word("Of a review, in place of paths: the id that the author was given."),
            verdict=described(choice("approve", "changes"), "Of a review."),
            worktree=word(),
        ),
        handler="features.gates.handlers.record",
        example='{"kind": "plan", "paths": ["src"], "text": "Split the parser; test both halves."}',
        libraries=("PyYAML", "markdown-it-py"),
        optional=True,
        auto_approved=True,
    ),
    Tool(
        "content_check",
        "Check public files as dev_commit will: placeholders, banned names, secrets, links, "
        "sources and review.",
        fields(
            paths=described(_PATHS, "All changed public files by default."),
            web=flag("Try web links too."),
            worktree=word(),
        ),
        handler="features.gates.publishing.gate.content_check",
        example='{"paths": ["site/post.md"]}',
        libraries=("PyYAML", "markdown-it-py"),
        optional=True,
    ),
)
