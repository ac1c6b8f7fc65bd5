"""Telling a request that Tierkeep wrote from one that something else has edited or put back.

The key lies beside the requests, so this stops an edit, and not a program that sets out to copy us.
"""

from __future__ import annotations

import os

from tierkeep.workspace import files, jsontext
from tierkeep.workspace.digests import digest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tierkeep.workspace.repo import Repo

# `expires` is left out: no value of it makes a yes, or lengthens a grant.
_UNSEALED = ("seal", "created", "expires")


def make_key(repo: Repo) -> None:
    """Under the requests' lock."""
    if not files.read(repo.state_path("requests.key")):
        files.write(repo.state_path("requests.key"), os.urandom(16).hex().encode())


def sign(repo: Repo, stored: dict[str, Any]) -> str:
    content = [[name, stored[name]] for name in sorted(stored) if name not in _UNSEALED]
    return digest(
        (files.read(repo.state_path("requests.key")) or b"") + jsontext.dumps(content).encode()
    )


def spend(repo: Repo, seal: str) -> None:
    files.write_new(repo.state_path("spent", seal), b"")


def is_valid(repo: Repo, stored: dict[str, Any]) -> bool:
    seal = sign(repo, stored)
    return stored.get("seal") == seal and not os.path.exists(repo.state_path("spent", seal))
