"""Long work, done in small steps between requests, since the two would share one interpreter."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tierkeep.dashboard.error_boundary import attempt


class Backlog:
    """A job is a generator that yields after each step. Jobs are done one at a time, in order."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._jobs: dict[str, Iterator[None]] = {}
        self._requests = 0

    def start(self) -> None:
        threading.Thread(target=self._work, daemon=True).start()

    def add(self, name: str, job: Iterator[None], *, first: bool = False) -> None:
        """Queue a job, unless one with the same name is already queued."""
        with self._changed:
            job = self._jobs.setdefault(name, job)
            if first:
                self._jobs = {name: job, **self._jobs}
            self._changed.notify()

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._count(1)
        try:
            yield
        finally:
            self._count(-1)

    def _count(self, more: int) -> None:
        with self._changed:
            self._requests += more
            self._changed.notify()

    def step(self) -> bool:
        """Whether work is left. A job that fails is dropped: the page that needs it says why."""
        with self._changed:
            self._changed.wait_for(lambda: self._jobs and not self._requests)
            name, job = next(iter(self._jobs.items()))
        is_over = attempt(lambda: next(job)) is not None
        with self._changed:
            if is_over:
                del self._jobs[name]
            return bool(self._jobs)

    def _work(self) -> None:
        while True:
            self.step()
