"""What the hooks remember about a session from one call to the next."""

from __future__ import annotations

import os
import time

from tierkeep.workspace import clock, files, formats, jsontext
from tierkeep.workspace.digests import id_of
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.locks import Lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from tierkeep.workspace.repo import Repo

if TYPE_CHECKING:
    from typing import TypedDict

    class Hold(TypedDict):
        """A lesson has held a command, at this time. `timestamp` identifies the model's reply."""

        at: float
        timestamp: object
        is_counted: bool  # The command has worked since, which was counted as an override.

    class FailedCommand(TypedDict):
        command: str
        at: float

    class Subagent(TypedDict):
        title: str
        at: float
        stopped: bool

    class UnsavedLesson(TypedDict, total=False):
        """A person's correction or, with `avoid`, a command that had to be changed."""

        text: str
        avoid: str
        instead: str


RETENTION_SECONDS = 30 * clock.DAY
# After this, a compacted session still gets its memory back, but from its next prompt or edit.
_FLAG_RETENTION_SECONDS = clock.HOUR
_WINDOWS_KEPT = 100
# The fields that are stored under another key than their name.
_STORED_KEYS = {
    "run_id": "run", "owner_session": "owner", "transport": "door", "extension_tools": "offered",
    "workflow_variables": "variables", "transcript_offset": "transcript_read",
    "needs_memory_reload": "due", "prompt_delivered": "delivered", "entries_injected": "shown",
    "warnings_sent": "told", "pending_notices": "notices",
    "changed_files": "changed", "external_tools": "outside",
    "unsaved_since": "since", "running_commands": "running", "command_windows": "ran",
    "tree_scanned": "walked", "unscanned_windows": "unwalked", "saved_this_turn": "saved",
    "called_memory_save": "ever_saved", "save_requested": "asked",
    "original_response": "first_answer", "recorded_work": "recorded",
}  # fmt: skip
_FIELD_NAMES = {key: name for name, key in _STORED_KEYS.items()}


class SessionState:
    """The state of one session, or of one sub-agent.

    `with SessionState(repo, session) as state` locks the file, reads it, and stores it on leaving.
    A call must not fail for want of state: without the file, the fields keep their defaults and
    `is_persistent` is false.
    """

    def __init__(self, repo: Repo, session: str) -> None:
        self._path = path_of(repo, session)
        self._lock: Lock | None = None
        self._stored = ""
        self.v = formats.SESSION_STATE.version

        # Who is calling. `agent` is empty until a hook has identified it.
        self.agent = ""
        self.run_id = ""
        self.owner_session = ""  # The session that a built-in sub-agent works for.
        self.transport = ""  # "extension" if our tools come through the extension.
        self.extension_tools: list[str] | None = None  # None until our extension has started.
        self.workflow_variables: dict[str, str] = {}  # WORKFLOW and WORKFLOW_STEP, if set.
        self.transcript_offset = 0
        self.fixed_agent = ""  # An app on the SDK has named the agent.

        # What some hosts leave out of a call's payload.
        self.subagents: dict[str, Subagent] = {}  # Those that are running, by their ids.
        self.shell_folder = ""

        # What the agent has been told.
        self.needs_memory_reload = False  # After a compaction or a change of agent.
        self.memory_was_cut = False  # The host had no room for all of it.
        self.prompt_delivered = False  # The real prompt of an unattended run.
        self.entries_injected: list[str] = []  # Those recalled since the last compaction.
        self.files_recalled: list[str] = []  # Nothing is left to recall about these.
        self.holds: dict[str, Hold] = {}  # By a lesson's id and version.
        self.forced_prompt = ""  # The start of the prompt with which we forced another turn.
        self.warnings_sent: list[str] = []
        self.pending_notices: list[str] = []

        # What it has done since it last saved. A window is a command's [start, end] in time.
        self.changed_files: list[str] = []
        self.external_tools: list[str] = []
        self.unsaved_since = 0.0
        self.running_commands: dict[str, float] = {}  # Start times, by a hash of the command.
        self.command_windows: list[list[float]] = []

        # What it has changed in the whole session.
        self.edited_files: list[str] = []
        self.earlier_windows: list[list[float]] = []

        # What it has learned.
        self.failed_commands: list[FailedCommand] = []  # Since the last change to a file.
        self.unsaved_lessons: list[UnsavedLesson] = []
        self.lessons_noticed: list[str] = []

        # Rollback scans the whole tree at the first call, and at a stop after opaque commands.
        self.tree_scanned = False
        self.unscanned_windows: list[list[float]] = []

        # Saving.
        self.saved_this_turn = False  # A commit counts as a save.
        self.called_memory_save = False
        self.save_requested = False
        self.original_response: str | None = None  # A sub-agent's, before we forced another turn.
        self.recorded_work: list[str] = []  # What the stop hook has saved on the agent's behalf.

    @property
    def is_persistent(self) -> bool:
        return self._lock is not None

    @property
    def has_unsaved_work(self) -> bool:
        return bool(self.changed_files or self.external_tools or self.command_windows)

    def has_edited(self, repo: Repo, name: str) -> bool:
        """Whether the agent has changed a file in this session, with a tool or a command."""
        changed_at = files.changed_at(repo.path(name))
        windows = [*self.earlier_windows, *self.command_windows]
        return name in self.edited_files or any(a <= changed_at <= b for a, b in windows)

    def clear_unsaved_work(self) -> None:
        # A command in the background may run for days, while a person changes files too.
        ended = [window for window in self.command_windows if window[1] <= time.time()]
        self.earlier_windows = [*self.earlier_windows, *ended][-_WINDOWS_KEPT:]
        self.changed_files, self.external_tools, self.command_windows = [], [], []
        self.unsaved_since = 0.0

    def pop_notices(self) -> list[str]:
        notices, self.pending_notices = self.pending_notices, []
        return notices

    def warn_once(self, problem: str | None) -> list[str]:
        """Return a warning about a problem, or nothing if this session has had it before."""
        if not problem or id_of(problem) in self.warnings_sent:
            return []
        from tierkeep.workspace.text.sanitizer import sanitize

        self.warnings_sent.append(id_of(problem))
        return [f"Tierkeep: {sanitize(problem, 1500)} Tell the person."]

    def _load(self, stored: Mapping[str, object]) -> None:
        vars(self).update({_FIELD_NAMES.get(key, key): value for key, value in stored.items()})

    def _dump(self) -> str:
        names = [name for name in vars(self) if not name.startswith("_")]
        return jsontext.dumps({_STORED_KEYS.get(name, name): vars(self)[name] for name in names})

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
        self._load(formats.SESSION_STATE.upgrade_or_none(stored) or {})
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


def snapshot(repo: Repo, session: str) -> SessionState:
    """Read a session's state without waiting for its lock. Changes to the result are not stored."""
    state = SessionState(repo, session)
    state._load(jsontext.read_object(state._path))
    return state


def record_save(repo: Repo, agent: str, session: str) -> None:
    """Note that a caller has saved. Without a session, it counts for every session of the agent."""
    if not session:
        files.write_new(path_of(repo, agent, ".saved"), b"", durable=False)
        return
    with SessionState(repo, session) as state:
        state.saved_this_turn = True
        state.clear_unsaved_work()


def last_save_without_session(repo: Repo, agent: str) -> float:
    signature = files.signature(path_of(repo, agent, ".saved"))
    return signature[1] / 1e9 if signature else 0.0


def flag_compaction(repo: Repo, session: str, pending: bool) -> None:
    """Create or remove the file that makes the hook entry for read-only tools start Python."""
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
