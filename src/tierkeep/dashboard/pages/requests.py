"""Approvals and questions, and their answers."""

from __future__ import annotations

from typing import Any

from tierkeep.admin import answers, approval_preview
from tierkeep.approvals import messages, requests
from tierkeep.dashboard.error_boundary import Broken, attempt
from tierkeep.dashboard.request import Visit, action, page
from tierkeep.workspace.errors import Refusal


def _shown(visit: Visit, request: requests.ApprovalRequest) -> dict[str, Any]:
    return {
        "request": request,
        "disclosed": attempt(lambda: approval_preview.preview(visit.repo, request)),
    }


def _list(visit: Visit) -> dict[str, Any]:
    waiting = [] if isinstance(visit.waiting, Broken) else visit.waiting
    lapsed = attempt(lambda: requests.timed_out(visit.repo, visit.now))
    lists = {
        "": [request for request in waiting if request.kind != "exception"],
        "denied": [request for request in reversed(waiting) if request.kind == "exception"],
        "lapsed": [] if isinstance(lapsed, Broken) else lapsed[::-1],
    }
    listed = lists.get(visit.query("show"), [])
    chosen = visit.slice([r for r in waiting if r.id == visit.query("id")] or listed, 15)
    return {
        "waiting": visit.waiting,
        "counts": {name: len(one) for name, one in lists.items()},
        "requests": chosen,
        "where": messages.folder_note,
        "shown": [_shown(visit, request) for request in chosen.rows],
    }


def _carry_out(visit: Visit) -> answers.AnswerResult:
    repo, name, now = visit.repo, visit.name, visit.now
    verb, text, seen = (visit.form.get(key, "") for key in ("do", "text", "seen"))
    if verb == "grant":
        return answers.approve(repo, name, now, seen=seen)
    if verb == "refuse":
        return answers.refuse(repo, name, now, text, seen=seen)
    if verb == "answer":
        return answers.answer(repo, name, text, now, seen=seen)
    if verb == "reopen":
        return answers.reopen(repo, name, now)
    raise Refusal("Nothing was done: choose to grant, refuse, answer or reopen.")


def _answer(visit: Visit) -> str:
    """If it is refused, the request is shown alone with what was typed, whatever page it is on."""
    show = "" if visit.form.get("do") == "reopen" else visit.form.get("show")
    visit.then = visit.url("requests", show=show, id=visit.name)
    _, said = _carry_out(visit)
    visit.then = visit.url("requests", show=show)
    return said


ROUTES = [page("/requests", "requests", _list), action("/requests/{name}", _answer)]
