"""The tools of governed data, reviews and publishing."""

from __future__ import annotations

from tierkeep.tools.definition import Tool, choice, described, fields, flag, list_of, text, word

_PATHS = list_of(text(most=4096), most=1000)
_EDIT = fields(
    "op",
    "at",
    op=choice("set", "append", "remove", "test"),
    at={"type": "string", "maxLength": 4096, "description": "A JSON pointer, such as /items/0."},
    value={"description": "Any JSON."},
)

TOOLS = (
    Tool(
        "data_write",
        "Change a governed JSON or YAML file, checked against its schema, all or nothing. Prefer "
        "`edits`, which keep what others write meanwhile.",
        fields(
            "path",
            path=text("From the repository's root.", 4096),
            edits=list_of(_EDIT, "In order. test refuses unless the value is as given."),
            value={"description": "Or the whole new content, as JSON."},
            drop_comments=flag("Let the comments on what you remove go too."),
        ),
        handler="features.data.handlers.write",
        example='{"path": "data/a.json", "edits": [{"op": "append", "at": "/items", "value": 1}]}',
        libraries=("PyYAML", "jsonschema"),
        optional=True,
    ),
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
        harmless=True,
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
        handler="features.gates.handlers.content_check",
        example='{"paths": ["site/post.md"]}',
        libraries=("PyYAML", "markdown-it-py"),
        optional=True,
    ),
)
