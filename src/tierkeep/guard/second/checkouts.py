"""Telling the files that git itself changed, in a checkout, a pull or a merge, from the rest."""

from __future__ import annotations

import os
import time

from tierkeep.guard.second.refs import ask_git
from tierkeep.workspace.digests import text_digest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.guard.second.scan import Difference, Scan
    from tierkeep.workspace.repo import Repo

_INCOMING = ("MERGE_HEAD", "REBASE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")
_MOST_ASKED = 50


def wait_for_git(repo: Repo) -> None:
    """Git writes the files first and HEAD last, and holds this lock meanwhile."""
    for _ in range(20):
        if not os.path.exists(f"{repo.git_dir}/index.lock"):
            return
        time.sleep(0.05)


def _names(repo: Repo, *arguments: str) -> set[str]:
    listing = ask_git(repo, "diff", "--name-only", "--no-renames", "-z", *arguments, "--")
    return set(os.fsdecode(listing or b"").split("\0"))


def had_uncommitted_changes(scan: Scan, difference: Difference, commit: str) -> bool:
    before = scan.baseline.copy_of(difference.before[1]) if difference.before else None
    if before is None:
        return False
    committed = ask_git(scan.repo, "cat-file", "blob", f"{commit}:{difference.name}")
    return committed is None or text_digest(committed) != text_digest(before)


def by_git(scan: Scan, differences: list[Difference], old: str, new: str) -> set[str]:
    """The names among some differences that git accounts for. `old` and `new` are HEAD's commits.

    A file that the two commits have alike is never among them: if git changed it, then git threw
    away what was not committed.
    """
    repo = scan.repo
    merging = any(os.path.exists(f"{repo.git_dir}/{name}") for name in _INCOMING)
    if not old or not new or (old == new and not merging):
        return set()
    brought = _names(repo, old, new) | (_names(repo, "--cached") if merging else set())
    unlike = _names(repo) - _names(repo, "--diff-filter=U") if merging else _names(repo, "HEAD")
    found = {d.name for d in differences if d.name in brought - unlike}
    # With `--autostash` git merges what was not committed into what it brings.
    merged = [d for d in differences if d.name in brought & unlike and d.content is not None]
    return found | {d.name for d in merged[:_MOST_ASKED] if had_uncommitted_changes(scan, d, old)}
