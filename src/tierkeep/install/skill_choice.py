"""Which of our skills a repository gets. Each one makes every request to the model longer."""

from __future__ import annotations

import os
from collections.abc import Collection

from tierkeep.features.cron import cron_file
from tierkeep.policy import agents
from tierkeep.policy.model import Policy
from tierkeep.workspace.repo import PIPELINES, Repo


def unused(repo: Repo, policy: Policy, installed: Collection[str]) -> list[str]:
    """The skills for features that are off. One that is `installed` already stays."""
    has_gates = policy.changes or policy.publishing
    asks = policy.approvals or policy.rules or policy.governs_data or policy.constitution
    is_used = {
        "governed-git": policy.git_guarded,
        "governance": has_gates or asks,
        "quality-gate": has_gates or policy.commit_checks or os.path.isdir(repo.path(PIPELINES)),
        "cron-dispatch": os.path.exists(repo.path(cron_file.FILE)),
        "agent-skill-management": agents.paths(repo),
    }
    present = {path.split("/")[2] for path in installed if path.startswith(".github/skills/")}
    return [name for name, used in is_used.items() if not used and name not in present]
