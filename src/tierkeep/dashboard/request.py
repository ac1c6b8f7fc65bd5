"""The context that a page or an action is given, and the functions that make them routes."""

from __future__ import annotations

import os
import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar
from urllib.parse import quote, urlencode

from markupsafe import Markup, escape
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from tierkeep.approvals import requests
from tierkeep.dashboard import html
from tierkeep.dashboard.activity import Feed
from tierkeep.dashboard.background_work import Backlog
from tierkeep.dashboard.error_boundary import Broken, attempt, cause_of
from tierkeep.dashboard.login_links import BrowserSession, Notice, Submission
from tierkeep.dashboard.status_cache import StatusCache
from tierkeep.memory import refresh
from tierkeep.policy import current
from tierkeep.policy.model import Policy
from tierkeep.workspace.errors import Refusal

T = TypeVar("T")


@dataclass(frozen=True)
class Pagination(Generic[T]):
    """One page of a long list."""

    rows: Sequence[T]
    number: int
    last: int
    total: int


class PageRequest:
    def __init__(self, request: Request) -> None:
        self._request = request
        self.session: BrowserSession = request.scope["session"]
        self.form: dict[str, str] = request.scope.get("form", {})
        self.status_cache: StatusCache = request.app.state.status_cache
        self.backlog: Backlog = request.app.state.backlog
        self.feed: Feed = request.app.state.feed
        self.repo = self.status_cache.repo
        self.name: str = request.path_params.get("name", "")
        self.now = time.time()
        # Where to redirect after an action, which sets it before any step that may fail.
        self.next_url = self.url()

    @cached_property
    def policy(self) -> Policy:
        return current.load(self.repo)

    @cached_property
    def waiting(self) -> list[requests.ApprovalRequest] | Broken:
        return attempt(lambda: requests.pending(self.repo, self.now))

    def query(self, name: str) -> str:
        return self._request.query_params.get(name, "").strip()

    def url(self, *parts: str, **query: object) -> str:
        path = "/".join([quote(part, safe="", errors="replace") for part in parts])
        given = urlencode({name: value for name, value in query.items() if value}, errors="replace")
        return f"/{self.session.path}/{path}{'?' if given else ''}{given}"

    def slice(self, rows: Sequence[T], size: int) -> Pagination[T]:
        last, asked = max(1, -(-len(rows) // size)), self.query("page")[:9]
        number = min(max(int(asked) if asked.isdecimal() else 1, 1), last)
        return Pagination(rows[(number - 1) * size : number * size], number, last, len(rows))

    def _link(self, *parts: str, **query: object) -> Markup:
        return escape(self.url(*parts, **query))

    def _here(self, **changed: object) -> Markup:
        query = {**self._request.query_params, "page": "", **changed}
        return escape("?" + urlencode({name: value for name, value in query.items() if value}))

    def render(self, template: str, values: dict[str, object], status: int = 200) -> Response:
        notice, self.session.notice = self.session.notice, None
        waiting = () if isinstance(self.waiting, Broken) else self.waiting
        problem = attempt(lambda: self.policy.problem)
        frame = {
            "url": self._link,
            "here": self._here,
            "query": self.query,
            "repository": os.path.basename(self.repo.root),
            "showing": secrets.token_hex(8),
            "notice": notice,
            "typed": notice.typed if notice else {},
            # Every denial leaves a request for an exception, and most need no answer.
            "asking": sum(request.kind != "exception" for request in waiting),
            "policy_problem": problem.cause if isinstance(problem, Broken) else problem,
        }
        return html.page(template, frame | values, status)


def page(path: str, template: str, view: Callable[[PageRequest], dict[str, object]]) -> Route:
    def endpoint(request: Request) -> Response:
        req = PageRequest(request)
        try:
            refresh.refresh_all(req.repo, req.policy, req.now)
            return req.render(template, view(req))
        except Exception as error:
            status = 404 if isinstance(error, Refusal) else 500
            return req.render("problem", {"cause": cause_of(error)}, status)

    return Route(path, endpoint, methods=["GET"])


def action(path: str, act: Callable[[PageRequest], str]) -> Route:
    """`act` returns what came of it. The browser then loads a page, so a reload repeats nothing.

    A double click submits the same form twice, and gets the first outcome again.
    """

    def submitted(req: PageRequest, path: str) -> Submission:
        last = req.session.last
        if last and "showing" in req.form and (last.path, last.form) == (path, req.form):
            return last
        outcome = attempt(lambda: act(req))
        if isinstance(outcome, Broken):
            notice = Notice(outcome.cause, True, {**req.form, "for": req.name})
        else:
            notice = Notice(outcome)
        return Submission(path, req.form, notice, req.next_url)

    def endpoint(request: Request) -> Response:
        req = PageRequest(request)
        with req.session.acting:
            done = submitted(req, request.scope["path"])
            req.session.last, req.session.notice = done, done.notice
        return RedirectResponse(done.next_url, 303)

    return Route(path, endpoint, methods=["POST"])
