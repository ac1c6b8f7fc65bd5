"""Telling the files that git itself changed, in a checkout, a pull or a merge, from the rest."""

from __future__ import annotations

import os
import time

from tierkeep.guard.second.refs import ask_git

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tierkeep.guard.second.scan import Difference, Scan
    from tierkeep.workspace.repo import Repo

_MARKERS = (b"<<<<<<< ", b"||||||| ", b"=======", b">>>>>>> ")
_MOST_MERGED = 50


def wait_for_git(repo: Repo) -> None:
    """Git writes the files first and HEAD last, and holds this lock meanwhile."""
    for _ in range(20):
        if not os.path.exists(f"{repo.git_dir}/index.lock"):
            return
        time.sleep(0.05)


def _names(repo: Repo, *arguments: str) -> set[str]:
    listing = ask_git(repo, "diff", "--name-only", "--no-renames", "-z", *arguments, "--")
    return set(os.fsdecode(listing or b"").split("\0"))


def _is_a_merge(scan: Scan, difference: Difference, commits: list[str]) -> bool:
    """Whether it has no line that no side has, and each line that all of them have."""
    if not difference.restorable:
        return True  # with no copy there is no telling, and nothing would be undone
    sides = [ask_git(scan.repo, "cat-file", "blob", f"{c}:{difference.name}") for c in commits]
    if difference.data is None:
        return difference.content is None and None in sides
    sides.append(scan.data_before(difference))
    each = [set(side.splitlines()) for side in sides if side is not None]
    lines = {line for line in difference.data.splitlines() if not line.startswith(_MARKERS)}
    common = {line for line in set.intersection(*each or [set()]) if not line.startswith(_MARKERS)}
    return common <= lines <= set().union(*each)


def by_git(
    scan: Scan, differences: list[Difference], before: dict[str, Any], after: dict[str, Any]
) -> set[str]:
    """The names among some differences that git accounts for, given its state before and after.

    A file that all the commits involved have alike is never among them: if git changed it, then
    git threw away what was not committed.
    """
    repo, old, new = scan.repo, before.get("head"), after.get("head")
    if not old or not new:
        return set()
    commits = [old, new]
    if before["incoming"] != after["incoming"]:  # a merge or the like has begun or ended
        commits += filter(None, [before["incoming"], after["incoming"]])
    brought = {name for commit in set(commits) - {new} for name in _names(repo, commit, new)}
    candidates = [difference for difference in differences if difference.name in brought]
    unlike = _names(repo, "HEAD") if candidates else set()
    # A stopped merge, or `--autostash`, leaves a file that is in no commit.
    merged = [difference for difference in candidates if difference.name in unlike][:_MOST_MERGED]
    clean = {difference.name for difference in candidates} - unlike
    return clean | {d.name for d in merged if _is_a_merge(scan, d, commits)}
