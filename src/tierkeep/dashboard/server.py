"""Serves the dashboard on the loopback address, and prints single-use links to it."""

from __future__ import annotations

import gc
import os
import signal
import socket
import sys
import threading
import webbrowser
from contextlib import suppress

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount

from tierkeep.dashboard import html
from tierkeep.dashboard.activity import Feed
from tierkeep.dashboard.auth import HOST, AuthMiddleware
from tierkeep.dashboard.background_work import Backlog
from tierkeep.dashboard.error_boundary import attempt
from tierkeep.dashboard.login_links import LINK_MINUTES, Access
from tierkeep.dashboard.pages import (
    agents,
    automation,
    confirmation,
    entries,
    history,
    recall,
    requests,
    search,
    timeline,
    usecases,
)
from tierkeep.dashboard.request import PageRequest
from tierkeep.dashboard.status_cache import StatusCache
from tierkeep.policy import current
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo

_PAGES = (
    agents,
    automation,
    confirmation,
    entries,
    history,
    recall,
    requests,
    search,
    timeline,
    usecases,
)


def _no_such_page(request: Request, error: Exception) -> Response:
    status = error.status_code if isinstance(error, HTTPException) else 500
    return PageRequest(request).render("problem", {"cause": "There is no such page."}, status)


def build_app(repo: Repo, access: Access, port: int, backlog: Backlog) -> AuthMiddleware:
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


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise Refusal(
            f"Port {port} cannot be used: {cause}. Without --port, a free one is chosen."
        ) from None


def _has_desktop() -> bool:
    """Without one, `webbrowser` would take the terminal over with a text browser."""
    shown = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    return sys.stdout.isatty() and (shown or sys.platform in ("darwin", "win32"))


def serve(repo: Repo, port: int, *, browse: bool) -> None:
    """Until Ctrl-C or SIGTERM."""
    access, backlog, listener = Access(), Backlog(), _listen(port)
    port = listener.getsockname()[1]

    def link() -> str:
        return f"http://{HOST}:{port}/?token={access.new_token()}"

    def give_links() -> None:
        with suppress(OSError):  # there is no terminal, or it is another job's
            while typed := os.read(0, 4096):
                if b"\n" in typed:
                    print(f"  {link()}", flush=True)

    # No log, since it would hold the token and the secret path. No proxy names another client.
    config = uvicorn.Config(
        build_app(repo, access, port, backlog),
        log_level="critical",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=5,
    )
    config.load()
    server = uvicorn.Server(config)
    # From now, since a KeyboardInterrupt while the event loop is being made prints a traceback.
    signal.signal(signal.SIGINT, server.handle_exit)
    gc.freeze()  # or each page would pay for walking all that was read
    print(
        f"The dashboard is at\n\n  {link()}\n\nA link works once, within {LINK_MINUTES} minutes. "
        "Press Enter for a new one, and Ctrl-C to stop.",
        flush=True,
    )
    if sys.platform != "win32":
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)  # which would stop a background job
    threading.Thread(target=give_links, daemon=True).start()
    if browse and _has_desktop():
        threading.Thread(target=webbrowser.open, args=(link(),), daemon=True).start()
    backlog.start()
    server.run([listener])
