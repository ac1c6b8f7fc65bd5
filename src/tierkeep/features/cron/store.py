"""The schedulers' stored state and each job's history, which all worktrees of a clone share."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypedDict, cast

from tierkeep.workspace import files, formats, jsontext
from tierkeep.workspace.digests import id_of
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.locks import Lock
from tierkeep.workspace.repo import Repo, common_dir_of


class QueuedRun(TypedDict, total=False):
    """A run that is waiting or running. Only the last three keys are optional."""

    run: str
    job: str
    due: int
    tree: str
    attempt: int
    after: float  # It does not start before this time.
    asker: str  # The `cron run` process that waits for it.
    owner: str  # The scheduler that is running it.
    started: float


class CronState(TypedDict):
    """The content of state.json. Much is kept by worktree, since each has its own cron.json."""

    # By worktree and job: the schedule, the time up to which it is handled, and its next firing.
    views: dict[str, dict[str, tuple[str, int, int]]]
    sources: dict[str, str]  # By worktree: the digest of the error-free cron.json behind its view.
    claimed: dict[str, list[list[float]]]  # By job: the time spans whose firings are claimed.
    told: dict[str, list[str]]  # By worktree: the errors that a person has been notified of.
    runs: list[QueuedRun]


class HistoryEntry(TypedDict):
    run: str
    job: str
    due: int
    attempt: int
    started: float | None
    status: str
    cause: str
    ended: float
    retried: bool


def empty() -> CronState:
    content: formats.Fields = {"views": {}, "sources": {}, "claimed": {}, "told": {}, "runs": []}
    return cast(CronState, formats.CRON_STATE.with_version(content))


def decode(data: bytes | None, location: str) -> CronState:
    if data is None:
        return empty()
    try:
        state = formats.CRON_STATE.upgrade(jsontext.loads(data.decode()), location)
        if all(type(state[key]) is type(value) for key, value in empty().items()):
            return cast(CronState, state)
    except (ValueError, KeyError, AttributeError):
        pass
    raise Refusal(f"{location} is damaged. Delete it, and the schedules start afresh from now.")


class CronStore:
    def __init__(self, repo: Repo) -> None:
        common = common_dir_of(repo.git_dir) if repo.git_dir else None
        self.folder = repo.shared_state_path("cron")
        self.tree = os.path.relpath(os.path.realpath(repo.git_dir or ""), common) if common else "."
        self.file = self.path("state.json")

    def path(self, *parts: str) -> str:
        return os.path.join(self.folder, *parts)

    def read(self) -> CronState:
        return decode(files.read(self.file), self.file)

    @contextmanager
    def transaction(self) -> Iterator[CronState]:
        with Lock(self.path("lock")):
            before = files.read(self.file)
            state = decode(before, self.file)
            yield state
            if (after := jsontext.dumps(state).encode()) != before:
                files.write(self.file, after)

    def is_idle(self, file_digest: str, now: float) -> bool:
        """Whether a tick has nothing to do, given the digest of cron.json. It needs no library."""
        state = self.read()
        cursors = state["views"].get(self.tree, {}).values()
        return (
            state["sources"].get(self.tree) == file_digest
            and not state["runs"]
            and all(since <= now < due for _, since, due in cursors)
        )

    @contextmanager
    def liveness_lock(self, owner: str) -> Iterator[None]:
        """A scheduler holds this lock while it runs, so that others can tell if it has died."""
        try:
            with Lock(self.path("schedulers", owner)):
                yield
        finally:
            files.remove(self.path("schedulers", owner))

    def is_alive(self, owner: str) -> bool:
        try:
            with Lock(self.path("schedulers", owner), wait=0):
                pass
        except Refusal:
            return True
        files.remove(self.path("schedulers", owner))
        return False

    def _job_path(self, job: str, name: str) -> str:
        slug = "".join(char if char.isascii() and char.isalnum() else "-" for char in job[:40])
        return self.path("jobs", f"{slug}-{id_of(job)}", name)

    def log_path(self, run: QueuedRun | HistoryEntry) -> str:
        return self._job_path(run["job"], f"{run['due']}-{run['run']}-{run['attempt']}.log")

    def history(self, job: str) -> list[HistoryEntry]:
        """The job's last outcomes, oldest first."""
        stored = formats.JOB_HISTORY.read(self._job_path(job, "history.json"))
        return cast(list[HistoryEntry], list(stored.get("runs", ())))

    def add_to_history(self, entry: HistoryEntry, keep: int) -> None:
        """Call this in a transaction. A history in a newer format is left as it is."""
        path = self._job_path(entry["job"], "history.json")
        stored = formats.JOB_HISTORY.upgrade_or_none(jsontext.read_object(path))
        if stored is None:
            return
        entries = [*stored.get("runs", ()), dict(entry)]
        formats.JOB_HISTORY.write(path, {"runs": entries[-keep:]}, durable=False)
        for old in entries[:-keep]:
            files.remove(self.log_path(cast(HistoryEntry, old)))
