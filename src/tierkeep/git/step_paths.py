"""Works out which paths a step can write, so that the safety net need not copy every ignored file.

Git overwrites an ignored file without a word when a commit has a file in its place. That includes
commits that a rebase only passes through.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from tierkeep.git import discard_records
from tierkeep.git.client import SUBMODULE, GitClient, RawChange
from tierkeep.workspace import files

# Git's files that name the commits of an operation in progress.
_REPLAYED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD")
_BASES = (
    "rebase-merge/orig-head",
    "rebase-merge/onto",
    "rebase-apply/orig-head",
    "rebase-apply/onto",
    "sequencer/head",
)
_AUTOSTASHES = ("MERGE_AUTOSTASH", "rebase-merge/autostash", "rebase-apply/autostash")
_TO_DO_LISTS = ("rebase-merge/git-rebase-todo", "sequencer/todo")
_TO_DO = re.compile(r"^[a-z]+ (?:-[cC] )?([0-9a-f]{4,64})\b", re.MULTILINE)


@dataclass(frozen=True)
class Reach:
    """What a step may change. A path that ends in a slash is a submodule's folder."""

    # Paths that git may write or remove as it moves between commits.
    checkout: Collection[str] = ()
    # Paths whose present content the step is meant to replace.
    replace: Collection[str] = ()
    # Files, or folders, that the step may change or remove in ways that are not known beforehand.
    copy: Collection[str] = ()
    # Paths that change only in the index.
    stage: Collection[str] = ()
    # Full names of refs. `HEAD` includes its branch, and any operation in progress.
    refs: Collection[str] = ()
    # The git directory of a worktree that the step removes.
    worktree: str | None = None


def _paths(changes: Iterable[RawChange]) -> set[str]:
    found = set()
    for change in changes:
        mode = change.new_mode if int(change.new_mode) else change.old_mode
        found.add(f"{change.name}/" if mode == SUBMODULE else change.name)
    return found


def _paths_between(git: GitClient, old: str | None, new: str | None) -> set[str]:
    return _paths(git.raw_diff(old or git.empty_tree(), new or git.empty_tree()))


def _changed_by(git: GitClient, commits: Iterable[str]) -> set[str]:
    stdin = "".join(f"{commit}\n" for commit in commits).encode()
    return _paths(git.raw_diff("--stdin", "--root", "-m", stdin=stdin)) if stdin else set()


def _merge_paths(git: GitClient, old: str | None, new: str | None) -> set[str]:
    """Return the paths that merging a change into HEAD may write, allowing for renames."""
    base = old or git.empty_tree()
    theirs, ours = (git.raw_diff(base, side or git.empty_tree()) for side in (new, git.head()))
    paths, added = _paths(theirs), [change for change in ours if change.status == "A"]
    if any(change.status == "D" and change.name in paths for change in ours):
        return paths | _paths(added)  # any of these may be the new name of a file that they changed
    # If they have renamed a folder, the files that we added to it go along.
    emptied = {os.path.dirname(change.name) for change in theirs if change.status == "D"} - {""}
    prefixes = tuple(f"{folder}/" for folder in emptied)
    return paths | _paths(change for change in added if change.name.startswith(prefixes))


def for_switch(git: GitClient, commit: str, *refs: str) -> Reach:
    return Reach(checkout=_paths_between(git, git.head(), commit), refs=["HEAD", *refs])


def for_merge(git: GitClient, commit: str) -> Reach:
    bases = git.query("merge-base", "--all", "HEAD", commit).split() or [git.head() or ""]
    paths = set().union(*(_merge_paths(git, base, commit) for base in bases))
    # When a merge fails, git stashes, resets and applies the stash. That overwrites the edits that
    # it was told to overlook, and whatever stands in the place of a deleted file.
    paths.update(git.index().assumed_unchanged, git.diff_names("--diff-filter=DT"))
    return Reach(checkout=paths, refs=["HEAD"])


def for_cherry_pick(git: GitClient, commit: str) -> Reach:
    return Reach(checkout=_merge_paths(git, git.find_commit(f"{commit}^"), commit), refs=["HEAD"])


