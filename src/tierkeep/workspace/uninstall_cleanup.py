"""Clearing a work tree's local state once the pack has been uninstalled, here or by a teammate."""

from __future__ import annotations

import os

from tierkeep.workspace import engine_copy, files, jsontext, merge_driver, processes
from tierkeep.workspace.locks import write_lock
from tierkeep.workspace.repo import ENGINE, PACK, Repo, locate, makes_a_commit, work_trees

_GIT_SECONDS = 3
_DEFAULT_BRANCHES = (["refs/remotes/*/HEAD"], ["refs/remotes/*/main", "refs/remotes/*/master"])
_ASKED = "no-removal.json"
# What can be made again. All else may hold memory, or be a later version's. The last policy and
# the name of a Python stay too, for the sessions that are open.
DERIVED = (
    "engine.zip", "adopted.json", "engines", "libraries", "baseline", "recall", "sessions",
    "calls", "compacted", "new-files", "raw-git", "passes", "rules-on-reads", _ASKED,
    "crash.log", "harmless", "engine-kept",
)  # fmt: skip
# A session keeps its hook entries to its end, and they hold calls up if they find no launcher.
_STAND_IN = f'''{engine_copy.STUB_PREFIX} This lets the sessions that were open go on."""

import os
import runpy
import sys

if os.path.isfile("{ENGINE}"):  # a branch that has the pack
    runpy.run_path("{PACK}/run.py", run_name="__main__")
elif sys.argv[1:2] != ["hook"]:
    sys.exit("Tierkeep has been uninstalled from this repository.")
'''


def others_with_the_pack(repo: Repo) -> list[str]:
    """The clone's other work trees that still need what all of them share."""
    roots = {os.path.realpath(root) for root in work_trees(repo).values()} - {repo.root}
    return sorted(root for root in roots if os.path.isfile(os.path.join(root, ENGINE)))


def clear(repo: Repo) -> None:
    """Hold the write lock. The stand-in goes first, so that no hook starts on half an engine."""
    import shutil

    if repo.git_dir:
        files.write(repo.state_path("run.py"), _STAND_IN.encode())
    for path in map(repo.state_path, DERIVED):
        if os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path, ignore_errors=True)  # Windows keeps byte code that is in use
        else:
            files.remove(path)


def _git(repo: Repo, *arguments: str) -> str | None:
    done = processes.run(processes.read_only_git(repo.root, *arguments), timeout=_GIT_SECONDS)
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
        f"{names[d]}/HEAD" for d in git_dirs if engine_copy.has_stub(os.path.join(d, "tierkeep"))
    ]


def _lacks_the_pack(repo: Repo, revision: str) -> bool:
    return _git(repo, "ls-tree", revision, "--", ENGINE) == ""


def _was_removed_by_team(repo: Repo) -> bool:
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


def clean_up_after_uninstall(launcher: str) -> bool:
    """For a hook in a work tree with no pack. Returns whether the guard has stood down.

    The launcher imports this by name. One that cannot find it leaves the guard on.
    """
    repo = locate(launcher)
    if repo.git_dir is None or os.path.exists(repo.path(ENGINE)):
        return False
    # Git may have to read all of history, so it is asked once for each place that HEAD is at.
    moved = [files.signature(f"{repo.git_dir}/{n}") for n in ("HEAD", "logs/HEAD", "FETCH_HEAD")]
    if moved[1] and jsontext.read_object(repo.state_path(_ASKED)).get("at") == moved:
        return False
    removed = False
    try:
        removed = _was_removed_by_team(repo)
    finally:
        if not removed:
            files.write(
                repo.state_path(_ASKED), jsontext.dumps({"at": moved}).encode(), durable=False
            )
    if removed:
        with write_lock(repo, wait=4):
            clear(repo)
        if not others_with_the_pack(repo) and merge_driver.driver_is_ours(repo):
            merge_driver.unregister_driver(repo)
    return removed
