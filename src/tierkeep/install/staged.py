"""What a commit is about to change, and the pack as that commit will have it."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from tierkeep.hosts.copilot import pack_layout
from tierkeep.policy import current, rule_files
from tierkeep.workspace import processes
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import PACK, Repo

POLICY = (current.SOURCE, current.COMPILED, rule_files.FOLDER)
PACK_PLACES = (
    *(PACK, rule_files.FOLDER, pack_layout.HOOKS, ".github/extensions/tierkeep"),
    *(".github/skills", pack_layout.WORKFLOW),
)


def paths(repo: Repo) -> list[str]:
    """Git names the commit's own index in the environment, where it has one."""
    arguments = ("diff", "--cached", "--name-only", "--no-renames", "-z")
    return processes.git_listing(repo.root, *arguments)


@contextmanager
def pack(repo: Repo) -> Iterator[Repo]:
    """A scratch copy of the index's pack. Its launcher is that of the real one."""
    names = processes.git_listing(repo.root, "ls-files", "-z", "--", *PACK_PLACES)
    with tempfile.TemporaryDirectory(prefix="tierkeep-") as folder:
        argv = processes.reading_git(repo.root, "checkout-index", "-z", "--stdin")
        argv.append(f"--prefix={folder}/")
        done = processes.run(argv, stdin=os.fsencode("\0".join([*names, ""])))
        if done.returncode:
            raise Refusal(f"What is staged cannot be read: {processes.last_words(done)}")
        yield Repo(folder, repo.launcher)
