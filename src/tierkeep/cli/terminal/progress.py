"""One line on standard error that shows long work going on. It needs no library."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TypeVar

from tierkeep.cli.terminal import is_terminal
from tierkeep.memory import store
from tierkeep.policy.model import Policy
from tierkeep.workspace.repo import Repo

T = TypeVar("T")

_REDRAW_SECONDS = 0.2
_BAR = 20
_MANY_AGENTS = 25


class Progress:
    """It shows only on a terminal, and is wiped when the work ends, however that is."""

    def __init__(self, label: str, total: int = 0, *, wanted: bool = True) -> None:
        self.label, self.total, self.done = label, total, 0
        self._shown = wanted and is_terminal(sys.stderr)
        self._began, self._drawn = time.monotonic(), 0
        self._ended = threading.Event()
        self._redrawing = threading.Thread(target=self._redraw, daemon=True)

    def __enter__(self) -> Progress:
        if self._shown:
            self._draw(self._line())
            self._redrawing.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._shown:
            self._ended.set()
            self._redrawing.join()
            self._draw("")

    def expect(self, total: int) -> None:
        self.total = total

    def counting(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            yield item
            self.done += 1

    def _line(self) -> str:
        seconds = f"{time.monotonic() - self._began:.0f}s"
        if not self.total:
            return f"{self.label}  {seconds}"
        bar = "#" * min(_BAR * self.done // self.total, _BAR)
        return f"{self.label}  {self.done:,}/{self.total:,}  [{bar:.<{_BAR}}]  {seconds}"

    def _redraw(self) -> None:
        while not self._ended.wait(_REDRAW_SECONDS):
            self._draw(self._line())

    def _draw(self, line: str) -> None:
        with suppress(OSError):  # the terminal has gone, and the work goes on
            # A line that folded could not be drawn over.
            room = (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1
            sys.stderr.write(f"\r{line.ljust(self._drawn)[:room]}\r")
            sys.stderr.flush()
            self._drawn = len(line)


def over_agents(label: str, repo: Repo, policy: Policy, only: str | None) -> Progress:
    """Progress over the shared files and each agent. It is shown only when there are many."""
    is_shown = not only and is_terminal(sys.stderr)
    total = 1 + len(store.agents_with_memory(repo, policy)) if is_shown else 0
    return Progress(label, total, wanted=total > _MANY_AGENTS)
