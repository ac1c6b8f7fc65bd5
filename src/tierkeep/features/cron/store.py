"""The schedulers' state, which all worktrees of a clone share.

`views` has, for each worktree and job, `[schedule, since, next]`: each branch may have its own
cron.json. `claimed` has each job's spans of time whose firings are taken. `runs` wait or go on.
`sources` has the digest of a faultless cron.json that a view was made from, and `told` the faults
that a person has heard of.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tierkeep.workspace import files, formats, jsontext
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.locks import Lock
from tierkeep.workspace.repo import Repo, common_dir_of

State = dict[str, Any]


def empty() -> State:
    return formats.CRON_STATE.with_version(
        {"views": {}, "sources": {}, "claimed": {}, "told": {}, "runs": []}
    )


def decode(data: bytes | None, where: str) -> State:
    if data is None:
        return empty()
    try:
        state = formats.CRON_STATE.upgrade(jsontext.loads(data.decode()), where)
        if all(type(state[key]) is type(value) for key, value in empty().items()):
            return dict(state)
    except (ValueError, KeyError, AttributeError):
        pass
    raise Refusal(f"{where} is damaged. Delete it, and the schedules start afresh from now.")


class CronStore:
    def __init__(self, repo: Repo) -> None:
        common = common_dir_of(repo.git_dir) if repo.git_dir else None
        self.folder = repo.shared_state_path("cron")
        self.tree = os.path.relpath(os.path.realpath(repo.git_dir or ""), common) if common else "."
        self.file = self.path("state.json")

    def path(self, *parts: str) -> str:
        return os.path.join(self.folder, *parts)

    def read(self) -> State:
        return decode(files.read(self.file), self.file)

    @contextmanager
    def transaction(self) -> Iterator[State]:
        with Lock(self.path("lock")):
            before = files.read(self.file)
            state = decode(before, self.file)
            yield state
            if (after := jsontext.dumps(state).encode()) != before:
                files.write(self.file, after)

    def is_idle(self, source: str, now: float) -> bool:
        """Whether a tick has nothing to do, given the digest of cron.json. It needs no library."""
        state = self.read()
        marks = state["views"].get(self.tree, {}).values()
        return (
            state["sources"].get(self.tree) == source
            and not state["runs"]
            and all(since <= now < due for _, since, due in marks)
        )

    @contextmanager
    def presence(self, owner: str) -> Iterator[None]:
        """A scheduler holds this for as long as it lives."""
        try:
            with Lock(self.path("schedulers", owner)):
                yield
        finally:
            files.remove(self.path("schedulers", owner))

    def is_present(self, owner: str) -> bool:
        try:
            with Lock(self.path("schedulers", owner), wait=0):
                pass
        except Refusal:
            return True
        files.remove(self.path("schedulers", owner))
        return False
