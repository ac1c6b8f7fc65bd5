"""The memory_* and scope_* tools: their descriptions, schemas and privileges."""

from __future__ import annotations

import os

from tierkeep.memory import file_names
from tierkeep.memory.search.paths import TIERS
from tierkeep.policy import agents
from tierkeep.tools.definition import Tool, choice, fields, flag, list_of, text
from tierkeep.workspace.repo import PIPELINES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from tierkeep.policy.model import Policy
    from tierkeep.workspace.repo import Repo

_MAX_COMMAND = 300
_NAME = text(most=100)
_ID = text("From memory_load.", 100)
_COMMAND = text(most=_MAX_COMMAND)
_CITES = list_of(
    text(most=500),
    "Files that it is about, such as src/app.py or a.py:10-20. It is shown when they are read.",
)
_SECTIONS = (
    "Working: Current State, Pending / Deferred, Active Rules. Long-term: History & Learnings "
    "(the default), Recurring Patterns, Decisions Made, Ideas & Improvements. Core, which a "
    "person approves: Identity, Mission, Own, Do not own, Key Context, Core Heuristics, Key "
    "Rules. Shared by all agents: Project Facts."
)


def _when_needed(name: str) -> Callable[[Repo, Policy, str | None], bool]:
    """Scopes are listed once there is one, and the others where a team has agents of its own."""

    def is_listed(repo: Repo, policy: Policy, agent: str | None) -> bool:
        if policy.extra_tools is None or name in policy.extra_tools:
            return True
        if name != "scopes":
            return bool(agents.paths(repo))
        folders = (f"{policy.memory_root}/{file_names.SCOPES}", PIPELINES)
        return any(os.path.isdir(repo.path(folder)) for folder in folders)

    return is_listed


TOOLS = (
    Tool(
        "memory_load",
        "Read lasting memory, with the entry ids that memory_save takes. Without `tier`: core and "
        "working. Load long-term for past decisions and lessons.",
        fields(
            agent=text("Whose memory. Yours by default.", 100),
            tier={"type": "string", "enum": ["core", "working", "long-term"]},
        ),
        handler="tools.memory_handlers.load",
        example='{"tier": "long-term"}',
        reads=True,
        auto_approved=True,
        uses_memory=True,
    ),
    Tool(
        "memory_save",
        "Save to your lasting memory, all or nothing. Call it when you are corrected, "
        "learn something that a later session needs, or are told to remember. A full tier moves "
        "its oldest entries to an archive. Never include credentials.",
        fields(
            summary=text("What you did in this run, in a sentence or two."),
            next=list_of(text(), "What to do next."),
            delta=text("What is different since the last run."),
            tags=list_of(text(most=40), most=20),
            add=list_of(
                fields(
                    "text",
                    section=text(_SECTIONS, 200),
                    text=text("One fact that stands alone."),
                    cites=_CITES,
                    avoid=text("A command that is wrong here. It is then held once.", _MAX_COMMAND),
                    instead=text("The command to use.", _MAX_COMMAND),
                    expires=text("A day, or a span such as 12h or 3d.", 40),
                    share=flag("False for one person's preference, which the team is not given."),
                )
            ),
            replace=list_of(
                fields(
                    "id",
                    "text",
                    id=_ID,
                    text=text(),
                    cites=list_of(text(most=500)),
                    avoid=_COMMAND,
                    instead=_COMMAND,
                ),
                "Entries that are out of date.",
            ),
            remove=list_of(_ID, "Ids of entries that are done or wrong.", 1000),
            confirm=list_of(text(most=100), "Ids of stale entries that still hold.", 1000),
            unshare=list_of(text(most=100), "Ids to keep from the team. The entries stay.", 1000),
        ),
        handler="tools.memory_handlers.save",
        example='{"summary": "Fixed the login test", '
        '"add": [{"section": "Decisions Made", "text": "Sessions expire after a day"}]}',
        auto_approved=True,
        uses_memory=True,
    ),
    Tool(
        "memory_log",
        "Append one line to your event log. The whole line must be under 120 characters.",
        fields(
            "verb",
            "text",
            verb=text("One lower-case word, such as fix or deploy.", 40),
            text=text("About 80 characters at most."),
        ),
        handler="tools.memory_handlers.log",
        example='{"verb": "deploy", "text": "1.4.2 to staging"}',
        when=_when_needed("log"),
        auto_approved=True,
        uses_memory=True,
    ),
    Tool(
        "memory_promote",
        "Put `text`, or the entry `id`, in long-term memory. A pattern (the default) goes in once "
        "3 separate runs have sent it, so send it whenever you see it. No raw data.",
        fields(
            kind=choice("pattern", "milestone", "lesson", "decision"),
            text=text(),
            id=text(most=100),
            reason=text("Why. A decision needs it."),
            cites=list_of(text(most=500)),
            share=flag("False keeps it from the team."),
        ),
        handler="tools.maintenance_handlers.promote",
        example='{"kind": "lesson", "text": "Migrate before seeding"}',
        when=_when_needed("promote"),
        auto_approved=True,
        uses_memory=True,
    ),
    Tool(
        "memory_maintain",
        "Archive what has aged in your memory, and list what is overdue, stale or duplicated.",
        fields(dry_run=flag("Only report.")),
        handler="tools.maintenance_handlers.maintain",
        example='{"dry_run": true}',
        when=_when_needed("maintain"),
        auto_approved=True,
        uses_memory=True,
    ),
    Tool(
        "memory_recall",
        "Search by keywords: all agents' memory, scopes, past sessions and commits. An id as the "
        "query gives that text whole.",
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
        handler="tools.memory_handlers.recall",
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
        when=_when_needed("scopes"),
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
        when=_when_needed("scopes"),
        auto_approved=True,
    ),
)
