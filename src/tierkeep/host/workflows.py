"""The hooks' part in a team's YAML workflows."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.governance.deed import Deed
    from tierkeep.guard.objection import Objection
    from tierkeep.host.session import Session
    from tierkeep.workspace.marks import Mark


def before(session: Session, mark: Mark, deeds: list[Deed]) -> list[Objection]:
    """Reached only where the policy has the part `workflows`, and nothing else denies the call."""
    return []


def after(session: Session, mark: Mark, deeds: list[Deed]) -> None:
    """Reached only where the policy has the part `workflows`."""
