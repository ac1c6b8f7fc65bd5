"""Records which agent wrote a file's present content, as far as the hooks saw."""

from __future__ import annotations

import os

from tierkeep.workspace import clock, files
from tierkeep.workspace.digests import id_of, text_digest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from tierkeep.workspace.repo import Repo

_MAX_BYTES = 2_000_000
_KEEP_SECONDS = 30 * clock.DAY


def _record_path(repo: Repo, path: str) -> str | None:
    """The key is the file's base name and content, which are the same in every worktree."""
    if not os.path.isfile(path) or os.path.getsize(path) > _MAX_BYTES:
        return None
    content = text_digest(files.read(path) or b"")
    return repo.state_path("authors.1", id_of(os.path.basename(path), content))


def record(repo: Repo, agent: str, paths: Iterable[str]) -> None:
    try:
        for path in paths:
            # The first author stays, since touching or copying a file is not writing it.
            if (record := _record_path(repo, path)) and not os.path.exists(record):
                files.write(record, agent.encode(), durable=False)
    except OSError:
        pass  # the agent that commits is barred from reviewing even without this record


def lookup(repo: Repo, path: str) -> str:
    record = _record_path(repo, path)
    return (files.read(record) or b"").decode(errors="replace") if record else ""


def expire(repo: Repo, now: float) -> None:
    files.expire(repo.state_path("authors.1"), now - _KEEP_SECONDS)
