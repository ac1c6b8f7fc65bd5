"""The stored state of a pipeline's run. Each version is a new file, so git merges are clean."""

from __future__ import annotations

import json
import re
from dataclasses import asdict, dataclass, field
from typing import Any

from tierkeep.memory.scopes import Scope
from tierkeep.workspace import clock, files, formats, text_files
from tierkeep.workspace.digests import new_id
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import FileWrite

# This folder is in the run's scope. The scope's history and search do not read it.
FOLDER = "baton"
RUNNING, PAUSED, DONE, FAILED, CANCELLED = "running", "paused", "done", "failed", "cancelled"
WAITING = "waiting"  # For the answers to its `questions`.
_MAX_BYTES = 2_000_000
_FILE = re.compile(r"([0-9]{1,9})-\w+\.json")


@dataclass(frozen=True)
class RunState:
    """The field names are the stored keys."""

    pipeline: str = ""
    state: str = ""
    status: str = RUNNING
    turn: str = ""  # The id of the next step. A result for any other id is dropped.
    moved: str = ""  # The time of the last transition or resume.
    reason: str = ""
    last_error: str = ""
    note: str = ""
    report: str = ""
    steps: int = 0
    position: int = 0  # The index of the current subtask.
    in_subtask: bool = False
    failures: dict[str, int] = field(default_factory=dict)  # Counts by `failure_key`.
    fields: dict[str, str] = field(default_factory=dict)
    fixed: list[str] = field(default_factory=list)
    subtasks: list[str] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)  # The ids of unanswered requests.

    @property
    def is_open(self) -> bool:
        return self.status in (RUNNING, WAITING, PAUSED)

    @property
    def subtask(self) -> str:
        return "".join(self.subtasks[self.position : self.position + 1]) if self.in_subtask else ""

    @property
    def failure_key(self) -> str:
        return f"{self.state}#{self.position + 1}" if self.subtask else self.state

    @property
    def retries(self) -> int:
        return self.failures.get(self.failure_key, 0)

    def as_json(self) -> dict[str, Any]:
        """The state as it is shown to agents and people."""
        shown = asdict(self)
        del shown["turn"], shown["position"], shown["in_subtask"]
        return {**shown, "subtask": self.subtask, "retries": self.retries}


def _numbered_files(scope: Scope) -> list[tuple[int, str]]:
    folder = f"{scope.folder}/{FOLDER}"
    matches = map(_FILE.fullmatch, files.list_dir(scope.memory.resolve(folder)))
    return [(int(match[1]), f"{folder}/{match[0]}") for match in matches if match]


def newest_path(scope: Scope) -> str | None:
    """After a merge, this is the file from the branch that made more changes."""
    return max(_numbered_files(scope), default=(0, None))[1]


def _validate(stored: dict[str, Any]) -> RunState:
    defaults = asdict(RunState())
    for key, default in defaults.items():
        value = stored.get(key)
        if type(value) is not type(default):
            raise ValueError(f"`{key}` is missing, or of the wrong type")
        items = list(value.values()) if isinstance(value, dict) else value
        item_type = int if key == "failures" else str
        if isinstance(items, list) and any(type(item) is not item_type for item in items):
            raise ValueError(f"`{key}` holds a value of the wrong type")
    run = RunState(**{key: stored[key] for key in defaults})
    if run.status not in (RUNNING, WAITING, PAUSED, DONE, FAILED, CANCELLED):
        raise ValueError("`status` is unknown")
    if clock.parse(run.moved) is None:
        raise ValueError("`moved` is not a time")
    return run


def read(scope: Scope) -> RunState | None:
    if (path := newest_path(scope)) is None:
        return None
    try:
        stored = json.loads(text_files.decode(scope.memory.read_file(path, _MAX_BYTES) or b"")[0])
        if not isinstance(stored, dict) or type(formats.PIPELINE_RUN.version_of(stored)) is not int:
            raise ValueError("it has no version")
        return _validate(formats.PIPELINE_RUN.upgrade(stored, path))
    except (ValueError, RecursionError) as error:
        raise Refusal(
            f"{path} cannot be read: {error}. A person can fix it, or delete it to go back to "
            "the run state before."
        ) from None


def require(scope: Scope) -> RunState:
    if run := read(scope):
        return run
    raise Refusal(
        f"No pipeline was started in the scope '{scope.name}'. `tierkeep pipeline list` shows "
        "those that were."
    )


def file_write(scope: Scope, run: RunState) -> FileWrite:
    number = max(_numbered_files(scope), default=(0, ""))[0] + 1
    text = json.dumps(formats.PIPELINE_RUN.with_version(asdict(run)), indent=2, ensure_ascii=False)
    path = f"{scope.folder}/{FOLDER}/{number:04}-{new_id()}.json"
    return FileWrite(path, None, f"{text}\n".encode(errors="replace"))
