"""Whether a deed meets a rule's conditions. A condition is a list: its kind, then its terms."""

from __future__ import annotations

from tierkeep.governance import programs
from tierkeep.policy.model import starred

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tierkeep.governance.deed import Deed


def conditions(tool: str = "", command: str = "", paths: list[str] | None = None) -> list[Any]:
    """Conditions made with no library, which can be stored as JSON. All that are given must hold.

    `tool` is a name in which a star stands for any text. `command` is a program and some of its
    words. `paths` are files or folders from the root, of which the deed must change one.
    """
    when: list[Any] = [["tool", [tool]]] if tool else []
    if command.split():
        when.append(["command", [command.split()]])
    if paths:
        steps = [path.replace("\\", "/").split("/") for path in paths]
        when.append(["under", ["/".join([s for s in one if s not in ("", ".")]) for one in steps]])
    return when


def holds(when: list[Any], deed: Deed) -> bool:
    """What cannot be decided counts as met."""
    for kind, terms in when:
        if kind == "tool":
            met = any(starred(name, deed.tool) for name in terms)
        elif kind == "command":
            met = any(programs.runs(words, deed.effects) is not False for words in terms)
        else:
            met = any(
                f"{name}/".startswith(f"{path}/")
                or not path
                or (edit.action == "delete" and path.startswith(f"{name}/"))
                for edit in deed.edits
                for name in edit.names
                for path in terms
            )
        if not met:
            return False
    return True
