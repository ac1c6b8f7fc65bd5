"""Records which worktree runs each step, since several may hold copies of one run state."""

from __future__ import annotations

import os

from tierkeep.features.pipelines.step_claims import digest_of
from tierkeep.workspace import clock, files, formats
from tierkeep.workspace.locks import Lock
from tierkeep.workspace.repo import Repo, common_dir_of

_RETENTION_SECONDS = 90 * clock.DAY
# No linked worktree can have this name, since git's names for them have no slash.
_MAIN = "/"


def _path(repo: Repo, turn: str) -> str:
    return repo.shared_state_path("pipelines", "turns", digest_of(turn)[:24])


def _this_worktree(repo: Repo) -> str:
    is_linked = repo.git_dir and os.path.realpath(repo.git_dir) != common_dir_of(repo.git_dir)
    return os.path.basename(repo.git_dir or "") if is_linked else _MAIN


def other_owner(repo: Repo, turn: str) -> str:
    """The other worktree that has claimed this turn, or ''."""
    tree = str(formats.PIPELINE_TURN.read(_path(repo, turn)).get("tree", ""))
    return "" if tree == _this_worktree(repo) else tree


def claim(repo: Repo, turn: str, now: float) -> str:
    """Claim a turn for this worktree. Returns '', or the worktree that claimed it first."""
    path = _path(repo, turn)
    folder = os.path.dirname(path)
    with Lock(f"{folder}.lock"):
        if not (other := other_owner(repo, turn)):
            files.expire(folder, now - _RETENTION_SECONDS)
            formats.PIPELINE_TURN.write(path, {"tree": _this_worktree(repo)})
    return other


def is_gone(repo: Repo, tree: str) -> bool:
    common = common_dir_of(repo.git_dir or repo.state)
    return tree != _MAIN and not os.path.isdir(os.path.join(common, "worktrees", tree))


def describe(tree: str) -> str:
    return "the main work tree" if tree == _MAIN else f"the worktree {tree}"
