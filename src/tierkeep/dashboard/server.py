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

from tierkeep.dashboard import app
from tierkeep.dashboard.access import LINK_MINUTES, Access
from tierkeep.dashboard.auth import HOST
from tierkeep.dashboard.backlog import Backlog
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo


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
        app.build(repo, access, port, backlog),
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
