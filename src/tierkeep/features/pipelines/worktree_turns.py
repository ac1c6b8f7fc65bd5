"""Which work tree took a turn. Worktrees hold copies of one baton, and only one may act on it."""

from __future__ import annotations

import os

from tierkeep.features.pipelines.step_claims import seal_of
from tierkeep.workspace import clock, files, formats
from tierkeep.workspace.locks import Lock
from tierkeep.workspace.repo import Repo, common_dir_of

_KEPT = 90 * clock.DAY
# Git's name for a linked worktree holds no slash.
_MAIN = "/"


def _path(repo: Repo, turn: str) -> str:
    return repo.shared_state_path("pipelines", "turns", seal_of(turn)[:24])


def _this(repo: Repo) -> str:
    is_linked = repo.git_dir and os.path.realpath(repo.git_dir) != common_dir_of(repo.git_dir)
    return os.path.basename(repo.git_dir or "") if is_linked else _MAIN


def taker(repo: Repo, turn: str) -> str:
    """The other work tree that took a turn, if one did."""
    tree = str(formats.PIPELINE_TURN.read(_path(repo, turn)).get("tree", ""))
    return "" if tree == _this(repo) else tree


def claim(repo: Repo, turn: str, now: float) -> str:
    """Nothing if the turn is now this work tree's, and else the one that was first."""
    folder = os.path.dirname(path := _path(repo, turn))
    with Lock(f"{folder}.lock"):
        if not (other := taker(repo, turn)):
            files.expire(folder, now - _KEPT)
            formats.PIPELINE_TURN.write(path, {"tree": _this(repo)})
    return other


def is_gone(repo: Repo, tree: str) -> bool:
    common = common_dir_of(repo.git_dir or repo.state)
    return tree != _MAIN and not os.path.isdir(os.path.join(common, "worktrees", tree))


def title(tree: str) -> str:
    return "the main work tree" if tree == _MAIN else f"the worktree {tree}"
