"""For the tools that change protected files by right, through git."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from tierkeep.workspace.journal import Writer
from tierkeep.workspace.repo import Repo


@contextmanager
def changing_the_tree(repo: Repo, now: float) -> Iterator[Writer]:
    """Hold the write lock. What becomes of the protected files meanwhile is the new baseline."""
    with Writer(repo) as writer:
        yield writer
