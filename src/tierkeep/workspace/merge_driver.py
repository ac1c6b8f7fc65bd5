"""What a clone needs in order to share memory: the merge driver, and the name of its workflow."""

from __future__ import annotations

import os

from tierkeep.workspace import baseline, engine_copy, files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import PACK, common_dir_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.workspace.repo import Repo

DRIVER = "tierkeep"
# Git runs this at the root. Where no Python will do, it merges by lines as it would have anyway.
_COMMAND = "; ".join(
    [
        'g="$(git rev-parse --git-dir)/tierkeep"',
        f'for r in "$g/run.py" {PACK}/run.py',
        'do for p in "$(cat "$g/python" 2>/dev/null)" python3 python py',
        'do "$p" -I -S "$r" _merge %O %A %B %P 2>/dev/null',
        "case $? in 0) exit 0;; 3) exit 1;; esac",
        "done",
        "done",
        "git merge-file %A %O %B",
    ]
)


def has_driver(repo: Repo) -> bool:
    config = os.path.join(common_dir_of(repo.git_dir), "config") if repo.git_dir else ""
    return not config or f'[merge "{DRIVER}"]'.encode() in (files.read(config) or b"")


def register_driver(repo: Repo) -> None:
    """Git takes no driver from a commit, so each clone must be told."""
    if has_driver(repo) or engine_copy.has_stub(repo.state):
        return
    from tierkeep.workspace import processes
    from tierkeep.workspace.locks import write_lock

    with write_lock(repo, wait=2):
        argv = ["git", "-C", repo.root, "config", "--local", f"merge.{DRIVER}.driver", _COMMAND]
        if processes.run(argv, timeout=3).returncode == 0:
            config = os.path.join(common_dir_of(repo.git_dir or ""), "config")
            baseline.record_trusted_write(repo, ".git/config", files.read(config))


def driver_is_ours(repo: Repo) -> bool:
    from tierkeep.workspace import processes

    arguments = ("config", "--local", "-z", "--get", f"merge.{DRIVER}.driver")
    return " _merge %O %A %B" in "".join(processes.git_listing(repo.root, *arguments, timeout=20))


def unregister_driver(repo: Repo) -> None:
    """Git merges by lines where an attribute names a driver that it does not know."""
    from tierkeep.workspace import processes

    argv = ["git", "-C", repo.root, "config", "--local", "--remove-section", f"merge.{DRIVER}"]
    if (done := processes.run(argv, timeout=20)).returncode:
        raise Refusal(f"The merge driver could not be removed: {processes.error_tail(done)}")
