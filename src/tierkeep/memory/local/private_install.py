"""Keeps the core memory of a private install safe until the team's own install arrives.

Git takes an ignored file to be expendable. So the pull that brings the team's pack overwrites it.
"""

from __future__ import annotations

from tierkeep.memory import tiers
from tierkeep.memory.local import exclude
from tierkeep.policy import layout
from tierkeep.workspace import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.memory.store import AgentMemory
    from tierkeep.workspace.repo import Repo

_COPIES = "private-core"


def end(repo: Repo) -> None:
    """Stop hiding the files from git."""
    exclude.update(repo, "", (), exclude.PRIVATE)
    files.remove(layout.private_marker(repo))


def follow(memory: AgentMemory) -> list[str]:
    """Copy the agent's core or, if the pack is now the team's, end the private install."""
    repo = memory.repo
    if not memory.policy.is_private:
        end(repo)
        return [
            "Tierkeep: the team's install has replaced this clone's private one, and its core "
            f"memory. The earlier core is in {repo.local_path(_COPIES)}. Tell the person."
        ]
    copy = repo.local_path(f"{_COPIES}/{memory.agent}.md")
    core = files.read(repo.path(memory.path(tiers.CORE.file)))
    if core and core != files.read(copy):
        files.write(copy, core)
    return []
