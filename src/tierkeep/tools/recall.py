"""The handler of memory_recall."""

from __future__ import annotations

from tierkeep.recall import search

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tierkeep.tools.calling import ToolContext


def recall(call: ToolContext, arguments: dict[str, Any]) -> dict[str, object]:
    filters = {name: value for name, value in arguments.items() if name not in ("query", "limit")}
    if "scope" in filters:
        from tierkeep.recall.scopes import Scope

        filters["scope"] = Scope(call.memory, filters["scope"]).require().name
    limit = int(arguments.get("limit", search.DEFAULT_LIMIT))
    return search.search(call.memory, arguments["query"], filters, limit)
