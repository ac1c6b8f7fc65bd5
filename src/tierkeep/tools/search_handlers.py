"""The handler of memory_recall."""

from __future__ import annotations

from tierkeep.memory.search import searcher

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tierkeep.tools.dispatch import ToolContext


def recall(call: ToolContext, arguments: dict[str, Any]) -> dict[str, object]:
    filters = {name: value for name, value in arguments.items() if name not in ("query", "limit")}
    if "scope" in filters:
        from tierkeep.memory.scopes import Scope

        filters["scope"] = Scope(call.memory, filters["scope"]).require().name
    limit = int(arguments.get("limit", searcher.DEFAULT_LIMIT))
    return searcher.search(call.memory, arguments["query"], filters, limit)
