"""A spare copy of the tiers that git ignores.

Git writes over an ignored file when it checks out a commit that still tracks it, and deletes it on
the way back.
"""

from __future__ import annotations

import os

from tierkeep.memory import events, tiers
from tierkeep.workspace import files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import Change, Writer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.memory.store import Memory

FILES = (tiers.WORKING.file, events.FILE)


def keep(memory: Memory, now: float) -> None:
    """Copy those that are there, and put back those that are not."""
    repo = memory.repo
    if memory.agent not in memory.policy.per_clone:
        return
    # A policy outlasts a switch to a branch with no pack, and no memory belongs there.
    if not os.path.exists(repo.path(memory.path(tiers.CORE.file))):
        return
    try:
        with Writer(repo, wait=2) as writer:
            for name in FILES:
                spare, data = (
                    repo.local("per-clone", memory.agent, name),
                    memory.read_file(memory.path(name)),
                )
                kept = files.read(spare)
                if data is not None and data != kept:
                    files.write(spare, data, durable=False)
                elif data is None and kept is not None:
                    writer.commit(
                        "carry", [Change(memory.path(name), None, kept)], now, agent=memory.agent
                    )
    except (OSError, Refusal):
        pass  # the next call tries again
