"""The definition of data_write, the tool that changes a governed data file."""

from __future__ import annotations

from tierkeep.tools.definition import Tool, choice, fields, flag, list_of, text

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
        handler="features.governed_data.governed_files.write",
        example='{"path": "data/a.json", "edits": [{"op": "append", "at": "/items", "value": 1}]}',
        libraries=("PyYAML", "jsonschema"),
        optional=True,
    ),
)
