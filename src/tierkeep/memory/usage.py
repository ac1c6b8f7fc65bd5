"""A log of when each entry was confirmed, found or recalled, and of the calls that lessons held.

Eviction spares what is in use, and `tierkeep status` reports on it. It is a log beside the tiers,
since a search must not rewrite the files that it reads.
"""

from __future__ import annotations

import os

from tierkeep.workspace import clock, files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from tierkeep.workspace.repo import Repo

# A save confirmed, restated or cited the entry, or a search found it.
SAVE, SEARCH = "save", "search"
# The moments at which an entry is recalled without being asked for.
MOMENTS = PROMPT, FILE, FAILURE, COMMAND = "prompt", "file", "failure", "command"
# A lesson held a call. The agent repeated a held call, and it worked.
HELD, OVERRIDDEN = "held", "overridden"
_MAX_BYTES = 400_000
_IDS_KEPT, _LINES_KEPT = 4000, 2000


class Use:
    """For a held call, `detail` is the command. For an overridden one, the lesson's version."""

    def __init__(self, day: str, how: str, entry_id: str, detail: str) -> None:
        self.day = day
        self.how = how
        self.id = entry_id
        self.detail = detail

    def line(self) -> bytes:
        return f"{self.day}\t{self.how}\t{self.id}\t{self.detail}\n".encode(errors="replace")


def _path(repo: Repo) -> str:
    return repo.shared_state_path("used.log")


def read(repo: Repo) -> list[Use]:
    """The log, oldest first."""
    lines = (files.read(_path(repo)) or b"").decode(errors="replace").split("\n")
    return [Use(*parts) for line in lines if len(parts := line.split("\t", 3)) == 4]


def last_used(repo: Repo) -> dict[str, str]:
    """The day on which each id was last used."""
    return {use.id: use.day for use in read(repo)}


def times_overridden(repo: Repo, entry_id: str, version: str) -> int:
    return (files.read(_path(repo)) or b"").count(Use("", OVERRIDDEN, entry_id, version).line())


def _shorten(repo: Repo) -> None:
    """Keep the first line, which says since when the log is kept, and all that still has effect."""
    uses = read(repo)
    latest = sorted({use.id: at for at, use in enumerate(uses)}.values())[-_IDS_KEPT:]
    kept = {0, *latest, *range(len(uses))[-_LINES_KEPT:]}
    lines = [use.line() for at, use in enumerate(uses) if at in kept or use.how == OVERRIDDEN]
    files.write(_path(repo), b"".join(lines), durable=False)


def record(repo: Repo, how: str, ids: Iterable[str], now: float, detail: str = "") -> None:
    """`detail` must be one line."""
    if not (data := b"".join([Use(clock.day(now), how, name, detail).line() for name in ids])):
        return
    try:
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
        with open(files.open_making_folders(_path(repo), flags), "ab") as log:
            log.write(data)
            size = log.tell()
        if size > _MAX_BYTES:
            _shorten(repo)
    except OSError:
        pass  # Nothing that was saved depends on this log.
