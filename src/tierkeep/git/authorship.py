"""Tells one's own commits, by git's configured author, from those that others have pushed."""

from __future__ import annotations

from typing import NamedTuple

from tierkeep.git.client import GitClient


class Commit(NamedTuple):
    id: str
    is_own: bool


def commits(git: GitClient, revisions: list[str]) -> list[Commit]:
    """`revisions` are arguments of `git log`."""
    own = git.query("var", "GIT_AUTHOR_IDENT").partition("<")[2].partition(">")[0].lower()
    rows = [
        row.partition(" ")
        for row in git.query("log", "--format=%H %ae", *revisions, "--").splitlines()
    ]
    return [Commit(commit, address.lower() == own) for commit, _, address in rows]


def pushed_commits(git: GitClient, revisions: list[str]) -> list[Commit]:
    """Those of the commits that a remote's branch has."""
    local = git.query("rev-list", "--not", "--remotes", "--not", *revisions, "--").split()
    if len(local) == len(git.query("rev-list", *revisions, "--").split()):
        return []
    return [commit for commit in commits(git, revisions) if commit.id not in local]


def overwrites_others(git: GitClient, branch: str, old: str, new: str) -> bool:
    """Whether moving a branch such as origin/fix drops the only copy of somebody else's commit."""
    dropped = [old, "--not", new, f"--exclude={branch}", "--exclude=*/HEAD", "--remotes"]
    return not all(commit.is_own for commit in commits(git, dropped))
