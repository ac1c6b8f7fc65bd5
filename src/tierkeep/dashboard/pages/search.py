"""Search of all memory."""

from __future__ import annotations

from typing import Any

from tierkeep.dashboard.faults import attempt
from tierkeep.dashboard.visit import Visit, page
from tierkeep.memory.store import Memory
from tierkeep.policy.agents import DEFAULT
from tierkeep.policy.model import Policy
from tierkeep.recall import layout, search
from tierkeep.recall.scopes import Scope
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo

MOST_RESULTS = 30
_MOST_QUERY = 2000
_FILTERS = ("agent", "tier", "scope", "since")


def found(repo: Repo, policy: Policy, query: str, filters: dict[str, str]) -> dict[str, Any]:
    if len(query) > _MOST_QUERY:
        raise Refusal(f"A search may have {_MOST_QUERY:,} characters.")
    memory = Memory(repo, policy, DEFAULT)
    if "scope" in filters:
        filters = {**filters, "scope": Scope(memory, filters["scope"]).require().name}
    return search.search(memory, query, filters, MOST_RESULTS)


def _search(visit: Visit) -> dict[str, Any]:
    query = visit.query("q")
    filters = {name: value for name in _FILTERS if (value := visit.query(name))}
    answer = attempt(lambda: found(visit.repo, visit.policy, query, filters)) if query else None
    return {"answer": answer, "tiers": layout.TIERS, "most": MOST_RESULTS}


ROUTES = [page("/search", "search", _search)]
