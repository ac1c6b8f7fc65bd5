"""Tells the caller what the safety net has kept, and how to get each thing back."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING, TypedDict

from tierkeep.git import records
from tierkeep.git.records import DiscardedItem, DiscardRecord
from tierkeep.workspace.text.sanitizer import list_names, one_line

if TYPE_CHECKING:
    from tierkeep.git.context import GitContext

# Version 0.1.0 kept what it discarded in the log of this ref, which git expires in time.
_OLD_REF = "refs/tierkeep/discarded"
_MOST_LISTED = 20


class RecoveryItem(TypedDict, total=False):
    id: str
    what: str
    undo: str
    folder: str


def _undo(tree: GitContext, kept: DiscardedItem, origin: GitContext) -> str:
    commit = kept.commit[:12]
    if kept.kind == "stash":
        return tree.format_action("dev_stash", "apply", ref=commit)
    if kept.kind != "commits":
        return origin.restore_step(["."], commit)
    kind, _, name = kept.what.partition(" ")
    if kind != "branch" or tree.find(f"refs/heads/{name}"):
        name = f"kept-{commit}"
    return tree.format_action("dev_branch", "start", name=name, **{"from": commit})


def items(tree: GitContext, record: DiscardRecord, origin: GitContext) -> list[RecoveryItem]:
    """For a step's result. Files go back to `origin`, which may be a worktree that was removed."""
    found = []
    for kept in record.kept[:_MOST_LISTED]:
        item = RecoveryItem(
            id=kept.commit[:12], what=one_line(kept.what, 1000), undo=_undo(tree, kept, origin)
        )
        if kept.kind in ("files", "staged") and any(records.files_under(record.path(kept.kind))):
            item["folder"] = record.path(kept.kind)
        found.append(item)
    return found


def notes(tree: GitContext, record: DiscardRecord) -> list[str]:
    """The losses that the caller did not ask for, or that only a person can make good."""
    found = [
        f"Commits on no branch were left. Start a branch from {kept.commit[:12]} for them."
        for kept in record.kept[:_MOST_LISTED]
        if kept.what == "detached HEAD"
    ]
    copies = record.copies()
    if unasked := sorted(set(copies).difference(record.named, record.changed)):
        found.append(
            f"This step overwrote or deleted {list_names(unasked)}, of which git had no copy. The "
            f"earlier content is in {record.path('files')} for {records.DAYS} days, and `undo` "
            "brings back only that. Tell the person."
        )
    for part in ("files", "staged"):
        # The guard's rules are slow over a whole build folder, and only a few are named anyway.
        shallowest = sorted(records.files_under(record.path(part)), key=lambda n: n.count("/"))
        protected = [n for n in shallowest[:1000] if tree.is_protected(n) and not tree.is_memory(n)]
        if protected:
            found.append(
                f"Only a person can bring back {list_names(protected)}, by copying from "
                f"{record.path(part)}."
            )
    if any(records.files_under(record.path("state"))):
        found.append(f"What Tierkeep had set aside in that worktree is in {record.path('state')}.")
    if record.given_up:
        found.append(f"As the person agreed, there is no copy of {list_names(record.given_up)}.")
    return found


def latest(tree: GitContext, count: int) -> list[RecoveryItem]:
    """For dev_status, newest first."""
    every = (kept for record in records.newest_first(tree.repo) for kept in record.kept)
    found = [(kept.commit, kept.what) for kept in islice(every, count)]
    found += tree.reflog(_OLD_REF, f"-{count}")
    return [RecoveryItem(id=commit[:12], what=one_line(what)) for commit, what in found[:count]]
