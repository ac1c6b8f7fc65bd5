"""Whether the pack is missing from HEAD because the team gave it up, and for no other reason."""

from __future__ import annotations

import os

from tierkeep.workspace import engine_copy, files, processes
from tierkeep.workspace.repo import ENGINE, Repo, makes_a_commit, work_trees

_GIT_SECONDS = 3
_DEFAULT_BRANCHES = (["refs/remotes/*/HEAD"], ["refs/remotes/*/main", "refs/remotes/*/master"])


def _git(repo: Repo, *arguments: str) -> str | None:
    done = processes.run(processes.reading_git(repo.root, *arguments), timeout=_GIT_SECONDS)
    return None if done.returncode else done.stdout.decode().strip()


def _was_made_in(git_dir: str, commit: str) -> bool:
    for line in (files.read(os.path.join(git_dir, "logs", "HEAD")) or b"").split(b"\n"):
        if line.split(b" ", 2)[1:2] == [commit.encode()]:
            action = line.partition(b"\t")[2].partition(b": ")[0]
            if makes_a_commit(action.decode(errors="replace")):
                return True
    return False


def _default_branches(repo: Repo) -> list[str]:
    listings = (_git(repo, "for-each-ref", "--format=%(objectname)", *p) for p in _DEFAULT_BRANCHES)
    return next(filter(None, listings), "").split()


def _heads_where_uninstalled(git_dirs: list[str]) -> list[str]:
    main, *linked = git_dirs
    names = {main: "main-worktree", **{d: f"worktrees/{os.path.basename(d)}" for d in linked}}
    return [
        f"{names[d]}/HEAD" for d in git_dirs if engine_copy.has_left(os.path.join(d, "tierkeep"))
    ]


def _lacks_the_pack(repo: Repo, revision: str) -> bool:
    return _git(repo, "ls-tree", revision, "--", ENGINE) == ""


def is_the_teams(repo: Repo) -> bool:
    """The commit that removed it is where a person ran `uninstall`, or on a default branch.

    One that was made in this clone does not count for having been pushed: a script can do both.
    """
    commit = _git(repo, "rev-list", "-1", "HEAD", "--", ENGINE)
    if not commit or not _lacks_the_pack(repo, "HEAD"):
        return False
    git_dirs = list(work_trees(repo))
    witnesses = _heads_where_uninstalled(git_dirs)
    if not any(_was_made_in(git_dir, commit) for git_dir in git_dirs):
        witnesses += _default_branches(repo)
    return any(
        _lacks_the_pack(repo, tip)
        and _git(repo, "merge-base", "--is-ancestor", commit, tip) is not None
        for tip in witnesses
    )
