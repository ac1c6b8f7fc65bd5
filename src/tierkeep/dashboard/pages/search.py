"""Search of all memory."""

from __future__ import annotations

from collections.abc import Iterator

from tierkeep.dashboard.error_boundary import attempt
from tierkeep.dashboard.request import PageRequest, page
from tierkeep.memory import store
from tierkeep.memory.scopes import Scope
from tierkeep.memory.search import paths, searcher
from tierkeep.memory.store import AgentMemory
from tierkeep.policy import current
from tierkeep.policy.agents import DEFAULT
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo

MAX_RESULTS = 30
_MAX_QUERY = 2000
# About a tenth of a second of indexing.
BYTES_AT_ONCE = 150_000
_FILTERS = ("agent", "tier", "scope", "since")


def indexing(repo: Repo) -> Iterator[None]:
    """A job for the backlog."""
    while searcher.catch_up(AgentMemory(repo, current.load(repo), DEFAULT), BYTES_AT_ONCE):
        yield


def _found(req: PageRequest, query: str, filters: dict[str, str]) -> dict[str, object]:
    if len(query) > _MAX_QUERY:
        raise Refusal(f"A search may have {_MAX_QUERY:,} characters.")
    memory = AgentMemory(req.repo, req.policy, DEFAULT)
    if "scope" in filters:
        filters = {**filters, "scope": Scope(memory, filters["scope"]).require().name}
    answer = searcher.search(memory, query, filters, MAX_RESULTS, max_bytes=BYTES_AT_ONCE)
    if "behind" in answer:
        req.backlog.add("index", indexing(req.repo))
    if "agent" in filters and not answer["results"]:
        store.for_agent(req.repo, req.policy, filters["agent"])  # Refuses a mistyped name.
    return dict(answer)


def _search(req: PageRequest) -> dict[str, object]:
    query = req.query("q")
    filters = {name: value for name in _FILTERS if (value := req.query(name))}
    answer = attempt(lambda: _found(req, query, filters)) if query else None
    return {"answer": answer, "tiers": paths.TIERS, "most": MAX_RESULTS}


ROUTES = [page("/search", "search", _search)]
