"""What the hooks remember of a session from one call to the next."""

from __future__ import annotations

import os

from tierkeep.workspace import clock, files, formats, jsontext
from tierkeep.workspace.digests import id_of
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.locks import Lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tierkeep.workspace.repo import Repo

RETENTION_SECONDS = 30 * clock.DAY
# After this, a compacted session still gets its memory back, but from its next prompt or edit.
_FLAG_RETENTION_SECONDS = clock.HOUR


class SessionState:
    """One session's state, or one sub-agent's.

    `with Mark(repo, session) as mark` locks, reads and on leaving stores it. A mark is never worth
    a failed call: where it cannot be kept, it is blank and `is_persistent` is false.
    """

    def __init__(self, repo: Repo, session: str) -> None:
        self._path = path_of(repo, session)
        self._lock: Lock | None = None
        self._stored = ""
        self.v = formats.SESSION_MARK.version
        # Who it is. `owner` is the session that a built-in sub-agent works for.
        self.agent = ""
        self.run = ""
        self.owner = ""
        self.door = ""
        self.offered: list[str] | None = None  # by our extension, if it has started
        self.variables: dict[str, str] = {}
        self.transcript_read = 0
        # What it has been given. Its memory is `due` after a compaction or a change of agent.
        self.due = False
        self.delivered = False  # the prompt of an unattended run
        self.shown: list[str] = []
        self.told: list[str] = []
        self.reminded = False
        self.notices: list[str] = []
        # What it has done since it last saved.
        self.changed: list[str] = []
        self.outside: list[str] = []
        self.edits = 0
        self.since = 0.0
        self.running: dict[str, float] = {}
        self.ran: list[list[float]] = []
        # For the second line: the tree has been walked, and when commands ran since the last stop.
        self.walked = False
        self.unwalked: list[list[float]] = []
        # Saving.
        self.saved = False
        self.ever_saved = False  # by memory_save, where `saved` counts a commit too
        self.asked = False
        self.first_answer: str | None = None
        self.recorded: list[str] = []

    @property
    def is_persistent(self) -> bool:
        return self._lock is not None

    def clear_unsaved_work(self) -> None:
        """What was done so far is on record."""
        self.changed, self.outside, self.ran = [], [], []
        self.edits, self.since = 0, 0.0

    def _dump(self) -> str:
        return jsontext.dumps({k: v for k, v in vars(self).items() if not k.startswith("_")})

    def __enter__(self) -> SessionState:
        lock = Lock(self._path, wait=5)
        try:
            descriptor = lock.__enter__()
        except (OSError, Refusal):
            return self
        self._lock = lock
        try:
            stored = jsontext.loads(os.read(descriptor, 1 << 24).decode() or "{}")
        except (OSError, ValueError):
            stored = {}
        vars(self).update(formats.SESSION_MARK.upgrade_or_none(stored) or {})
        self._stored = self._dump()
        return self

    def __exit__(self, *error: object) -> None:
        if self._lock is None:
            return
        try:
            text = self._dump()
            if text != self._stored:
                os.lseek(self._lock.descriptor, 0, os.SEEK_SET)
                os.write(self._lock.descriptor, text.encode())
                os.ftruncate(self._lock.descriptor, len(text))
        except OSError:
            pass
        finally:
            self._lock.__exit__()


def path_of(repo: Repo, session: str, suffix: str = ".json") -> str:
    return repo.state_path("sessions", id_of(session) + suffix)


def peek(repo: Repo, session: str, name: str) -> Any:
    """One thing from a mark, without waiting for whoever holds it."""
    return jsontext.read_object(path_of(repo, session)).get(name)


def record_save(repo: Repo, agent: str, session: str) -> None:
    """A caller's work is on record. Without a session, that may be any session of the agent."""
    if not session:
        files.write_new(path_of(repo, agent, ".saved"), b"", durable=False)
        return
    with SessionState(repo, session) as mark:
        mark.saved = True
        mark.clear_unsaved_work()


def last_save_without_session(repo: Repo, agent: str) -> float:
    signature = files.signature(path_of(repo, agent, ".saved"))
    return signature[1] / 1e9 if signature else 0.0


def flag_compaction(repo: Repo, session: str, pending: bool) -> None:
    """Keep the file that makes the hook entry for read-only tools start Python."""
    path = repo.state_path("compacted", id_of(session))
    if pending:
        files.write_new(path, b"", durable=False)
    else:
        files.remove(path)


def expire_flags(repo: Repo, now: float) -> None:
    files.expire(repo.state_path("compacted"), now - _FLAG_RETENTION_SECONDS)


def expire(repo: Repo, now: float) -> None:
    expire_flags(repo, now)
    files.expire(repo.state_path("sessions"), now - RETENTION_SECONDS)
