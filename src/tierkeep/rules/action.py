"""One call, as a team's rules see it."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

    from tierkeep.shell.model import Effects


class Edit:
    """`path` is from the root, or absolute outside it. The texts are empty where not known.

    `names` holds `path` and each other name that links give the file. `place` is its absolute path.
    """

    __slots__ = ("absolute_path", "action", "names", "new_text", "old_text", "path")

    def __init__(
        self,
        action: Literal["create", "edit", "delete"],
        path: str,
        new_text: str = "",
        old_text: str = "",
    ) -> None:
        self.action = action
        self.path = path
        self.new_text = new_text
        self.old_text = old_text
        self.names = [path]
        self.absolute_path = ""


def _spellings(tool: str) -> list[str]:
    """With its server as Copilot CLI spells that, and without. Hosts join the two differently."""
    name = tool.lower()
    if name.startswith("mcp_") and "__" not in name:  # where the server's name ends is not known
        words = name.split("_")[1:]
        halves = [("_".join(words[:at]), "_".join(words[at:])) for at in range(1, len(words))]
        return [name, *[f"{server}-{own}" for server, own in halves], *[own for _, own in halves]]
    steps = name.removeprefix("mcp__").replace("__", "-").replace("/", "-").split("-")
    return list(dict.fromkeys([name, *["-".join(steps[at:]) for at in range(len(steps))]]))


class Action:
    """One of our own tools has its bare name, whichever door it came through.

    A command that holds the shell form of one gives a second deed, which is `inner`. Its arguments
    are `hidden` where the command does not spell them out. `fold` is set where names ignore case.
    """

    __slots__ = (
        *(
            "agent",
            "arguments",
            "command",
            "edits",
            "effects",
            "ignore_case",
            "arguments_unknown",
            "is_nested",
            "kind",
        ),
        *("named_files", "name_implies_delete", "tool_names", "tool", "name_words"),
    )

    def __init__(self, tool: str, agent: str, arguments: dict[str, Any], effects: Effects) -> None:
        self.tool = tool
        self.agent = agent
        self.arguments = arguments
        self.effects = effects
        self.command: str | None = None
        self.edits: list[Edit] = []
        # The files that a tool's arguments name, where it is not known to change them.
        self.named_files: list[Edit] = []
        self.kind: Literal["shell", "file", "read", "ours", "other"] = "other"
        # What a rule may call the tool, the words of its name, and whether those speak of deleting.
        self.tool_names = _spellings(tool)
        self.name_words: set[str] = set()
        self.name_implies_delete = False
        self.ignore_case = self.arguments_unknown = self.is_nested = False
