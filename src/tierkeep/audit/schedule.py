"""Which agents run on a schedule."""

from __future__ import annotations

import os

from tierkeep.workspace import decoding, files, jsontext
from tierkeep.workspace.repo import Repo

FILE = "cron.json"
MAX_BYTES = 2_000_000


def scheduled(repo: Repo) -> set[str]:
    """Those that an enabled job names. Raises ValueError, with the cause, for a bad file."""
    path = repo.path(FILE)
    if not os.path.isfile(path):
        return set()
    if os.path.getsize(path) > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES:,} bytes")
    try:
        value = jsontext.loads(decoding.decode(files.read(path) or b"")[0])
    except OSError as error:
        raise ValueError(error.strerror) from error
    # Another program's cron.json has no list of jobs, and schedules none of our agents.
    jobs = value.get("jobs") if isinstance(value, dict) else None
    return {
        job["agent"]
        for job in (jobs if isinstance(jobs, list) else ())
        if isinstance(job, dict) and job.get("enabled", True) and isinstance(job.get("agent"), str)
    }
