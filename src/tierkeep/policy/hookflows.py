"""The files of a team's own rules, which are sources of the policy."""

from __future__ import annotations

from tierkeep.workspace import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.workspace.repo import Repo

FOLDER = ".github/hookflows"
SUFFIXES = (".md", ".yml", ".yaml")
_DEEPEST = 4


def names(repo: Repo, folder: str = FOLDER, depth: int = 0) -> list[str]:
    """From the repository's root."""
    found = []
    for name in files.names(repo.path(folder)):
        if name.lower().endswith(SUFFIXES):
            found.append(f"{folder}/{name}")
        elif depth < _DEEPEST:
            found += names(repo, f"{folder}/{name}", depth + 1)
    return found


def read(repo: Repo) -> dict[str, bytes]:
    return {name: files.read(repo.path(name)) or b"" for name in names(repo)}
