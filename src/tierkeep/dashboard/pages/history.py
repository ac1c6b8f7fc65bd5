"""Writes as diffs, and undo."""

from __future__ import annotations

from tierkeep.admin import undo, write_diffs
from tierkeep.dashboard import activity
from tierkeep.dashboard.error_boundary import Broken, attempt
from tierkeep.dashboard.request import PageRequest, action, page
from tierkeep.features.pipelines import control
from tierkeep.memory import history, store
from tierkeep.workspace.errors import Refusal


def _shown(req: PageRequest, write: history.JournalWrite) -> dict[str, object]:
    """A list shows the `chief` files, since records mostly repeat the diffs beside them.

    In a scope it is the other way round: the records tell in words what the run's state holds.
    """
    facts = attempt(lambda: write_diffs.describe(req.repo, write))
    files = [] if isinstance(facts, Broken) else facts["files"]
    waiting = [] if isinstance(req.waiting, Broken) else req.waiting
    return {
        "write": write,
        "agent": activity.agent_of(write),
        "facts": facts,
        "chief": [file for file in files if bool(file.get("records")) == ("scope" in write.line)]
        or files,
        "waits": any(request.id == write.request for request in waiting),
    }


def _list(req: PageRequest) -> dict[str, object]:
    if req.name:
        store.for_agent(req.repo, req.policy, req.name)  # to refuse a name that is mistyped
    chosen = req.slice([w for w in history.writes(req.repo) if req.name in ("", w.agent)], 15)
    return {"name": req.name, "writes": chosen, "shown": [_shown(req, w) for w in chosen.rows]}


def _one(req: PageRequest) -> dict[str, object]:
    return {"one": _shown(req, history.find(history.writes(req.repo), req.name))}


def _undo(req: PageRequest) -> str:
    req.next_url = req.url("history", req.name)
    write = history.find(history.writes(req.repo), req.name)
    if write.request:  # to undo it is to answer, which must be of what the request shows
        raise Refusal(f"This is request {write.request}. Answer it under Requests.")
    consequence = "What it changed goes back to how it was. The undo can be undone too."
    if scope := write.line.get("scope"):
        run = control.read_runs(req.repo, req.policy)[0].get(scope)
        if run and run.is_open:
            consequence = (
                f"The pipeline of {scope} is {run.status}. Undoing its brief removes the run too, "
                f"and undoing a later write sets the run back. {consequence}"
            )
    changes = req.feed.changes.of(write)
    texts = [*changes.written.values(), *changes.removed.values()]
    subject = "\n".join([*texts, *[r.body for r in changes.scope_records]] or write.paths)
    req.confirm(f"Undo write {write.id}?", subject, consequence, "Undo it")
    _, done, warnings = undo.undo(req.repo, write.id, req.now)
    req.next_url = req.url("history", done.id)
    return " ".join([f"Undid write {write.id}. Undo this one to bring it back.", *warnings])


ROUTES = [
    page("/history", "history", _list),
    page("/agents/{name}/history", "history", _list),
    page("/history/{name}", "write", _one),
    action("/history/{name}/undo", _undo),
]
