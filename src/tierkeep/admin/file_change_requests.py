"""Accepts or refuses a change to protected files that the guard rolled back or is holding.

Such a request has two versions of each file: before the change, and with it. An answer applies or
reverts just that change, on top of whatever has been saved since.
"""

from __future__ import annotations

import os
from dataclasses import dataclass
from itertools import takewhile

from tierkeep.approvals.requests import ApprovalRequest
from tierkeep.guard.rollback import restore, three_way_merge, trusted_writes
from tierkeep.memory import history
from tierkeep.policy import current
from tierkeep.workspace import files
from tierkeep.workspace.baseline import Baseline
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo

KINDS = ("rollback", "change")


@dataclass
class FileResolution:
    """The new contents of one file: `merged` if that is set, or else a copy of `source`."""

    name: str
    source: str
    merged: bytes | None = None


def read_regular_file(path: str) -> bytes | None:
    """Read a regular file. Return None for a link, a folder or a missing file."""
    return files.read(path) if os.path.isfile(path) and not os.path.islink(path) else None


def _is_plain_or_missing(path: str) -> bool:
    return not os.path.islink(path) and (os.path.isfile(path) or not os.path.exists(path))


def _covered_files(repo: Repo, request: ApprovalRequest) -> list[str]:
    """Return the files that the request still covers. Others were restored or changed again."""
    signatures: dict[str, list[int]] = request.payload["files"]
    holds = Baseline(repo).holds
    names = [name for name, hold in holds.items() if hold["request"] == request.id]
    if not names:  # It was undone, or the baseline has no hold for it.
        names = list(signatures)
        for name in names:
            is_held = request.kind == "change" and name in holds
            if is_held and files.signature(repo.path(name)) != signatures[name]:
                raise Refusal(f"{name} has changed again since request {request.id}.")
    return [name for name in names if not any(name.startswith(f"{other}/") for other in names)]


def _before_later_writes(repo: Repo, request: ApprovalRequest, name: str) -> bytes | None:
    """Version 0.1.0 kept no copy of a change that it left in a file, but the next write did."""
    later = takewhile(lambda write: write.request != request.id, history.writes(repo))
    data = files.read(repo.path(name))
    for write in [write for write in later if name in write.paths]:  # Newest first.
        (file,) = [file for file in write.versions(repo) if file.path == name]
        data = (data or b"").removesuffix(file.after or b"") if file.appended else file.before
    return data


def _resolve(repo: Repo, request: ApprovalRequest, name: str) -> FileResolution:
    """Work out how to apply a change that was rolled back, or revert one that is held."""
    before, changed = (
        restore.quarantine_path(repo, request.id, v, name)
        for v in (restore.BEFORE, restore.CHANGED)
    )
    target = repo.path(name)
    old, new = (before, changed) if request.kind == "rollback" else (changed, before)
    if not all(map(_is_plain_or_missing, (old, new, target))):
        return FileResolution(name, new)
    start, end, present = map(files.read, (old, new, target))
    if request.kind == "change" and request.payload["files"][name] and start is None:
        start = _before_later_writes(repo, request, name)
    try:
        merged = three_way_merge.replay(current.load(repo), name, start, end, present)
    except Refusal as refusal:
        raise Refusal(f"{refusal} Edit it by hand. The other version is {new}.") from None
    return FileResolution(name, new, None if merged == end else merged)


def _resolve_all(repo: Repo, request: ApprovalRequest) -> list[FileResolution]:
    if not os.path.isdir(folder := restore.quarantine_path(repo, request.id)):
        raise Refusal(f"The versions that request {request.id} kept have gone from {folder}.")
    return [_resolve(repo, request, name) for name in _covered_files(repo, request)]


def _read_for_diff(path: str) -> bytes | None:
    if os.path.islink(path):
        return b"(a link to " + os.fsencode(os.readlink(path)) + b")"
    # A NUL marks it as something that a diff cannot show.
    return files.read(path) if _is_plain_or_missing(path) else b"\0"


def changes_if_accepted(repo: Repo, request: ApprovalRequest) -> list[history.FileVersions]:
    """Return the changes that accepting puts in effect. Refusing a held one reverses them."""
    changes = []
    for name in _covered_files(repo, request):
        present = _read_for_diff(repo.path(name))
        try:
            resolution = _resolve(repo, request, name)
        except Refusal:
            if request.kind == "rollback":
                raise
            before = restore.quarantine_path(repo, request.id, restore.BEFORE, name)
            resolution = FileResolution(name, before)
        other = (
            _read_for_diff(resolution.source) if resolution.merged is None else resolution.merged
        )
        sides = (present, other) if request.kind == "rollback" else (other, present)
        changes.append(history.FileVersions(name, *sides))
    return changes


def _write(repo: Repo, request: ApprovalRequest) -> list[history.FileVersions]:
    changes = []
    for resolution in _resolve_all(repo, request):  # All are worked out before any is written.
        target, source = repo.path(resolution.name), resolution.source
        if resolution.merged is not None:
            source = restore.quarantine_path(repo, request.id, restore.MERGED, resolution.name)
            files.write_new(source, resolution.merged, like=target)
        before = read_regular_file(target)
        replaced = restore.quarantine_path(repo, request.id, restore.REPLACED, resolution.name)
        restore.swap_in(source, target, replaced)
        changes.append(history.FileVersions(resolution.name, before, read_regular_file(target)))
    return changes


def answer(
    repo: Repo,
    request: ApprovalRequest,
    now: float,
    *,
    accept: bool,
    undoes: history.JournalWrite | None = None,
) -> list[history.FileVersions]:
    """Carry out an answer and record it in the journal. Return the changes that it made."""
    change = trusted_writes.TrustedChanges(repo, now)
    with change as writer:
        names = _covered_files(repo, request)
        if request.kind == "change" and accept:  # The files have the change already.
            changes = changes_if_accepted(repo, request)
        else:
            changes = _write(repo, request)
        if request.kind == "change":
            change.answers = dict.fromkeys(names, accept)
        recorded = [
            history.to_file_write(file.path, file.before, file.after)
            for file in changes
            if file.before != file.after
        ]
        facts = {"agent": request.agent, "by": "person", "answers": request.id}
        if undoes:
            writer.record(history.UNDO, recorded, now, **facts, undoes=undoes.id)
        else:
            writer.record(history.ACCEPT if accept else history.REFUSE, recorded, now, **facts)
    return changes
