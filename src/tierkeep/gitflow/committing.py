"""A commit of named paths, which leaves the rest of the index as it was."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Mapping, Sequence

from tierkeep.gitflow import leaks
from tierkeep.gitflow.repository import Repository, literal
from tierkeep.secrets.quoting import one_line
from tierkeep.workspace.errors import Refusal

TRAILER = "Tierkeep-Agent"
_FROM_STDIN = ("--pathspec-from-file=-", "--pathspec-file-nul")
_FILES_LISTED = 100


def _listed(paths: Sequence[str]) -> bytes:
    return os.fsencode("\0".join(literal(paths)))


def _changed(repository: Repository) -> list[str]:
    rows = repository.names("status", "--porcelain", "-z", "--untracked-files=all", "--no-renames")
    return [row[3:].rstrip("/") for row in rows]


def _under(path: str, names: Sequence[str]) -> list[str]:
    return [name for name in names if path == "." or f"{name}/".startswith(f"{path}/")]


def _check_known(repository: Repository, path: str) -> None:
    """A path without a change is harmless, unless it is one that git would never commit."""
    if repository.names("ls-files", "-z", "--", *literal([path])):
        return
    if not os.path.lexists(repository.repo.path(path)):
        raise Refusal(
            f"Nothing was committed: there is no {one_line(path)}. "
            "Give files or folders from the repository's root, without globs."
        )
    if not repository.attempt("check-ignore", "--stdin", "-z", stdin=os.fsencode(path)).status:
        raise Refusal(f"Nothing was committed: git ignores {one_line(path)}. Leave it out.")


def _chosen(repository: Repository, given: Sequence[str], memory: str | None) -> list[str]:
    changed = _changed(repository)
    chosen = []
    for path in map(repository.inside, given):
        chosen += _under(path, changed)
        if not _under(path, changed):
            _check_known(repository, path)
    if memory is not None and (own := repository.repo.relative(repository.repo.path(memory))):
        chosen += _under(own, changed)
    return list(dict.fromkeys(chosen))


def _message(repository: Repository, message: str, agent: str) -> bytes:
    trailer = ("--no-divider", "--if-exists", "replace", "--trailer", f"{TRAILER}: {agent}")
    return repository.run("interpret-trailers", *trailer, stdin=f"{message.strip()}\n".encode())


def _stage(repository: Repository, names: Sequence[str], env: Mapping[str, str]) -> list[str]:
    """Fill an index with HEAD and these files as they are on disk. Returns what then differs."""
    repository.run("read-tree", repository.head() or "--empty", env=env)
    listed = os.fsencode("".join(f"{name}\0" for name in names))
    update = ("--add", "--remove", "--replace", "-z", "--stdin")
    repository.run("update-index", *update, stdin=listed, env=env)
    return repository.names("diff", "--cached", "--name-only", "--no-renames", "-z", env=env)


def commit(
    repository: Repository, message: str, paths: Sequence[str], agent: str, memory: str | None
) -> dict[str, object]:
    """`memory` is the folder of the caller's memory, if its changes are to go along."""
    if operation := repository.under_way():
        raise Refusal(f"Nothing was committed: a {operation} is under way, and must end first.")
    with tempfile.TemporaryDirectory(dir=repository.repo.state) as scratch:
        # In an index of its own, a commit that is refused leaves no trace in the real one.
        env = {"GIT_INDEX_FILE": os.path.join(scratch, "index")}
        names = _stage(repository, _chosen(repository, paths, memory), env)
        if not names:
            raise Refusal("Nothing was committed: these paths have no changes.")
        leaks.refuse_any(repository, env)
        text = _message(repository, message, agent)
        try:
            repository.run("commit", "--cleanup=whitespace", "--file=-", stdin=text, env=env)
        except Refusal as refusal:
            raise Refusal(f"Nothing was committed. {refusal}") from None
    # A git hook may have added files, so ask the commit.
    names = repository.names(
        "diff-tree", "--root", "-r", "--name-only", "--no-commit-id", "-z", "HEAD"
    )
    if names:
        repository.run("reset", "--quiet", *_FROM_STDIN, stdin=_listed(names))
    result: dict[str, object] = {
        "commit": repository.head(),
        "branch": repository.branch(),
        "files": [one_line(name) for name in names[:_FILES_LISTED]],
    }
    if len(names) > _FILES_LISTED:
        result["more_files"] = len(names) - _FILES_LISTED
    return result
