"""Describes a journalled write with its diffs, for the command line and the dashboard."""

from __future__ import annotations

import os
from typing import Any

from tierkeep.admin.file_change_requests import read_regular_file
from tierkeep.guard.rollback import restore
from tierkeep.memory import history, records
from tierkeep.memory.notes import queue
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo

_FACTS = (
    "id", "at", "kind", "agent", "by", "session", "run", "undoes", "answers", "request", "changes",
)  # fmt: skip


def _rollback_versions(repo: Repo, write: history.JournalWrite) -> list[history.FileVersions]:
    """A rollback's diff goes from the quarantined version to the restored one."""
    names = set()
    for version in (restore.CHANGED, restore.BEFORE):
        top = restore.quarantine_path(repo, write.request, version)
        for folder, _, file_names in os.walk(top):
            names.update([os.path.relpath(os.path.join(folder, name), top) for name in file_names])

    def read(version: str, name: str) -> bytes | None:
        return read_regular_file(restore.quarantine_path(repo, write.request, version, name))

    return [
        history.FileVersions(name, read(restore.CHANGED, name), read(restore.BEFORE, name))
        for name in sorted(name.replace(os.sep, "/") for name in names)
    ]


def _is_bookkeeping(file: history.FileVersions) -> bool:
    """Records and queued notes repeat what the diff of a tier beside them shows."""
    return records.is_record_file(file.after or file.before) or file.local.startswith(queue.FOLDER)


def describe(repo: Repo, write: history.JournalWrite) -> dict[str, Any]:
    facts = {name: write.line[name] for name in _FACTS if write.line.get(name)}
    facts["undone_by"] = write.undone_by or None
    try:
        versions = (
            _rollback_versions(repo, write)
            if write.kind == history.ROLLBACK
            else write.versions(repo)
        )
    except Refusal as refusal:
        return {**facts, "files": [{"path": p, "diff": str(refusal)} for p in write.paths]}
    facts["files"] = [
        {"path": v.path, "diff": v.diff, "records": _is_bookkeeping(v)} for v in versions
    ]
    return facts
