"""Bringing the guard's rules in the team's instructions up to date."""

from __future__ import annotations

import os

from tierkeep.features.constitution import instructions_block
from tierkeep.policy.model import Policy
from tierkeep.workspace import files, journal
from tierkeep.workspace.repo import Repo


def update(repo: Repo, policy: Policy, now: float) -> bool:
    """Whether the file changed. It is a person's, so what it held is kept in the journal."""
    if instructions_block.pending_content(repo, policy) is None:
        return False
    path = repo.path(instructions_block.FILE)
    with journal.Writer(repo) as writer:
        before, after = files.read(path), instructions_block.pending_content(repo, policy)
        if after is None:
            return False
        if after or os.path.islink(path):
            change = journal.FileWrite(instructions_block.FILE, before, after)
        else:
            change = journal.FileRemoval(instructions_block.FILE, before)
        writer.commit("instructions", [change], now)
    return True
