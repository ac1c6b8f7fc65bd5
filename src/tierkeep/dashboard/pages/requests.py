"""Approvals and questions, and their answers."""

from __future__ import annotations

from tierkeep.admin import answers, approval_preview
from tierkeep.approvals import messages, requests
from tierkeep.dashboard.error_boundary import Broken, attempt
from tierkeep.dashboard.request import PageRequest, action, page
from tierkeep.workspace.errors import Refusal

# Other refusals leave everything as it is.
_REFUSALS_THAT_ASK = {
    "clarification": (
        "Dismiss this question?",
        "The agent gets no answer, and the action that it asked about is no longer held.",
        "Dismiss it",
    ),
    "change": (
        "Restore these files?",
        "Their accepted copies replace what they hold now. Undo in History takes that back.",
        "Restore them",
    ),
}


def _shown(req: PageRequest, request: requests.ApprovalRequest) -> dict[str, object]:
    return {
        "request": request,
        "disclosed": attempt(lambda: approval_preview.preview(req.repo, request)),
    }


def _list(req: PageRequest) -> dict[str, object]:
    waiting = [] if isinstance(req.waiting, Broken) else req.waiting
    lists = {
        "": [request for request in waiting if request.kind != "exception"] + req.lapsed,
        "denied": [request for request in reversed(waiting) if request.kind == "exception"],
        "lapsed": req.lapsed,
    }
    name = req.query("id")
    named = [request for request in (*waiting, *req.lapsed) if request.id == name]
    chosen = req.slice(named if name else lists.get(req.query("show"), []), 15)
    events = [event for event in req.feed.events() if event.request == name] if name else []
    return {
        "waiting": req.waiting,
        "stalled": [] if name or req.query("show") else req.stalled,
        "events": req.feed.described(events),
        "counts": {name: len(one) for name, one in lists.items()},
        "requests": chosen,
        "where": messages.folder_note,
        "shown": [_shown(req, request) for request in chosen.rows],
    }


def _apply_answer(req: PageRequest) -> answers.AnswerResult:
    repo, name, now = req.repo, req.name, req.now
    verb, text, seen = (req.form.get(key, "") for key in ("do", "text", "seen"))
    if verb == "grant":
        return answers.approve(repo, name, now, seen=seen)
    if verb == "refuse":
        request = requests.find(repo, name, now)
        if request.kind in _REFUSALS_THAT_ASK:
            question, consequence, button = _REFUSALS_THAT_ASK[request.kind]
            req.confirm(question, request.summary.removeprefix("know: "), consequence, button)
        return answers.refuse(repo, name, now, text, seen=seen)
    if verb == "answer":
        return answers.answer(repo, name, text, now, seen=seen)
    if verb == "reopen":
        return answers.reopen(repo, name, now)
    raise Refusal("Nothing was done: choose to grant, refuse, answer or reopen.")


def _answer(req: PageRequest) -> str:
    """If it is refused, the request is shown alone with what was typed, whatever page it is on."""
    show = "" if req.form.get("do") == "reopen" else req.form.get("show")
    req.next_url = req.url("requests", show=show, id=req.name)
    _, message = _apply_answer(req)
    req.next_url = req.url("requests", show=show)
    return message


ROUTES = [page("/requests", "requests", _list), action("/requests/{name}", _answer)]
