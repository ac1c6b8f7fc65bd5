"""Each job's last outcomes, and their output. It is written under the store's lock."""

from __future__ import annotations

from typing import Any

from tierkeep.features.cron.store import CronStore
from tierkeep.workspace import files, formats, jsontext
from tierkeep.workspace.digests import id_of

Entry = dict[str, Any]


def _path(store: CronStore, job: str, name: str) -> str:
    legible = "".join(char if char.isascii() and char.isalnum() else "-" for char in job[:40])
    return store.path("jobs", f"{legible}-{id_of(job)}", name)


def log_of(store: CronStore, run: Entry) -> str:
    return _path(store, run["job"], f"{run['due']}-{run['run']}-{run['attempt']}.log")


def read(store: CronStore, job: str) -> list[Entry]:
    """Oldest first."""
    return list(formats.JOB_HISTORY.read(_path(store, job, "history.json")).get("runs", ()))


def add(store: CronStore, entry: Entry, keep: int) -> None:
    """A history in a newer format is left as it is, and the job goes on running."""
    path = _path(store, entry["job"], "history.json")
    stored = formats.JOB_HISTORY.upgrade_or_none(jsontext.read_object(path))
    if stored is None:
        return
    entries = [*stored.get("runs", ()), entry]
    formats.JOB_HISTORY.write(path, {"runs": entries[-keep:]}, durable=False)
    for old in entries[:-keep]:
        files.remove(log_of(store, old))
