"""The baton: where a run stands. Each version is a new file in the scope, so merges are clean."""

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

# In the scope. Neither its story nor a search looks there.
FOLDER = "baton"
RUNNING, PAUSED, DONE, FAILED, CANCELLED = "running", "paused", "done", "failed", "cancelled"
_MAX_BYTES = 2_000_000
_FILE = re.compile(r"([0-9]{1,9})-\w+\.json")


@dataclass(frozen=True)
class RunState:
    """`turn` changes whenever the step under way, if there is one, is no longer the one wanted.

    `failures` counts by state and subtask. `moved` is the time of the last transition or resume.
    """

    pipeline: str = ""
    state: str = ""
    status: str = RUNNING
    turn: str = ""
    moved: str = ""
    reason: str = ""
    last_error: str = ""
    note: str = ""
    report: str = ""
    steps: int = 0
    position: int = 0
    in_subtask: bool = False
    failures: dict[str, int] = field(default_factory=dict)
    fields: dict[str, str] = field(default_factory=dict)
    fixed: list[str] = field(default_factory=list)
    subtasks: list[str] = field(default_factory=list)

    @property
    def is_open(self) -> bool:
        return self.status in (RUNNING, PAUSED)

    @property
    def subtask(self) -> str:
        return "".join(self.subtasks[self.position : self.position + 1]) * self.in_subtask

    @property
    def place(self) -> str:
        return f"{self.state}#{self.position + 1}" if self.subtask else self.state

    @property
    def retries(self) -> int:
        return self.failures.get(self.place, 0)

    def as_json(self) -> dict[str, Any]:
        """For agents and people."""
        kept = {
            k: v for k, v in asdict(self).items() if k not in ("turn", "position", "in_subtask")
        }
        return {**kept, "subtask": self.subtask, "retries": self.retries}


def _numbered(scope: Scope) -> list[tuple[int, str]]:
    folder = f"{scope.folder}/{FOLDER}"
    matches = map(_FILE.fullmatch, files.list_dir(scope.memory.resolve(folder)))
    return [(int(match[1]), f"{folder}/{match[0]}") for match in matches if match]


def newest(scope: Scope) -> str | None:
    """After a merge, that of the branch which went further."""
    return max(_numbered(scope), default=(0, None))[1]


def _checked(stored: dict[str, Any]) -> RunState:
    blank = asdict(RunState())
    for key, like in blank.items():
        value = stored.get(key)
        if type(value) is not type(like):
            raise ValueError(f"`{key}` is missing, or of the wrong type")
        items = value.values() if isinstance(value, dict) else value if type(value) is list else ()
        if any(type(item) is not (int if key == "failures" else str) for item in items):
            raise ValueError(f"`{key}` holds a value of the wrong type")
    baton = RunState(**{key: stored[key] for key in blank})
    if baton.status not in (RUNNING, PAUSED, DONE, FAILED, CANCELLED):
        raise ValueError("`status` is unknown")
    if clock.parse(baton.moved) is None:
        raise ValueError("`moved` is not a time")
    return baton


def read(scope: Scope) -> RunState | None:
    if (path := newest(scope)) is None:
        return None
    try:
        stored = json.loads(text_files.decode(scope.memory.read_file(path, _MAX_BYTES) or b"")[0])
        if not isinstance(stored, dict) or type(formats.PIPELINE_RUN.version_of(stored)) is not int:
            raise ValueError("it has no version")
        return _checked(formats.PIPELINE_RUN.upgrade(stored, path))
    except (ValueError, RecursionError) as error:
        raise Refusal(
            f"{path} cannot be read: {error}. A person can mend it, or delete it to go back to "
            "the baton before."
        ) from None


def require(scope: Scope) -> RunState:
    if baton := read(scope):
        return baton
    raise Refusal(
        f"No pipeline was started in the scope '{scope.name}'. `tierkeep pipeline list` shows "
        "those that were."
    )


def change(scope: Scope, baton: RunState) -> FileWrite:
    number = max(_numbered(scope), default=(0, ""))[0] + 1
    text = (
        json.dumps(formats.PIPELINE_RUN.with_version(asdict(baton)), indent=2, ensure_ascii=False)
        + "\n"
    )
    path = f"{scope.folder}/{FOLDER}/{number:04}-{new_id()}.json"
    return FileWrite(path, None, text.encode(errors="replace"))
