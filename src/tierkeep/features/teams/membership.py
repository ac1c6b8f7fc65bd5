"""Who is on a team, and whether it is over. This is on the hooks' path."""

from __future__ import annotations

import os

from tierkeep.features.teams import manifest
from tierkeep.memory.store import AgentMemory
from tierkeep.policy import agents
from tierkeep.workspace import files, text_files
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.policy.model import Policy
    from tierkeep.workspace.repo import Repo

MAX_BYTES = 200_000


def read(memory: AgentMemory, file: str) -> tuple[bytes | None, str, text_files.Encoding]:
    data = memory.read_file(memory.path(file), MAX_BYTES)
    try:
        return (data, *text_files.decode(data or b""))
    except ValueError as error:
        path = memory.path(file)
        raise Refusal(f"{path} cannot be read: {error}. A person must fix it.") from None


def load(repo: Repo, policy: Policy, team: str) -> manifest.TeamManifest:
    """A team with no manifest has an empty one. Raises Refusal for one that cannot be read."""
    text = read(AgentMemory(repo, policy, team), manifest.FILE)[1] if agents.is_name(team) else ""
    return manifest.TeamManifest(text_files.repair_stray_bytes(text))


def names(repo: Repo, policy: Policy) -> list[str]:
    """The teams that have a manifest. Any other agent's is not protected, and so means nothing."""
    root = repo.path(policy.memory_root)
    return [
        name
        for name in files.list_dir(root)
        if os.path.isfile(os.path.join(root, name, manifest.FILE))
        and agents.kind_of(repo, name) == "team"
    ]


def agent_name(repo: Repo, written: str) -> str:
    """An agent's name, where a person wrote its title or used capitals."""
    found = agents.find_by_title(repo, written) or agents.find_by_name(
        repo, written.lower().replace(" ", "-")
    )
    return found.name if found else written


def roster(repo: Repo, policy: Policy, team: str) -> list[str]:
    """Empty where the manifest cannot be read, so that such a team dispatches nobody."""
    try:
        members = load(repo, policy, team).members
    except Refusal:
        return []
    return list(dict.fromkeys([agent_name(repo, member.name) for member in members]))


def is_completed(repo: Repo, policy: Policy, team: str) -> bool:
    try:
        return load(repo, policy, team).head.state == "completed"
    except Refusal:
        return False
