"""Putting files back, with the version that goes kept where one command can return it."""

from __future__ import annotations

import os
import shutil

from tierkeep.workspace import files, processes
from tierkeep.workspace.baseline import LINK
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.guard.second.scan import Difference, Scan
    from tierkeep.workspace.repo import Repo

# Beside each request: the baseline's version, the one that differed, and what an answer replaced.
BEFORE, CHANGED, REPLACED = "before", "changed", "replaced"


def place(repo: Repo, request: str, version: str = "", name: str = "") -> str:
    return repo.local("aside", request, *filter(None, [version, *name.split("/")]))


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


def keep_before(scan: Scan, difference: Difference, request: str) -> None:
    os.makedirs(place(scan.repo, request), mode=0o700, exist_ok=True)
    path = place(scan.repo, request, BEFORE, difference.name)
    if difference.before is None or os.path.lexists(path):
        return
    _, content, mode = difference.before
    if content.startswith(LINK):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        os.symlink(content[len(LINK) :], path)
    elif (data := scan.baseline.copy_of(content)) is not None:
        files.put(path, data, durable=False)
        os.chmod(path, mode | 0o600)
    else:
        raise Refusal(f"the copy of {difference.name} has gone")


def _swap_in(source: str, target: str, displaced: str) -> None:
    """Give `target` a copy of `source`, or remove it if there is no source."""
    staged = files.temporary_beside(target)
    if os.path.lexists(source):
        _copy(source, staged)  # first, so that a full disk changes nothing
    if os.path.lexists(target):
        _move(target, displaced)
    if os.path.lexists(staged):
        files.rename(staged, target)


def restore(scan: Scan, difference: Difference, request: str) -> None:
    keep_before(scan, difference, request)
    before, changed = (place(scan.repo, request, v, difference.name) for v in (BEFORE, CHANGED))
    target = scan.path(difference.name)
    folder = os.path.dirname(target)
    if os.path.isdir(folder) and not os.access(folder, os.W_OK | os.X_OK):
        os.chmod(folder, os.stat(folder).st_mode | 0o700)
    _swap_in(before, target, changed)


def _is_plain(path: str) -> bool:
    return os.path.isfile(path) and not os.path.islink(path)


def accept(repo: Repo, request: str, names: list[str]) -> None:
    """Return what was set aside. Text that was saved since stays, merged with it."""
    if not os.path.isdir(place(repo, request)):
        raise Refusal(f"What request {request} set aside has gone from {place(repo, request)}.")
    for name in sorted(names, reverse=True):  # a folder's files before the folder
        before, changed, replaced = (
            place(repo, request, v, name) for v in (BEFORE, CHANGED, REPLACED)
        )
        target = repo.path(name)
        are_files = all(map(_is_plain, (before, changed, target)))
        if are_files and files.read(before) != files.read(target):
            argv = ["git", "merge-file", "--union", "--stdout", target, before, changed]
            merged = processes.run(argv, timeout=60)
            if merged.returncode == 0:
                changed = place(repo, request, "merged", name)
                files.put(changed, merged.stdout, like=target)
        _swap_in(changed, target, replaced)


def put_back(repo: Repo, request: str, names: list[str]) -> None:
    """Undo a change that was only reported."""
    for name in sorted(names):
        before, replaced = (place(repo, request, version, name) for version in (BEFORE, REPLACED))
        _swap_in(before, repo.path(name), replaced)


def expire(repo: Repo, before: float) -> None:
    for request in files.names(repo.local("aside")):
        if os.lstat(place(repo, request)).st_mtime < before:
            shutil.rmtree(place(repo, request), ignore_errors=True)
