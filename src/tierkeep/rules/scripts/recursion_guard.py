"""Keeping what a step starts from setting workflows off again.

A step's environment holds a random word, and local state holds its digest for as long as the step
runs. So the variable is of no use to anybody else, and the guard never reads it.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tierkeep.workspace import files
from tierkeep.workspace.digests import digest
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo

VARIABLE = "TIERKEEP_IN_WORKFLOW"
# This ends a chain of steps that each clear their environment.
MOST_AT_ONCE = 32


def _mark(repo: Repo, word: str) -> str:
    return os.path.join(repo.shared_state_path("steps"), digest(os.fsencode(word)))


def is_within_step(repo: Repo) -> bool:
    word = os.environ.get(VARIABLE)
    signature = files.signature(_mark(repo, word)) if word else []
    return bool(signature) and signature[1] / 1e9 > time.time()


@contextmanager
def within_step(repo: Repo, seconds: float) -> Iterator[dict[str, str]]:
    """Gives what the step's environment needs. A mark's time is that at which it expires."""
    files.expire(repo.shared_state_path("steps"), time.time() - 60)
    if len(files.list_dir(repo.shared_state_path("steps"))) >= MOST_AT_ONCE:
        raise Refusal(f"{MOST_AT_ONCE} steps are running already")
    word, until = os.urandom(16).hex(), time.time() + seconds + 5
    files.write_new(_mark(repo, word), b"", durable=False)
    try:
        os.utime(_mark(repo, word), (until, until))
        yield {VARIABLE: word}
    finally:
        files.remove(_mark(repo, word))
