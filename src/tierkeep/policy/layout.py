"""Whether memory is tracked in git, or is local to the clone.

`init` records its choice in the manifest. It is not a key of the policy, since changing it moves
files. A clone that has once used local memory keeps to it on every commit, even one from before the
migration, so that a switch never changes what an agent knows.
"""

from __future__ import annotations

import os

from tierkeep.workspace import formats, jsontext
from tierkeep.workspace.repo import MANIFEST

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.policy.model import Policy
    from tierkeep.workspace.repo import Repo

# The manifest's values. After a migration, a clone takes its first tiers from git's history.
LOCAL, MIGRATED = "local", "migrated-to-local"


def marker_path(repo: Repo) -> str:
    """The file that a clone has while it uses local memory."""
    return repo.local_path("layout.json")


def private_marker(repo: Repo) -> str:
    """The file that a clone has while Tierkeep is installed for it alone."""
    return repo.local_path("private")


def is_private(repo: Repo) -> bool:
    """A pull that brings the team's manifest ends a private install."""
    if not os.path.exists(private_marker(repo)):
        return False
    manifest = jsontext.read_object(repo.path(MANIFEST))
    return not manifest or manifest.get("private") is True


def declared(repo: Repo) -> str:
    """Return LOCAL or MIGRATED if the checked-out commit asks for local memory, and else ''."""
    value = jsontext.read_object(repo.path(MANIFEST)).get("memory")
    return value if value in (LOCAL, MIGRATED) else ""


def apply(repo: Repo, policy: Policy) -> None:
    """Tell the policy which layout is in force."""
    is_in_use = os.path.exists(marker_path(repo))
    policy.checkout_is_local = bool(declared(repo)) and (is_in_use or not _is_held(repo))
    policy.local_memory = is_in_use or policy.checkout_is_local
    policy.is_private = is_private(repo)
    policy.shares_notes &= not policy.is_private
    if is_in_use and not policy.checkout_is_local:
        marker = formats.LOCAL_LAYOUT.upgrade_or_none(jsontext.read_object(marker_path(repo)))
        policy.tracked_agents = (marker or {}).get("tracked", [])
    policy.per_clone = [agent for agent in policy.per_clone if not policy.is_local(agent)]


def _is_held(repo: Repo) -> bool:
    """An agent's script must not be able to hide the tracked memory by editing the manifest."""
    from tierkeep.workspace.baseline import AcceptedFiles

    return AcceptedFiles(repo).is_held(MANIFEST)
