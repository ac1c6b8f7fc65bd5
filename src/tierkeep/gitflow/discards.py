"""Keeping what a tool throws away, as commits in the log of one ref, which git expires in time."""

from __future__ import annotations

import os
from collections.abc import Sequence

from tierkeep.gitflow.repository import Env, terminated
from tierkeep.gitflow.tree import Result, Tree
from tierkeep.secrets.quoting import named, one_line
from tierkeep.workspace.errors import Refusal

REF = "refs/tierkeep/discarded"
_SNAPSHOT = "Files that Tierkeep set aside"
_ADDRESS = "tierkeep@localhost"
# These commits are never published, and must not fail where git has not been told a name.
_NOBODY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "Tierkeep"), ("EMAIL", _ADDRESS))
}


def commit_index(tree: Tree, env: Env, message: str, *parents: str | None) -> str:
    content = tree.line("write-tree", env=env)
    options = [word for parent in parents if parent for word in ("-p", parent)]
    text = os.fsencode(message)
    return tree.line("commit-tree", "--no-gpg-sign", *options, content, stdin=text, env=_NOBODY)


def staged_version(tree: Tree, env: Env, names: Sequence[str]) -> str:
    """Give an index that holds HEAD these files as they are staged, and commit it."""
    wanted = set(names)
    raw = tree.names("diff", "--cached", "--raw", "--no-abbrev", "--no-renames", "-z")
    rows = [
        f"{facts.split()[1]} {facts.split()[3]}\t{name}"
        for facts, name in zip(raw[::2], raw[1::2], strict=True)
        if name in wanted and not facts.endswith("U")
    ]
    tree.run("update-index", "-z", "--index-info", stdin=terminated(rows), env=env)
    return commit_index(tree, env, "index", tree.head())


def keep(tree: Tree, commit: str, what: str) -> str:
    tree.run("update-ref", "--create-reflog", "-m", one_line(what), REF, commit, env=_NOBODY)
    return commit[:12]


def keep_files(tree: Tree, names: Sequence[str], action: str) -> str:
    """Keep these files as they are on disk. The second parent has them as they are staged."""
    head = tree.head()
    with tree.index_of(head) as env:
        parent = head or commit_index(tree, env, "empty")
        staged = staged_version(tree, env, names)
        tree.stage(names, env)
        commit = commit_index(tree, env, _SNAPSHOT, parent, staged)
    return keep(tree, commit, f"{action} {named(names)}")


def keep_loose_head(tree: Tree) -> None:
    """Commits that only a detached HEAD holds would be lost when it moves."""
    head = None if tree.branch() else tree.head()
    refs = ("refs/heads", "refs/remotes", "refs/tags")
    if head and not tree.line("for-each-ref", "--count=1", f"--contains={head}", *refs):
        kept = keep(tree, head, "detached HEAD")
        tree.notes.append(f"Commits on no branch were left. Start a branch from {kept} for them.")


def is_ours(tree: Tree, commit: str) -> bool:
    """Whether `commit_index` made it."""
    return tree.line("log", "-1", "--format=%ce", commit, "--") == _ADDRESS


def is_snapshot(tree: Tree, commit: str) -> bool:
    return tree.line("log", "-1", "--format=%s", commit, "--") == _SNAPSHOT


def latest(tree: Tree, count: int) -> list[Result]:
    return [{"id": one[:12], "what": one_line(what)} for one, what in tree.reflog(REF, f"-{count}")]


def _folders_above(name: str) -> list[str]:
    steps = name.split("/")
    return ["/".join(steps[:count]) for count in range(1, len(steps))]


def check_replaceable(tree: Tree, names: Sequence[str]) -> None:
    """Git would remove a folder that stands where a file goes, and the reverse, with no copy."""
    going = set(names)
    for name in names:
        for place in (*_folders_above(name), name):
            path = tree.repo.path(place)
            is_folder = os.path.isdir(path) and not os.path.islink(path)
            if is_folder if place == name else (os.path.lexists(path) and not is_folder):
                if is_folder or place not in going:
                    raise Refusal(
                        f"Nothing was done: {one_line(name)} is a file to git, and the "
                        f"{'folder' if is_folder else 'file'} {one_line(place)} is in its way. "
                        "Move that away, or leave it out."
                    )
                break


def remove(tree: Tree, name: str) -> None:
    """Remove a file, and the folders that this leaves empty."""
    path = tree.repo.path(name)
    if tree.is_behind_link(name) or not os.path.lexists(path):
        return
    os.unlink(path)
    for folder in reversed(_folders_above(name)):
        if os.listdir(tree.repo.path(folder)):
            break
        os.rmdir(tree.repo.path(folder))


def replace(tree: Tree, names: Sequence[str], source: str | None) -> None:
    """Make these files what they are in a commit, with nothing staged. Hold the write lock."""
    tree.unstage(names)
    with tree.index_of(source) as env:
        there = set(tree.names("ls-files", "-z", env=env))
        for name in names:
            if name not in there:
                remove(tree, name)
        tree.check_out([name for name in names if name in there], env)
    tree.attempt("update-index", "-q", "--refresh")
