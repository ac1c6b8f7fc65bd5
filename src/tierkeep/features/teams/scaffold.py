"""A new team's two files."""

from __future__ import annotations

from tierkeep.features.teams import manifest
from tierkeep.memory.store import AgentMemory
from tierkeep.policy.model import Policy
from tierkeep.workspace import formats
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import FileWrite, Writer
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line

UNSET = "not set"
_MARK = f"{manifest.MARKER}{formats.TEAM_FILE.version} -->"
ROSTER = ["| Agent | Type | Role |", "| ----- | ---- | ---- |"]


def inline(text: str) -> str:
    """Somebody's text as one line that opens no comment."""
    return one_line(" ".join(manifest.uncoloured(text).split()), 2000).replace("<!--", "&lt;!--")


def blank(file: str, name: str, goal: str | None = None) -> str:
    if file == manifest.PROGRESS:
        return f"{_MARK}\n\n# Progress of {name}\n\n## Milestones\n"
    fields = f"- **Goal:** {inline(goal or '') or UNSET}\n- **Target date:** {UNSET}\n"
    table = "\n".join(ROSTER)
    return (
        f"{_MARK}\n\n# Team {name}\n\n{fields}- **Status:** created\n\n"
        f"## Roster\n\n{table}\n\n## Phases\n"
    )


def create(repo: Repo, policy: Policy, name: str, goal: str | None, now: float) -> list[str]:
    """Write those that are missing, and return their paths."""
    memory = AgentMemory(repo, policy, name)
    with Writer(repo) as writer:
        if goal is not None and memory.read_file(path := memory.path(manifest.FILE)) is not None:
            raise Refusal(
                f"{path} exists. Nothing was changed. Leave --goal out, and edit it there."
            )
        changes = [
            FileWrite(memory.path(file), None, blank(file, name, goal).encode(errors="replace"))
            for file in (manifest.FILE, manifest.PROGRESS)
            if memory.read_file(memory.path(file)) is None
        ]
        if changes:
            writer.commit("team", changes, now, agent=name)
    return [change.path for change in changes]
