"""Whether a deed meets a rule's conditions."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tierkeep.governance.deed import Deed


def conditions(tool: str = "", command: str = "", paths: list[str] | None = None) -> list[Any]:
    """Conditions made with no library, which can be stored as JSON. All that are given must hold.

    `tool` is a name in which a star stands for any text. `command` is a program and some of its
    words. `paths` are files or folders from the root, of which the deed must change one.
    """
    raise NotImplementedError


def holds(when: list[Any], deed: Deed) -> bool:
    raise NotImplementedError
