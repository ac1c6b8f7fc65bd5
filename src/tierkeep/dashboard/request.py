"""The context that a page or an action is given, and the functions that make them routes.

Without JavaScript, a browser sends only the form whose button was pressed. So that nothing typed
is lost, each page is one form, in which a field is named `FIELD@ACTION`. An action is given its own
fields, and the others are kept as drafts that fill the next page.
"""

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
from tierkeep.dashboard import html, menu, stalled_work
from tierkeep.dashboard.activity import Feed
from tierkeep.dashboard.background_work import Backlog
from tierkeep.dashboard.error_boundary import Broken, attempt, cause_of
from tierkeep.dashboard.login_links import BrowserSession, Confirmation, Notice, Submission
from tierkeep.dashboard.status_cache import StatusCache
from tierkeep.memory import refresh
from tierkeep.policy import current
from tierkeep.policy.model import Policy
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text import hidden_characters

T = TypeVar("T")


@dataclass(frozen=True)
class Pagination(Generic[T]):
    """One page of a long list."""

    rows: Sequence[T]
    number: int
    last: int
    total: int


class Unconfirmed(Exception):
    """Ends an action that must first ask the person."""


class PageRequest:
    def __init__(self, request: Request) -> None:
        self._request = request
        self.session: BrowserSession = request.scope["session"]
        # The path below the session's own, which also names an action.
        self.path: str = request.scope["path"].removeprefix(f"/{self.session.path}/")
        self.forms: dict[str, dict[str, str]] = {self.path: {}}
        for name, value in request.scope.get("form", {}).items():
            field, _, owner = name.partition("@")
            # Pasted text often brings invisible characters, which the person did not mean.
            self.forms.setdefault(owner or self.path, {})[field] = hidden_characters.remove(value)
        self.form = self.forms[self.path]
        self.status_cache: StatusCache = request.app.state.status_cache
        self.backlog: Backlog = request.app.state.backlog
        self.feed: Feed = request.app.state.feed
        self.repo = self.status_cache.repo
        self.name: str = request.path_params.get("name", "")
        self.now = time.time()
        # Where to redirect after an action. It is the page that sent it, unless the action says.
        self.next_url = self.url() + self.form.get("back", "")

    @cached_property
    def policy(self) -> Policy:
        return current.load(self.repo)

    @cached_property
    def waiting(self) -> list[requests.ApprovalRequest] | Broken:
        return attempt(lambda: requests.pending(self.repo, self.now))

    @cached_property
    def lapsed(self) -> list[requests.ApprovalRequest]:
        found = attempt(lambda: requests.timed_out(self.repo, self.now))
        return [] if isinstance(found, Broken) else found[::-1]

    @cached_property
    def stalled(self) -> list[stalled_work.Stalled] | Broken:
        return attempt(lambda: stalled_work.find(self.repo, self.policy, self.now))

    def query(self, name: str) -> str:
        return hidden_characters.remove(self._request.query_params.get(name, "")).strip()

    def confirm(self, question: str, subject: str, consequence: str, button: str) -> None:
        """Call this before a step that removes or ends something. It returns once that is wanted.

        Every page sends `ask`, except the one that puts the question.
        """
        if self.form.get("ask"):
            form = {name: v for name, v in self.form.items() if name not in ("ask", "showing")}
            back = self.url() + self.form.get("back", "")
            self.session.confirmation = Confirmation(
                question, subject, consequence, button, self.url() + self._address(), form, back
            )
            raise Unconfirmed

    def _address(self) -> str:
        query = urlencode(dict(self._request.query_params))
        return f"{quote(self.path, errors='replace')}{'?' if query else ''}{query}"

    def _draft(self, action: str, field: str) -> Markup:
        """It is only escaped, since a redacted or annotated text would be stored if sent again."""
        return escape(self.session.drafts.get(action, {}).get(field, ""))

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
        stalled = () if isinstance(self.stalled, Broken) else self.stalled
        # Every denial leaves a request for an exception, and most need no answer.
        asking = sum(request.kind != "exception" for request in waiting)
        unused = attempt(lambda: menu.unused_pages(self.repo, self.policy))
        frame = {
            "url": self._link,
            "here": self._here,
            "query": self.query,
            "repository": os.path.basename(self.repo.root),
            "showing": secrets.token_hex(8),
            "notice": notice,
            "address": escape(self._address()),
            "draft": self._draft,
            "menu": menu.PAGES,
            "unused_pages": () if isinstance(unused, Broken) else unused,
            "asking": asking + len(self.lapsed) + len(stalled),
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

    def submitted(req: PageRequest) -> Submission:
        last, drafts = req.session.last, req.session.drafts
        if last and "showing" in req.form and (last.path, last.form) == (req.path, req.form):
            return last
        drafts.update(req.forms)
        try:
            notice = Notice(act(req))
            del drafts[req.path]
        except Unconfirmed:
            return Submission(req.path, req.form, None, req.url("confirm"))
        except Exception as error:
            notice = Notice(cause_of(error), failed=True)
        req.session.confirmation = None
        return Submission(req.path, req.form, notice, req.next_url)

    def endpoint(request: Request) -> Response:
        req = PageRequest(request)
        with req.session.acting:
            done = submitted(req)
            req.session.last, req.session.notice = done, done.notice
        return RedirectResponse(done.next_url, 303)

    return Route(path, endpoint, methods=["POST"])
