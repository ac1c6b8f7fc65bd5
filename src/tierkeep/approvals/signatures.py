"""Signs stored requests, to detect one that was edited, or restored after it was used.

The key is stored beside the requests, so this stops a plain edit but not a determined program.
"""

from __future__ import annotations

import os

from tierkeep.workspace import files, jsontext
from tierkeep.workspace.digests import digest
from tierkeep.workspace.repo import Repo

# `expires` is not signed, since no value of it approves a request or extends an approval.
_UNSIGNED_KEYS = ("seal", "created", "expires")


def make_key(repo: Repo) -> None:
    """Create the key if there is none. The caller holds the requests' lock."""
    if not files.read(repo.state_path("requests.key")):
        files.write(repo.state_path("requests.key"), os.urandom(16).hex().encode())


def sign(repo: Repo, stored: dict[str, object]) -> str:
    content = [[name, stored[name]] for name in sorted(stored) if name not in _UNSIGNED_KEYS]
    key = files.read(repo.state_path("requests.key")) or b""
    return digest(key + jsontext.dumps(content).encode())


def mark_used(repo: Repo, seal: str) -> None:
    files.write_new(repo.state_path("spent", seal), b"")


def is_valid(repo: Repo, stored: dict[str, object]) -> bool:
    seal = sign(repo, stored)
    return stored.get("seal") == seal and not os.path.exists(repo.state_path("spent", seal))
