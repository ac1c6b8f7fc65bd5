"""Which agent wrote the bytes that a file now has, as far as the hooks saw."""

from __future__ import annotations

import os

from tierkeep.workspace import clock, files
from tierkeep.workspace.digests import id_of, text_digest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from tierkeep.workspace.repo import Repo

_LARGEST = 2_000_000
_KEEP = 30 * clock.DAY


def _place(repo: Repo, path: str) -> str | None:
    """By the file's own name and bytes, which are the same in every worktree."""
    if not os.path.isfile(path) or os.path.getsize(path) > _LARGEST:
        return None
    content = text_digest(files.read(path) or b"")
    return repo.state_path("authors.1", id_of(os.path.basename(path), content))


def record(repo: Repo, agent: str, paths: Iterable[str]) -> None:
    try:
        for path in paths:
            # The first keeps them: to touch a file, or copy it, is not to write it.
            if (place := _place(repo, path)) and not os.path.exists(place):
                files.write(place, agent.encode(), durable=False)
    except OSError:
        pass  # whoever commits is still no reviewer


def lookup(repo: Repo, path: str) -> str:
    place = _place(repo, path)
    return (files.read(place) or b"").decode(errors="replace") if place else ""


def expire(repo: Repo, now: float) -> None:
    files.expire(repo.state_path("authors.1"), now - _KEEP)
