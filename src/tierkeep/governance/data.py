"""Governed data files."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.policy.model import Policy
    from tierkeep.workspace.repo import Repo


def faults(repo: Repo, policy: Policy) -> list[str]:
    """For `tierkeep check`."""
    return []
