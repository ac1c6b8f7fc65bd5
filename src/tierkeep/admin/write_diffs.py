"""A write as people see it, the same on the command line and on a page."""

from __future__ import annotations

import os
from typing import Any

from tierkeep.admin.file_requests import plain_file
from tierkeep.guard.rollback import restore
from tierkeep.memory import history, records
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo

_FACTS = (
    "id",
    "at",
    "kind",
    "agent",
    "by",
    "session",
    "run",
    "undoes",
    "answers",
    "request",
    "changes",
)


def _set_aside(repo: Repo, write: history.JournalWrite) -> list[history.FileVersions]:
    """A rollback goes from the version that was set aside to the one that was put back."""
    names = set()
    for version in (restore.CHANGED, restore.BEFORE):
        top = restore.quarantine_path(repo, write.request, version)
        for folder, _, held in os.walk(top):
            names.update([os.path.relpath(os.path.join(folder, name), top) for name in held])

    def read(version: str, name: str) -> bytes | None:
        return plain_file(restore.quarantine_path(repo, write.request, version, name))

    return [
        history.FileVersions(name, read(restore.CHANGED, name), read(restore.BEFORE, name))
        for name in sorted(name.replace(os.sep, "/") for name in names)
    ]


def describe(repo: Repo, write: history.JournalWrite) -> dict[str, Any]:
    facts = {name: write.line[name] for name in _FACTS if write.line.get(name)}
    facts["undone_by"] = write.undone_by or None
    try:
        found = _set_aside(repo, write) if write.kind == history.ROLLBACK else write.versions(repo)
    except Refusal as refusal:
        return {**facts, "files": [{"path": p, "diff": str(refusal)} for p in write.paths]}
    facts["files"] = [
        {"path": v.path, "diff": v.diff, "records": records.is_record_file(v.after or v.before)}
        for v in found
    ]
    return facts
