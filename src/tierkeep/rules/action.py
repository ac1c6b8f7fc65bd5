"""A tool call in the form that a team's rules are evaluated against."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

    from tierkeep.policy.compiled import FileAction
    from tierkeep.shell.model import Effects


class Edit:
    """A change that a call makes to one file."""

    def __init__(self, action: FileAction, path: str) -> None:
        self.action = action
        self.path = path  # Relative to the repository's root, or absolute if outside it.
        self.names = [path]  # `path`, and every other name that links give the file.
        self.absolute_path = ""
        self.new_text = self.old_text = ""  # Empty if not known.


def _tool_names(tool: str) -> list[str]:
    """A tool's name with and without its server's. Hosts join the two in different ways."""
    name = tool.lower()
    if name.startswith("mcp_") and "__" not in name:  # The server's name may end at any `_`.
        words = name.split("_")[1:]
        splits = [("_".join(words[:at]), "_".join(words[at:])) for at in range(1, len(words))]
        return [name, *[f"{server}-{own}" for server, own in splits], *[own for _, own in splits]]
    parts = name.removeprefix("mcp__").replace("__", "-").replace("/", "-").split("-")
    return list(dict.fromkeys([name, *["-".join(parts[at:]) for at in range(len(parts))]]))


class Action:
    """A call and what it does. Tierkeep's own tools have their bare names in every transport."""

    def __init__(self, tool: str, agent: str, arguments: dict[str, Any], effects: Effects) -> None:
        self.tool = tool
        self.agent = agent
        self.arguments = arguments
        self.effects = effects
        self.kind: Literal["shell", "file", "read", "ours", "other"] = "other"
        self.command: str | None = None
        self.edits: list[Edit] = []
        self.named_files: list[Edit] = []  # Files in the arguments that are not known to change.
        self.tool_names = _tool_names(tool)  # Every name that a rule may use for the tool.
        self.name_words: set[str] = set()
        self.name_implies_delete = False
        self.ignore_case = False  # Whether the file system ignores the case of names.
        # A command that runs one of Tierkeep's tools gives a second, nested action for that tool.
        # Its arguments are unknown unless the command contains them literally.
        self.is_nested = self.arguments_unknown = False
