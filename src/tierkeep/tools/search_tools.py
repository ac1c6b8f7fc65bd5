"""The tools that search memory and keep scopes."""

from __future__ import annotations

from tierkeep.memory.search.paths import TIERS
from tierkeep.tools.definition import Tool, choice, fields, list_of, text

_NAME = text(most=100)

TOOLS = (
    Tool(
        "memory_recall",
        "Search all memory by keywords: every agent's tiers, archive, events, runs and scopes. "
        "An id as the query gives that text whole.",
        fields(
            "query",
            query={"type": "string", "maxLength": 20_000},
            limit={"type": "integer", "minimum": 1},
            scope=text("Search only this scope.", 100),
            agent=_NAME,
            tier=choice(*TIERS),
            role=_NAME,
            stage=_NAME,
            kind=_NAME,
            since=text("YYYY-MM-DD", 40),
            until=text(most=40),
        ),
        handler="tools.search_handlers.recall",
        example='{"query": "why sessions expire", "limit": 5}',
        reads=True,
        auto_approved=True,
        uses_memory=True,
    ),
    Tool(
        "scope_open",
        "Start a separate memory for one use case from the person's brief, or resume and load one.",
        fields("scope", scope=_NAME, brief=text("Only for a new scope.")),
        handler="tools.scope_handlers.open_scope",
        example='{"scope": "billing-redesign", "brief": "Choose how to bill by usage"}',
        auto_approved=True,
    ),
    Tool(
        "scope_record",
        "Append to a scope. Give a decision its reason and alternatives.",
        fields(
            "scope",
            "role",
            "text",
            scope=_NAME,
            role=text("Who said it.", 100),
            text=text(),
            kind=choice("message", "proposal", "decision", "summary", "brief"),
            stage=_NAME,
            subtask=_NAME,
            reason=text(most=5_000),
            alternatives=list_of(text(most=1_000), most=20),
            supersedes=text("A record's id.", 100),
            at=text("A past ISO time, for imports.", 40),
        ),
        handler="tools.scope_handlers.record",
        example='{"scope": "billing-redesign", "role": "architect", "text": "Meter by the hour"}',
        auto_approved=True,
    ),
)
