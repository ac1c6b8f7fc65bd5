"""The pages in the navigation, and which of them belong to features that are off."""

from __future__ import annotations

import os

from tierkeep.features.cron import cron_file
from tierkeep.features.pipelines import definitions
from tierkeep.features.teams import overview
from tierkeep.memory import scopes
from tierkeep.memory.store import AgentMemory
from tierkeep.policy.agents import DEFAULT
from tierkeep.policy.model import Policy
from tierkeep.workspace.repo import Repo

PAGES = {
    "Memory": {
        "": "Agents",
        "shared": "Shared memory",
        "recall": "Recall",
        "search": "Search",
        "history": "History",
        "audit": "Audit",
    },
    "Guard": {"requests": "Requests", "timeline": "Timeline"},
    "Work": {
        "use-cases": "Use cases",
        "pipelines": "Pipelines",
        "schedules": "Schedules",
        "teams": "Teams",
    },
}


def unused_pages(repo: Repo, policy: Policy) -> list[str]:
    """These are left out of the navigation. Their addresses still work."""
    pipelines, memory = definitions.paths(repo), AgentMemory(repo, policy, DEFAULT)
    in_use = {
        "use-cases": pipelines or "scope_open" in policy.tools or scopes.names(memory),
        "pipelines": pipelines,
        "schedules": os.path.exists(repo.path(cron_file.FILE)),
        "teams": overview.names(repo),
    }
    return [page for page, is_used in in_use.items() if not is_used]
