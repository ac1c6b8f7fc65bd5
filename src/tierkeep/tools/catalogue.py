"""Every tool: its name, what a model is told of it, its schema and where its handler is."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Schema = dict[str, Any]

MAX_TEXT = 20_000
MAX_ITEMS = 100


class Tool:
    """`handler` is `module.function` in this package. `libraries` are what that imports."""

    __slots__ = ("description", "example", "handler", "libraries", "name", "reads", "schema")

    def __init__(
        self,
        name: str,
        description: str,
        schema: Schema,
        *,
        handler: str,
        example: str,
        reads: bool = False,
        libraries: tuple[str, ...] = (),
    ) -> None:
        self.name = name
        self.description = description
        self.schema = schema
        self.handler = handler
        self.example = example
        self.reads = reads
        self.libraries = libraries

    @property
    def needs_no_approval(self) -> bool:
        return self.name.startswith("memory_")


def _described(schema: Schema, description: str) -> Schema:
    return {**schema, "description": description} if description else schema


def _text(description: str = "", most: int = MAX_TEXT) -> Schema:
    return _described({"type": "string", "minLength": 1, "maxLength": most}, description)


def _list(items: Schema, description: str = "", most: int = MAX_ITEMS) -> Schema:
    return _described({"type": "array", "items": items, "maxItems": most}, description)


def _flag(description: str) -> Schema:
    return {"type": "boolean", "description": description}


def _object(*required: str, **properties: Schema) -> Schema:
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return {**schema, "required": list(required)} if required else schema


_ID = _text("From memory_load.", 100)
_CITES = _list(
    _text(most=500),
    "Files that it is about, such as src/app.py or a.py:10-20. It is shown when they are edited.",
)
_SECTIONS = (
    "Working: Current State, Pending / Deferred, Active Rules. Long-term: History & Learnings, "
    "Recurring Patterns, Decisions Made, Ideas & Improvements. Core, which a person approves: "
    "Identity, Mission, Own, Do not own, Key Context, Core Heuristics, Key Rules."
)

_TOOLS = (
    Tool(
        "memory_load",
        "Read lasting memory, with the entry ids that memory_save takes. Without `tier`: core and "
        "working. Load long-term for past decisions and lessons.",
        _object(
            agent=_text("Whose memory. Yours by default.", 100),
            tier={"type": "string", "enum": ["core", "working", "long-term"]},
        ),
        handler="memory.load",
        example='{"tier": "long-term"}',
        reads=True,
    ),
    Tool(
        "memory_save",
        "Save to your lasting memory, all or nothing. Call it when you finish a piece of work, "
        "learn something that a later session needs, or are told to remember. A full tier moves "
        "its oldest entries to an archive. Never include credentials.",
        _object(
            summary=_text("What you did in this run, in a sentence or two."),
            add=_list(
                _object(
                    "section",
                    "text",
                    section=_text(_SECTIONS, 200),
                    text=_text("One fact that stands alone."),
                    cites=_CITES,
                )
            ),
            replace=_list(
                _object("id", "text", id=_ID, text=_text(), cites=_list(_text(most=500))),
                "Entries that are out of date.",
            ),
            remove=_list(_ID, "Ids of entries that are done or wrong.", 1000),
        ),
        handler="memory.save",
        example='{"summary": "Fixed the login test", '
        '"add": [{"section": "Decisions Made", "text": "Sessions expire after a day"}]}',
    ),
    Tool(
        "memory_log",
        "Append one line to your event log. The whole line must be under 120 characters.",
        _object(
            "verb",
            "text",
            verb=_text("One lower-case word, such as fix or deploy.", 40),
            text=_text("About 80 characters at most."),
        ),
        handler="memory.log",
        example='{"verb": "deploy", "text": "1.4.2 to staging"}',
    ),
    Tool(
        "dev_commit",
        "Commit the named paths, in place of `git add` and `git commit`, which are denied. It runs "
        "the repository's git hooks, refuses credentials, and leaves other staged changes alone.",
        _object(
            "message",
            "paths",
            message=_text(),
            paths=_list(
                _text(most=4096), "Files or folders, from the repository's root. No globs.", 1000
            ),
            include_memory=_flag("Commit your changed memory too. True by default."),
        ),
        handler="git.commit",
        example='{"message": "Fix the login test", "paths": ["src/app.py"]}',
        libraries=("GitPython",),
    ),
)
TOOLS = {tool.name: tool for tool in _TOOLS}
