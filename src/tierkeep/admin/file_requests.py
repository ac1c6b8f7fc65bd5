"""Answering a request about a change that a check has undone or held.

Such a request has two versions of each file: before the change, and with it. An answer makes or
takes back just that change, on top of whatever has been saved since.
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
from tierkeep.workspace.journal import FileRemoval, FileWrite
from tierkeep.workspace.repo import Repo

KINDS = ("rollback", "change")


@dataclass
class FileResolution:
    """What an answer makes of one file. `source` is a path to copy, and `merged` replaces that."""

    name: str
    source: str
    merged: bytes | None = None


def plain_file(path: str) -> bytes | None:
    """None for a link, a folder or nothing."""
    return files.read(path) if os.path.isfile(path) and not os.path.islink(path) else None


def _is_plain_or_missing(path: str) -> bool:
    return not os.path.islink(path) and (os.path.isfile(path) or not os.path.exists(path))


def _names(repo: Repo, request: ApprovalRequest) -> list[str]:
    """The files that the request is still about. Others were cleared up, or changed again."""
    signatures: dict[str, list[int]] = request.payload["files"]
    holds = Baseline(repo).holds
    names = [name for name, hold in holds.items() if hold["request"] == request.id]
    if not names:  # It was undone, or the baseline has no hold for it.
        names = list(signatures)
        for name in names if request.kind == "change" else ():
            if name in holds and files.signature(repo.path(name)) != signatures[name]:
                raise Refusal(f"{name} has changed again since request {request.id}.")
    return [name for name in names if not any(name.startswith(f"{other}/") for other in names)]


def _before_later_writes(repo: Repo, request: ApprovalRequest, name: str) -> bytes | None:
    """Version 0.1.0 kept no copy of a change that it left in a file, but the next write did."""
    later = takewhile(lambda write: write.request != request.id, history.writes(repo))
    data = files.read(repo.path(name))
    for write in [write for write in later if name in write.paths]:  # Newest first.
        (one,) = [one for one in write.versions(repo) if one.path == name]
        data = (data or b"").removesuffix(one.after or b"") if one.appended else one.before
    return data


def _outcome(repo: Repo, request: ApprovalRequest, name: str) -> FileResolution:
    """Make a change that was undone, or take back one that is held."""
    before, changed = (
        restore.quarantine_path(repo, request.id, v, name)
        for v in (restore.BEFORE, restore.CHANGED)
    )
    target = repo.path(name)
    old, new = (before, changed) if request.kind == "rollback" else (changed, before)
    if not all(map(_is_plain_or_missing, (old, new, target))):
        return FileResolution(name, new)
    start, end, now = map(files.read, (old, new, target))
    if request.kind == "change" and request.payload["files"][name] and start is None:
        start = _before_later_writes(repo, request, name)
    try:
        merged = three_way_merge.replay(current.load(repo), name, start, end, now)
    except Refusal as refusal:
        raise Refusal(f"{refusal} Edit it by hand. The other version is {new}.") from None
    return FileResolution(name, new, None if merged == end else merged)


def _outcomes(repo: Repo, request: ApprovalRequest) -> list[FileResolution]:
    if not os.path.isdir(folder := restore.quarantine_path(repo, request.id)):
        raise Refusal(f"The versions that request {request.id} kept have gone from {folder}.")
    return [_outcome(repo, request, name) for name in _names(repo, request)]


def _shown(path: str) -> bytes | None:
    if os.path.islink(path):
        return b"(a link to " + os.fsencode(os.readlink(path)) + b")"
    # A NUL marks it as something that a diff cannot show.
    return files.read(path) if _is_plain_or_missing(path) else b"\0"


def accepting_would_make(repo: Repo, request: ApprovalRequest) -> list[history.FileVersions]:
    """For a held change this is what comes into force, and refusing makes the opposite change."""
    found = []
    for name in _names(repo, request):
        now = _shown(repo.path(name))
        try:
            outcome = _outcome(repo, request, name)
        except Refusal:
            if request.kind == "rollback":
                raise
            outcome = FileResolution(
                name, restore.quarantine_path(repo, request.id, restore.BEFORE, name)
            )
        other = _shown(outcome.source) if outcome.merged is None else outcome.merged
        sides = (now, other) if request.kind == "rollback" else (other, now)
        found.append(history.FileVersions(name, *sides))
    return found


def _write(repo: Repo, request: ApprovalRequest) -> list[history.FileVersions]:
    made = []
    for outcome in _outcomes(repo, request):  # All are worked out before any is written.
        target, source = repo.path(outcome.name), outcome.source
        if outcome.merged is not None:
            source = restore.quarantine_path(repo, request.id, restore.MERGED, outcome.name)
            files.write_new(source, outcome.merged, like=target)
        before = plain_file(target)
        restore.swap_in(
            source,
            target,
            restore.quarantine_path(repo, request.id, restore.REPLACED, outcome.name),
        )
        made.append(history.FileVersions(outcome.name, before, plain_file(target)))
    return made


def answer(
    repo: Repo,
    request: ApprovalRequest,
    now: float,
    *,
    accept: bool,
    undoes: history.JournalWrite | None = None,
) -> list[history.FileVersions]:
    """Carry an answer out, and put it in the history. Returns the changes that it has made."""
    change = trusted_writes.TrustedChanges(repo, now)
    with change as writer:
        names = _names(repo, request)
        if request.kind == "change" and accept:  # The files have the change already.
            made = accepting_would_make(repo, request)
        else:
            made = _write(repo, request)
        if request.kind == "change":
            change.answers = dict.fromkeys(names, accept)
        recorded = [
            FileRemoval(one.path, one.before)
            if one.after is None
            else FileWrite(one.path, one.before, one.after)
            for one in made
            if one.before != one.after
        ]
        facts = {"agent": request.agent, "by": "person", "answers": request.id}
        if undoes:
            writer.record(history.UNDO, recorded, now, **facts, undoes=undoes.id)
        else:
            writer.record(history.ACCEPT if accept else history.REFUSE, recorded, now, **facts)
    return made