def for_revert(git: GitClient, commit: str) -> Reach:
    return Reach(checkout=_merge_paths(git, commit, git.find_commit(f"{commit}^")), refs=["HEAD"])


def for_stash(git: GitClient, commit: str, names: Iterable[str]) -> Reach:
    return Reach(checkout=_merge_paths(git, f"{commit}^", commit).union(names))


def for_rebase(git: GitClient, onto: str) -> Reach:
    replayed = git.query("rev-list", f"{onto}..HEAD", "--").split()
    paths = _paths_between(git, git.head(), onto) | _changed_by(git, replayed)
    return Reach(checkout=paths, refs=["HEAD"])


def for_commits(git: GitClient, commits: list[str], *, replays: bool) -> set[str]:
    """Return the paths that going to these commits may write. One that `replays` passes others."""
    head = git.head()
    paths = set().union(*(_paths_between(git, head, commit) for commit in commits))
    if replays:
        apart = [f"{head}...{commit}" if head else commit for commit in commits]
        passed = git.query("rev-list", "--max-count=2000", *apart, "--").split()
        paths |= _changed_by(git, {*commits, *passed})
    return paths


def _read(git: GitClient, name: str) -> str:
    return os.fsdecode(files.read(f"{git.git_dir}/{name}") or b"")


def commits_in_progress(git: GitClient) -> list[tuple[str, str]]:
    """Each commit that an operation in progress refers to, with the file that names it."""
    names = (*_REPLAYED, *_BASES, *_AUTOSTASHES) if git.in_progress() else ()
    return [(name, commit) for name in names for commit in _read(git, name).split()]


def for_operation(git: GitClient) -> Reach:
    """Return the reach of continuing or aborting the operation in progress."""
    head, commits = git.head(), dict(commits_in_progress(git))
    replayed = [commit for name in _TO_DO_LISTS for commit in _TO_DO.findall(_read(git, name))]
    replayed += [commits[name] for name in _AUTOSTASHES if name in commits]
    if original := commits.get("rebase-apply/orig-head"):  # this kind keeps patches, not a list
        replayed += git.query("rev-list", f"HEAD..{original}", "--").split()
    paths = _changed_by(git, git.object_ids(replayed).values())
    for base in git.object_ids([commits[name] for name in _BASES if name in commits]).values():
        paths |= _paths_between(git, head, base)
    paths.update(change.name for change in git.status() if change.staged or change.conflicted)
    branches = [_read(git, f"rebase-{kind}/head-name").strip() for kind in ("merge", "apply")]
    return Reach(checkout=paths, refs=["HEAD", *(b for b in branches if b.startswith("refs/"))])


def relocated(paths: Iterable[str], ignored: Iterable[str]) -> Iterator[str]:
    """Yield ignored paths that a merge might write although no commit names them.

    Git moves a new file along with a folder that the other side renamed, and writes a file that
    clashes with a folder as NAME~BRANCH.
    """
    by_name: dict[str, list[str]] = {}
    for entry in ignored:
        name = entry.rpartition("/")[2]
        for key in {name, name.rpartition("~")[0]}:
            by_name.setdefault(key, []).append(entry)
    for path in paths:
        parts = path.split("/")
        for number, part in enumerate(parts):
            for entry in by_name.get(part, ()) if part else ():
                yield "/".join([entry, *parts[number + 1 :]])


def occupants(git: GitClient, path: str) -> list[str]:
    """Return the files that would be deleted if a file were written at a path.

    That is the file itself, or a file or link where one of its folders should be, or everything in
    a folder of that name.
    """
    parts = path.rstrip("/").split("/")
    for count in range(1, len(parts) + 1):
        prefix = "/".join(parts[:count])
        real = git.repo.path(prefix)
        if os.path.islink(real) or os.path.isfile(real):
            return [prefix]
        if not os.path.isdir(real):
            return []
    if path.endswith("/"):
        return []
    return [f"{path}/{name}" for name in discard_records.files_under(git.repo.path(path))]
