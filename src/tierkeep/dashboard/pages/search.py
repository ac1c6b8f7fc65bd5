"""Search of all memory."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from tierkeep.dashboard.error_boundary import attempt
from tierkeep.dashboard.request import Visit, page
from tierkeep.memory import store
from tierkeep.memory.scopes import Scope
from tierkeep.memory.search import paths, searcher
from tierkeep.memory.store import AgentMemory
from tierkeep.policy import current
from tierkeep.policy.agents import DEFAULT
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo

MOST_RESULTS = 30
_MOST_QUERY = 2000
# About a tenth of a second of indexing.
BYTES_AT_ONCE = 150_000
_FILTERS = ("agent", "tier", "scope", "since")


def indexing(repo: Repo) -> Iterator[None]:
    """A job for the backlog."""
    while searcher.catch_up(AgentMemory(repo, current.load(repo), DEFAULT), BYTES_AT_ONCE):
        yield


def _found(visit: Visit, query: str, filters: dict[str, str]) -> dict[str, Any]:
    if len(query) > _MOST_QUERY:
        raise Refusal(f"A search may have {_MOST_QUERY:,} characters.")
    memory = AgentMemory(visit.repo, visit.policy, DEFAULT)
    if "scope" in filters:
        filters = {**filters, "scope": Scope(memory, filters["scope"]).require().name}
    answer = searcher.search(memory, query, filters, MOST_RESULTS, most_bytes=BYTES_AT_ONCE)
    if "behind" in answer:
        visit.backlog.add("index", indexing(visit.repo))
    if "agent" in filters and not answer["results"]:
        store.for_agent(
            visit.repo, visit.policy, filters["agent"]
        )  # to refuse a name that is mistyped
    return dict(answer)


def _search(visit: Visit) -> dict[str, Any]:
    query = visit.query("q")
    filters = {name: value for name in _FILTERS if (value := visit.query(name))}
    answer = attempt(lambda: _found(visit, query, filters)) if query else None
    return {"answer": answer, "tiers": paths.TIERS, "most": MOST_RESULTS}


ROUTES = [page("/search", "search", _search)]
