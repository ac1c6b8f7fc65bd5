"""Remembers when each entry was last confirmed, cited or recalled, so that eviction can spare it.

This is a log beside the tiers, since a search must not rewrite the files that it reads.
"""

from __future__ import annotations

import os

from tierkeep.workspace import clock, files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from tierkeep.workspace.repo import Repo

_MAX_BYTES = 200_000
_IDS_KEPT = 4000


def _path(repo: Repo) -> str:
    return repo.shared_state_path("used.log")


def last_used(repo: Repo) -> dict[str, str]:
    """The day on which each id was last used."""
    lines = (files.read(_path(repo)) or b"").decode(errors="replace").splitlines()
    return {line[11:]: line[:10] for line in lines}


def _lines(days: Iterable[tuple[str, str]]) -> bytes:
    return "".join([f"{day} {entry_id}\n" for entry_id, day in days]).encode(errors="replace")


def record(repo: Repo, ids: Iterable[str], now: float) -> None:
    if not (data := _lines([(entry_id, clock.day(now)) for entry_id in ids])):
        return
    try:
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
        with open(files.open_making_folders(_path(repo), flags), "ab") as log:
            log.write(data)
            size = log.tell()
        if size > _MAX_BYTES:
            latest = sorted(last_used(repo).items(), key=lambda pair: pair[1])[-_IDS_KEPT:]
            files.write(_path(repo), _lines(latest), durable=False)
    except OSError:
        pass  # This only affects which entries are archived first.
