"""Restoring files, and keeping both versions of a change beside the request that is about it."""

from __future__ import annotations

import os
import shutil

from tierkeep.workspace import files
from tierkeep.workspace.baseline import LINK
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.guard.rollback.scan import Difference, Scan
    from tierkeep.workspace.baseline import Entry
    from tierkeep.workspace.repo import Repo

# Beside each request: a file before the change and with it, and what an answer wrote and replaced.
BEFORE, CHANGED, MERGED, REPLACED = "before", "changed", "merged", "replaced"


def quarantine_path(repo: Repo, request: str, version: str = "", name: str = "") -> str:
    return repo.state_path("aside", request, *filter(None, [version, *name.split("/")]))


def _move(source: str, target: str) -> None:
    """A rename takes a link, a pipe or a whole folder as it is, and follows nothing."""
    os.makedirs(os.path.dirname(target), exist_ok=True)
    while os.path.lexists(target):
        target += "~"
    shutil.move(source, target)


def _copy(source: str, target: str) -> None:
    os.makedirs(os.path.dirname(target), exist_ok=True)
    if os.path.isdir(source) and not os.path.islink(source):
        shutil.copytree(source, target, symlinks=True)
    else:
        shutil.copy(source, target, follow_symlinks=False)


def _write_baseline_copy(scan: Scan, entry: Entry | None, path: str) -> None:
    """Write the baseline's copy of a file to a path."""
    if entry is None or os.path.lexists(path):
        return
    _, content, mode = entry
    if content.startswith(LINK):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        os.symlink(content[len(LINK) :], path)
    elif (data := scan.baseline.copy_of(entry)) is not None:
        files.write_new(path, data, durable=False)
        os.chmod(path, mode | 0o600)
    else:
        raise Refusal("its earlier version has gone")


def _save_previous_version(scan: Scan, difference: Difference, request: str) -> None:
    os.makedirs(quarantine_path(scan.repo, request), mode=0o700, exist_ok=True)
    _write_baseline_copy(
        scan, difference.before, quarantine_path(scan.repo, request, BEFORE, difference.name)
    )


def save_both_versions(scan: Scan, change: Difference, request: str) -> None:
    """For a change that stays in the file, and that the baseline has taken in."""
    baseline, name = scan.baseline, change.name
    _save_previous_version(scan, change, request)
    if any(name.startswith(f"{held}/") for held in baseline.holds):
        return  # It lies behind a link that is held, and a write here would follow that link.
    _write_baseline_copy(
        scan, baseline.files.get(name), quarantine_path(scan.repo, request, CHANGED, name)
    )
    # Where a link has taken a folder's place, refusing it brings the folder back.
    for inner in (*baseline.files, *baseline.holds) if change.before is None else ():
        if inner.startswith(f"{name}/") and (entry := baseline.accepted_entry(inner)) and entry[2]:
            _write_baseline_copy(scan, entry, quarantine_path(scan.repo, request, BEFORE, inner))


def swap_in(source: str, target: str, displaced: str) -> None:
    """Give `target` a copy of `source`, or remove it if there is no source."""
    staged = files.temporary_beside(target)
    if os.path.lexists(source):
        _copy(source, staged)  # first, so that a full disk changes nothing
    if os.path.lexists(target):
        _move(target, displaced)
    if os.path.lexists(staged):
        files.rename(staged, target)


def restore(scan: Scan, difference: Difference, request: str) -> None:
    _save_previous_version(scan, difference, request)
    before, changed = (
        quarantine_path(scan.repo, request, v, difference.name) for v in (BEFORE, CHANGED)
    )
    target = scan.path(difference.name)
    folder = os.path.dirname(target)
    if os.path.isdir(folder) and not os.access(folder, os.W_OK | os.X_OK):
        os.chmod(folder, os.stat(folder).st_mode | 0o700)
    swap_in(before, target, changed)


def expire(repo: Repo, before: float) -> None:
    for request in files.list_dir(repo.state_path("aside")):
        if os.lstat(quarantine_path(repo, request)).st_mtime < before:
            shutil.rmtree(quarantine_path(repo, request), ignore_errors=True)
