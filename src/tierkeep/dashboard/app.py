"""Builds the ASGI application: all pages, behind the authentication middleware."""

from __future__ import annotations

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount

from tierkeep.dashboard import html
from tierkeep.dashboard.access import Access
from tierkeep.dashboard.activity import Feed
from tierkeep.dashboard.auth import AuthMiddleware
from tierkeep.dashboard.backlog import Backlog
from tierkeep.dashboard.error_boundary import attempt
from tierkeep.dashboard.pages import (
    agents,
    automation,
    history,
    requests,
    search,
    timeline,
    usecases,
)
from tierkeep.dashboard.request import PageRequest
from tierkeep.dashboard.status_cache import StatusCache
from tierkeep.policy import current
from tierkeep.workspace.repo import Repo

_PAGES = (agents, automation, history, requests, search, timeline, usecases)


def _no_such_page(request: Request, error: Exception) -> Response:
    status = error.status_code if isinstance(error, HTTPException) else 500
    return PageRequest(request).render("problem", {"cause": "There is no such page."}, status)


def build(repo: Repo, access: Access, port: int, backlog: Backlog) -> AuthMiddleware:
    """Memory is audited and indexed in the background. Each page reports its own errors."""
    routes = [route for module in _PAGES for route in module.ROUTES]
    app = Starlette(
        routes=[Mount("/{session}", routes=routes)],
        exception_handlers={HTTPException: _no_such_page},
    )
    app.state.backlog = backlog
    app.state.status_cache = status_cache = StatusCache(repo, backlog)
    app.state.feed = feed = Feed(repo)
    html.compile_all()
    attempt(feed.events)
    attempt(lambda: status_cache.snapshot(current.load(repo), at_once=0))
    backlog.add("index", search.indexing(repo))
    return AuthMiddleware(app, repo, access, port, backlog)
