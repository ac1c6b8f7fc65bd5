"""Keeps each session's prompts and last answer for memory_recall, in a file of records.

They lie under the git directory only, so they are never committed. All worktrees share them.
"""

from __future__ import annotations

from tierkeep.workspace import clock, files, formats
from tierkeep.workspace.digests import id_of, new_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.memory.caller import Caller
    from tierkeep.workspace.repo import Repo

FOLDER = "past-sessions"
RETENTION_DAYS = 90
MAX_CHARACTERS = 8000
PROMPT, ANSWER = "prompt", "answer"


def _path(repo: Repo, session: str, now: float, kind: str) -> str:
    """Each day's prompts have their own file, so that a long session's early ones expire too."""
    name = f"{id_of(session)}-{clock.day(now) if kind == PROMPT else ANSWER}.md"
    return repo.shared_state_path(FOLDER, name)


def keep(repo: Repo, caller: Caller, host: str, kind: str, text: str, now: float) -> None:
    """Add a prompt to the session's, or replace its answer."""
    from tierkeep.memory.records import Record
    from tierkeep.workspace.text.sanitizer import sanitize

    facts = {"v": str(formats.RECORD_HEADER.version), "id": new_id(), "at": clock.stamp(now)}
    facts |= {"agent": caller.agent, "kind": kind, "host": host}
    data = Record(facts, sanitize(text.strip(), MAX_CHARACTERS)).text.encode(errors="replace")
    path = _path(repo, caller.session, now, kind)
    try:
        earlier = files.read(path) if kind == PROMPT else None
        files.write(path, earlier + b"\n" + data if earlier else data, durable=False)
    except OSError:
        pass  # A full disk must not get in the way of the session.


def _oldest_kept(now: float) -> float:
    return now - RETENTION_DAYS * clock.DAY


def expire(repo: Repo, now: float) -> None:
    files.expire(repo.shared_state_path(FOLDER), _oldest_kept(now))


def unexpired(repo: Repo, now: float) -> dict[str, list[int]]:
    """The signature of each file, by its path below the clone's shared state."""
    names = [f"{FOLDER}/{name}" for name in files.list_dir(repo.shared_state_path(FOLDER))]
    found = {name: files.signature(repo.shared_state_path(name)) for name in names}
    return {
        name: signature
        for name, signature in found.items()
        if name.endswith(".md") and signature and signature[1] / 1e9 >= _oldest_kept(now)
    }
