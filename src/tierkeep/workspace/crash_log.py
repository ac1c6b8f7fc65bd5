"""The log of unexpected errors under the git directory, for a person to attach to a bug report."""

from __future__ import annotations

import os
import sys
import time

from tierkeep import __version__
from tierkeep.workspace import clock, files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.locks import Lock
from tierkeep.workspace.text import credentials, hidden_characters
from tierkeep.workspace.text.sanitizer import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from traceback import TracebackException

    from tierkeep.workspace.repo import Repo

# With this variable set, a command raises the error after logging it.
TRACEBACK = "TIERKEEP_TRACEBACK"
MAX_BYTES = 200_000
_MAX_ENTRY_CHARACTERS = 16_000
_MAX_PIECE_CHARACTERS = 2_000
_HEADING = "=== "
_SECRET_NAMES = ("TOKEN", "SECRET", "PASSWORD", "PASSWD", "CREDENTIAL", "_KEY", "_URL")
_SHORTEST_SECRET = 8


def log_path(repo: Repo) -> str:
    return repo.state_path("crash.log")


def headings(repo: Repo) -> list[str]:
    """When and where each logged crash happened, oldest first."""
    if not os.path.isfile(path := log_path(repo)):
        return []
    lines = (files.read(path) or b"").decode(errors="replace").split("\n")
    return [line.removeprefix(_HEADING) for line in lines if line.startswith(_HEADING)]


def summary(error: BaseException) -> str:
    """The error in one redacted line."""
    return one_line(_without_secret_variables(f"{type(error).__name__}: {error}"), 300)


def record(repo: Repo | None, where: str, error: BaseException) -> str:
    """Log an error. Returns a sentence that names the log, or "" if it could not be written."""
    import traceback

    return _append(repo, where, traceback.TracebackException.from_exception(error))


def record_timeout(repo: Repo | None, where: str, reason: str) -> str:
    """Log what the main thread was doing when time ran out."""
    import threading
    import traceback

    report = traceback.TracebackException.from_exception(TimeoutError(reason))
    report.stack = traceback.extract_stack(
        sys._current_frames().get(threading.main_thread().ident or 0)
    )
    return _append(repo, where, report)


def report(repo: Repo | None, where: str, error: Exception) -> str:
    """Log an error that stopped a command or a tool, and return what to tell its caller."""
    logged = record(repo, where, error)
    if os.environ.get(TRACEBACK, "0") not in ("", "0"):
        raise error
    advice = logged or f"Run it again with {TRACEBACK}=1 to see where."
    return f"An unexpected error stopped {where}: {summary(error).rstrip('.')}. {advice}"


def _without_secret_variables(text: str) -> str:
    """A secret of no known shape can still be recognised if this process was given it."""
    for name, value in os.environ.items():
        if len(value) >= _SHORTEST_SECRET and any(part in name.upper() for part in _SECRET_NAMES):
            text = text.replace(value, f"[${name}, redacted]")
    return text


def _redacted(repo: Repo, piece: str) -> str:
    """One frame or message. It is cut only after redaction, which would miss half a credential."""
    text = hidden_characters.reveal(credentials.redact(_without_secret_variables(piece)))
    text = text.replace(repo.root, ".")
    if len(home := os.path.expanduser("~")) > 1:
        text = text.replace(home + os.sep, "~" + os.sep)
    if len(text) > _MAX_PIECE_CHARACTERS:
        text = text[:_MAX_PIECE_CHARACTERS] + "…\n"
    return text


def _entry(repo: Repo, where: str, report: TracebackException) -> bytes:
    """It holds no payload, argument or local variable, beyond what the error's message quotes."""
    text = "".join([_redacted(repo, piece) for piece in report.format()])
    if len(text) > _MAX_ENTRY_CHARACTERS:
        text = "…" + text[-_MAX_ENTRY_CHARACTERS:]
    # Indenting keeps a message from passing for the heading of another entry.
    body = "".join([f"  {line}\n" for line in text.splitlines()])
    versions = f"Tierkeep {__version__}, Python {sys.version.split()[0]}, {sys.platform}"
    heading = f"{_HEADING}{clock.stamp(time.time())} in {one_line(where, 80)} ({versions})"
    return f"{heading}\n{body}".encode(errors="replace")


def _append(repo: Repo | None, where: str, report: TracebackException) -> str:
    if repo is None:
        return ""
    path, entry = log_path(repo), _entry(repo, where, report)
    try:
        with Lock(path, wait=1) as descriptor, open(descriptor, "r+b", closefd=False) as log:
            log.seek(max(0, os.fstat(descriptor).st_size - MAX_BYTES))
            content = log.read() + entry
            if len(content) > MAX_BYTES:  # The oldest entries make room, each one whole.
                start = content.find(b"\n" + _HEADING.encode(), len(content) - MAX_BYTES)
                content = content[start + 1 :] if start >= 0 else entry
            log.seek(0)
            log.write(content)
            log.truncate()
    except (OSError, Refusal):
        return ""  # A full or read-only disk may be the very cause of the crash.
    return f"The traceback is in {path}."
