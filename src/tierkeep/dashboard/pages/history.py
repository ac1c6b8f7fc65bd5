"""Writes as diffs, and undo."""

from __future__ import annotations

from typing import Any

from tierkeep.admin import undo, write_diffs
from tierkeep.dashboard.error_boundary import Broken, attempt
from tierkeep.dashboard.request import Visit, action, page
from tierkeep.memory import history, store
from tierkeep.workspace.errors import Refusal


def _shown(visit: Visit, write: history.JournalWrite) -> dict[str, Any]:
    """A list shows the `chief` files, since records mostly repeat the diffs beside them.

    In a scope it is the other way round: the records tell in words what the baton holds.
    """
    facts = attempt(lambda: write_diffs.describe(visit.repo, write))
    files = [] if isinstance(facts, Broken) else facts["files"]
    waiting = [] if isinstance(visit.waiting, Broken) else visit.waiting
    return {
        "write": write,
        "facts": facts,
        "chief": [file for file in files if bool(file.get("records")) == ("scope" in write.line)]
        or files,
        "waits": any(request.id == write.request for request in waiting),
    }


def _list(visit: Visit) -> dict[str, Any]:
    if visit.name:
        store.for_agent(visit.repo, visit.policy, visit.name)  # to refuse a name that is mistyped
    chosen = visit.slice([w for w in history.writes(visit.repo) if visit.name in ("", w.agent)], 15)
    return {"name": visit.name, "writes": chosen, "shown": [_shown(visit, w) for w in chosen.rows]}


def _one(visit: Visit) -> dict[str, Any]:
    return {"one": _shown(visit, history.find(history.writes(visit.repo), visit.name))}


def _undo(visit: Visit) -> str:
    visit.then = visit.url("history", visit.name)
    write = history.find(history.writes(visit.repo), visit.name)
    if write.request:  # to undo it is to answer, which must be of what the request shows
        raise Refusal(f"This is request {write.request}. Answer it under Requests.")
    _, done, warnings = undo.undo(visit.repo, write.id, visit.now)
    visit.then = visit.url("history", done.id)
    return " ".join([f"Took back write {write.id}. Undo this one to bring it back.", *warnings])


ROUTES = [
    page("/history", "history", _list),
    page("/agents/{name}/history", "history", _list),
    page("/history/{name}", "write", _one),
    action("/history/{name}/undo", _undo),
]
