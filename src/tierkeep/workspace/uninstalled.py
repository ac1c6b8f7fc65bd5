"""Clearing a work tree's local state once the pack has been uninstalled, here or by a teammate."""

from __future__ import annotations

import os

from tierkeep.workspace import engine_copy, files, jsontext, merge_driver, uninstall_detection
from tierkeep.workspace.locks import write_lock
from tierkeep.workspace.repo import ENGINE, PACK, Repo, locate, work_trees

_ASKED = "no-removal.json"
# What can be made again. All else may hold memory, or be a later version's. The last policy and
# the name of a Python stay too, for the sessions that are open.
DERIVED = (
    *("engine.zip", "adopted.json", "engines", "libraries", "baseline", "recall", "sessions"),
    *("calls", "compacted", "new-files", "raw-git", "passes", "rules-on-reads", _ASKED),
    "crash.log",
)
# A session keeps its hook entries to its end, and they hold calls up if they find no launcher.
_STAND_IN = f'''{engine_copy.LEFT} This lets the sessions that were open go on."""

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


def follow_the_team(launcher: str) -> bool:
    """For a hook in a work tree with no pack. Returns whether the guard has stood down.

    Launchers of other releases import this function, so its name and module cannot change.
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
        removed = uninstall_detection.is_the_teams(repo)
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
