"""Each job's last outcomes, and their output. It is written under the store's lock."""

from __future__ import annotations

from typing import Any

from tierkeep.fleet.cron.store import VERSION, Store
from tierkeep.workspace import files, jsontext
from tierkeep.workspace.digests import id_of
from tierkeep.workspace.errors import newer_format

Entry = dict[str, Any]


def _path(store: Store, job: str, name: str) -> str:
    legible = "".join(char if char.isascii() and char.isalnum() else "-" for char in job[:40])
    return store.path("jobs", f"{legible}-{id_of(job)}", name)


def log_of(store: Store, run: Entry) -> str:
    return _path(store, run["job"], f"{run['due']}-{run['run']}-{run['attempt']}.log")


def read(store: Store, job: str) -> list[Entry]:
    """Oldest first."""
    path = _path(store, job, "history.json")
    stored = jsontext.read_object(path)
    if stored.get("v", VERSION) != VERSION:
        raise newer_format(path, stored["v"])
    return list(stored.get("runs", ()))


def add(store: Store, entry: Entry, keep: int) -> None:
    """A history in a newer format is left as it is, and the job goes on running."""
    path = _path(store, entry["job"], "history.json")
    stored = jsontext.read_object(path)
    if stored.get("v", VERSION) != VERSION:
        return
    entries = [*stored.get("runs", ()), entry]
    data = jsontext.dumps({"v": VERSION, "runs": entries[-keep:]}).encode()
    files.write(path, data, durable=False)
    for old in entries[:-keep]:
        files.remove(log_of(store, old))
