"""Where a work tree stands, in an answer of bounded size."""

from __future__ import annotations

from tierkeep.git import losses, stash, worktrees
from tierkeep.git.context import GitContext, Result, listed
from tierkeep.workspace.text.sanitizer import one_line

_FILES, _OTHERS = 40, 10


def _upstream(tree: GitContext) -> Result:
    upstream = tree.ask("rev-parse", "--abbrev-ref", "@{upstream}")
    if not upstream:
        return {"upstream": None}
    ahead, behind = tree.line("rev-list", "--left-right", "--count", "HEAD...@{upstream}").split()
    return {"upstream": one_line(upstream), "ahead": int(ahead), "behind": int(behind)}


def status(tree: GitContext) -> Result:
    """Lists that are empty are left out."""
    changes, branch, operation = tree.changes(), tree.branch(), tree.under_way()
    stashes, others = stash.entries(tree), worktrees.every(tree)
    others.pop(tree.repo.root, None)
    details = {
        "protected_branch": branch and tree.protects_branch(branch),
        "under_way": operation,
        "next": operation and tree.ways_on(),
        **listed("conflicts", (c.name for c in changes if c.conflicted), _FILES),
        **listed("staged", (c.name for c in changes if c.staged), _FILES),
        **listed("changed", (c.name for c in changes if c.unstaged), _FILES),
        **listed("untracked", (c.name for c in changes if c.untracked), _FILES),
        "stashes": [{"id": one[:12], "what": one_line(what)} for one, what in stashes[:_OTHERS]],
        "more_stashes": max(len(stashes) - _OTHERS, 0),
        "worktrees": [
            {"path": one_line(root, 1000), "branch": name and one_line(name)}
            for root, name in list(others.items())[:_OTHERS]
        ],
        "more_worktrees": max(len(others) - _OTHERS, 0),
        "discarded": losses.latest(tree, 5),
    }
    present = {key: value for key, value in details.items() if value}
    return {**tree.position(), **_upstream(tree), "clean": not changes, **present}
