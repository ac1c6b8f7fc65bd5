"""What the policy and the environment say of a workspace's mesh."""

from __future__ import annotations

import os

from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.policy.model import Policy

VARIABLE = "TIERKEEP_MESH_URL"
_HOURLY_LIMIT = 60


class MeshSettings:
    """`url` is empty for SQLite. It may hold a password, so it goes nowhere but to the driver."""

    __slots__ = ("description", "hourly_limit", "name", "url")

    def __init__(self, policy: Policy) -> None:
        part = policy.mesh
        if not part:
            raise Refusal(
                "This repository is not on the mesh. A person adds `mesh`, with a `name` and a "
                "`description`, to .github/tierkeep/policy.yml."
            )
        self.name: str = part["name"]
        self.description: str = part["description"]
        self.hourly_limit: int = part.get("hourly_limit", _HOURLY_LIMIT)
        self.url = _url(part.get("store"))


def _url(store: str | None) -> str:
    url = "" if store == "sqlite" else os.environ.get(VARIABLE, "").strip()
    if store == "postgresql" and not url:
        raise Refusal(
            f"The policy puts the mesh on PostgreSQL, and {VARIABLE} is not set. A person sets it "
            "to the server's URL before starting Copilot."
        )
    if url and not url.startswith(("postgresql://", "postgres://")):
        raise Refusal(f"{VARIABLE} must start with postgresql://. Unset it to use SQLite.")
    return url
