"""What an entry cites, and whether that has changed since."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.workspace.repo import Repo


def doubt(repo: Repo, fields: dict[str, str]) -> str | None:
    """Why an entry with this comment is doubtful, such as `src/a.py has changed`, if it is."""
    return None
