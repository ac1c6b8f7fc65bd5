"""Authenticates every request before a page sees it, and adds security headers to responses."""

from __future__ import annotations

from urllib.parse import parse_qsl

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tierkeep.approvals import human_check, peer_process
from tierkeep.dashboard import html
from tierkeep.dashboard.background_work import Backlog
from tierkeep.dashboard.login_links import COOKIE, LINK_MINUTES, Access
from tierkeep.features.pipelines import step_claims
from tierkeep.workspace.repo import Repo

HOST = "127.0.0.1"
# Room for the longest brief, in characters of four bytes that are each escaped.
MAX_FORM_BYTES = 500_000
# A page sends the fields of all its cards.
_MAX_FIELDS = 60
_HEADERS = {
    "content-security-policy": "default-src 'none'; style-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "cache-control": "no-store",
    "referrer-policy": "same-origin",  # under no-referrer, a form's Origin is null
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
}
_NEW_LINK = (
    f"A link works once, within {LINK_MINUTES} minutes. For a new one, press Enter in the terminal "
    "where `tierkeep dashboard` runs."
)


class AccessDenied(Exception):
    def __init__(self, title: str, text: str, status: int = 403) -> None:
        self.response = html.error_page(title, text, status)


async def _form(request: Request) -> dict[str, str]:
    kind = request.headers.get("content-type", "").partition(";")[0]
    if kind != "application/x-www-form-urlencoded":
        raise AccessDenied("That is not a form", "Only this page's own forms are taken.", 415)
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_FORM_BYTES:
            limit = f"Nothing was done. A form may have {MAX_FORM_BYTES:,} bytes."
            raise AccessDenied("That is too much", limit, 413)
    try:
        pairs = parse_qsl(
            body.decode(), keep_blank_values=True, errors="strict", max_num_fields=_MAX_FIELDS
        )
    except ValueError:
        limit = f"Nothing was done. A form is UTF-8, with up to {_MAX_FIELDS} fields."
        raise AccessDenied("That form cannot be read", limit, 400) from None
    return dict(pairs)


class AuthMiddleware:
    """It hands on a request with its `session` and `form` in the scope."""

    def __init__(
        self, app: ASGIApp, repo: Repo, access: Access, port: int, backlog: Backlog
    ) -> None:
        self._app = app
        self._repo = repo
        self._access = access
        self._port = port
        self._backlog = backlog
        self._hosts = [f"{name}:{port}".removesuffix(":80") for name in (HOST, "localhost")]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                added = [(name.encode(), value.encode()) for name, value in _HEADERS.items()]
                message["headers"] = [*message["headers"], *added]
            await send(message)

        with self._backlog.paused():
            try:
                answer = await self._admit(Request(scope, receive))
            except AccessDenied as denied:
                answer = denied.response
            except ClientDisconnect:
                return
            await answer(scope, receive, send_guarded)

    async def _admit(self, request: Request) -> ASGIApp:
        self._check_source(request)
        path, reads = request.scope["path"], request.method in ("GET", "HEAD")
        if reads and path in html.ASSETS:
            return html.asset(path)
        if request.method == "GET" and path == "/" and "token" in request.query_params:
            return await self._open(request)
        secret = path.removeprefix("/").partition("/")[0]
        session = self._access.session(secret, request.cookies.get(COOKIE, ""))
        if session is None:
            raise AccessDenied("Open this from your terminal", _NEW_LINK)
        request.scope["session"] = session
        if not reads:
            request.scope["form"] = await _form(request)
            await run_in_threadpool(self._check_person, request, changes=True)
        return self._app

    def _check_source(self, request: Request) -> None:
        host, origin = request.headers.get("host"), request.headers.get("origin")
        if host not in self._hosts:
            raise AccessDenied("Wrong address", f"This page answers only as {self._hosts[0]}.")
        if origin != f"http://{host}" and (origin or request.method not in ("GET", "HEAD")):
            raise AccessDenied(
                "Not from this page", "Nothing was done: this came from somewhere else."
            )

    def _check_person(self, request: Request, *, changes: bool) -> None:
        """A caller that cannot be verified may look, but may not change anything."""
        peer = peer_process.identify(request.scope["client"], (HOST, self._port))
        evidence = human_check.evidence_of_agent(self._repo, peer, (step_claims.VARIABLE,))
        if evidence := evidence or (
            human_check.why_unverified(self._repo, peer) if changes else None
        ):
            instead = "Use a browser that you started yourself, or `tierkeep` in a terminal."
            raise AccessDenied(
                "Only a person can do that", f"Nothing was done. {evidence} {instead}"
            )

    async def _open(self, request: Request) -> Response:
        await run_in_threadpool(self._check_person, request, changes=False)
        session = self._access.exchange(request.query_params["token"])
        if session is None:
            raise AccessDenied("This link has been used, or has expired", _NEW_LINK)
        home = f"/{session.path}/"
        response = RedirectResponse(home, 303)
        response.set_cookie(COOKIE, session.cookie, path=home, httponly=True, samesite="strict")
        return response
