"""Commits that Tierkeep makes for itself: stashes, and snapshots of discarded files."""

from __future__ import annotations

import os

from tierkeep.git.client import Env, GitClient

SUBJECT = "Files that Tierkeep set aside"
_ADDRESS = "tierkeep@localhost"
# These commits are never published, and must not fail where git has no user name configured.
_IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "Tierkeep"), ("EMAIL", _ADDRESS))
}


def commit_index(git: GitClient, env: Env, message: str, *parents: str | None) -> str:
    """Commit the index that `env` names, without moving any ref."""
    content = git.output("write-tree", env=env)
    options = [word for parent in parents if parent for word in ("-p", parent)]
    text = os.fsencode(message)
    return git.output("commit-tree", "--no-gpg-sign", *options, content, stdin=text, env=_IDENTITY)


def is_ours(git: GitClient, commit: str) -> bool:
    """Whether `commit_index` made this commit."""
    return git.output("log", "-1", "--format=%ce", commit, "--") == _ADDRESS


def any_among(git: GitClient, commits: list[str]) -> bool:
    """Whether `commit_index` made one of these commits."""
    options = ("--no-walk", "--stdin", "--format=%ce")
    return (
        bool(commits)
        and _ADDRESS in git.output("log", *options, stdin="\n".join(commits).encode()).split()
    )


def is_snapshot(git: GitClient, commit: str) -> bool:
    return git.output("log", "-1", "--format=%s", commit, "--") == SUBJECT
