"""The result of dev_status: a work tree's state, with every list capped in length."""

from __future__ import annotations

from tierkeep.git import discard_reports, stash, worktrees
from tierkeep.git.context import GitContext, GitResult, capped_list
from tierkeep.memory.notes import outbox
from tierkeep.workspace.text.sanitizer import one_line

_MAX_FILES, _MAX_OTHERS = 40, 10


def _upstream(context: GitContext) -> GitResult:
    upstream = context.query("rev-parse", "--abbrev-ref", "@{upstream}")
    if not upstream:
        return {"upstream": None}
    counts = context.output("rev-list", "--left-right", "--count", "HEAD...@{upstream}")
    ahead, behind = map(int, counts.split())
    return {"upstream": one_line(upstream), "ahead": ahead, "behind": behind}


def _waiting_notes(context: GitContext) -> GitResult:
    waiting = outbox.waiting(context.memory())
    ready = (one.item.note.path for one in waiting if not one.held_back)
    held = (f"{one.item.note.path}: {one.held_back}" for one in waiting if one.held_back)
    return {
        **capped_list("notes_for_next_commit", ready, _MAX_FILES),
        **capped_list("notes_for_another_branch", held, _MAX_OTHERS),
    }


def status(context: GitContext) -> GitResult:
    """Fields that would be empty are left out."""
    changes, branch, operation = context.status(), context.branch(), context.in_progress()
    stashes, others = stash.entries(context), worktrees.list_all(context)
    others.pop(context.repo.root, None)
    details = {
        "protected_branch": branch and context.policy.protects_branch(branch),
        "under_way": operation,
        "next": operation and context.continue_or_abort(),
        **capped_list("conflicts", (c.name for c in changes if c.conflicted), _MAX_FILES),
        **capped_list("staged", (c.name for c in changes if c.staged), _MAX_FILES),
        **capped_list("changed", (c.name for c in changes if c.unstaged), _MAX_FILES),
        **capped_list("untracked", (c.name for c in changes if c.untracked), _MAX_FILES),
        "stashes": [{"id": c[:12], "what": one_line(what)} for c, what in stashes[:_MAX_OTHERS]],
        "more_stashes": max(len(stashes) - _MAX_OTHERS, 0),
        "worktrees": [
            {"path": one_line(root, 1000), "branch": name and one_line(name)}
            for root, name in list(others.items())[:_MAX_OTHERS]
        ],
        "more_worktrees": max(len(others) - _MAX_OTHERS, 0),
        **_waiting_notes(context),
        "discarded": discard_reports.latest_items(context, 5),
    }
    present = {key: value for key, value in details.items() if value}
    return {**context.position(), **_upstream(context), "clean": not changes, **present}
