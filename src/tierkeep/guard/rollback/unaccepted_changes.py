"""Changes that git holds but no person has accepted, so that they are held when git brings them.

Without this, a script could commit a weaker policy on a branch, and have it adopted at the next
switch or merge.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from tierkeep.guard.rollback.git_changes import GitChanges
from tierkeep.workspace import line_changes
from tierkeep.workspace.baseline import Baseline
from tierkeep.workspace.line_changes import line_hashes

if TYPE_CHECKING:
    from tierkeep.workspace.line_changes import LineChange

_MAX_PER_FILE = 50


def remember(baseline: Baseline, name: str, change: LineChange) -> None:
    known = baseline.unaccepted.get(name, [])
    if change not in known:
        baseline.unaccepted[name] = [*known, change][-_MAX_PER_FILE:]
        baseline.changed = True


def set_changes(baseline: Baseline, name: str, changes: list[LineChange]) -> None:
    baseline.changed |= changes != baseline.unaccepted.pop(name, [])
    if changes:
        baseline.unaccepted[name] = changes


def accept(baseline: Baseline, name: str, data: bytes | None) -> None:
    known = baseline.unaccepted.get(name, [])
    accepted = line_changes.found_in(known, data)
    set_changes(baseline, name, [change for change in known if change not in accepted])


def remember_commits(baseline: Baseline, git: GitChanges, name: str, suspects: list[str]) -> None:
    """Note how each version that was committed differs from the accepted copy.

    Only lines that local commits wrote or removed count. So a rebase that replays accepted lines
    on top of a teammate's leaves nothing to accept.
    """
    accepted = baseline.copy_of(baseline.accepted_entry(name))
    accepted_lines, earlier = line_hashes(accepted), baseline.unaccepted.get(name, [])
    written = {line for change in earlier for line in change["added"]}
    removed = {line for change in earlier for line in change["removed"]}
    commits = [git.read(objects) for objects in git.committed[name]]
    for *parents, data in commits:
        written |= line_hashes(data).difference(*map(line_hashes, parents))
        removed |= set.intersection(*map(line_hashes, parents)) - line_hashes(data)
    for *parents, data in commits:
        change = line_changes.between(accepted, data)
        if line_hashes(data) not in (accepted_lines, *map(line_hashes, parents)):
            change["added"] = [line for line in change["added"] if line in written]
            change["removed"] = [line for line in change["removed"] if line in removed]
        if (change["added"] or change["removed"]) and not line_changes.found_in([change], accepted):
            remember(baseline, name, {**change, "suspects": suspects})
