"""Sets up VS Code's Local harness. It runs Copilot's hooks and skills, and lacks only the tools."""

from __future__ import annotations

from collections.abc import Iterator

from tierkeep.hosts.setup import HostSetup, Obstacle, read_settings
from tierkeep.workspace.repo import Repo

_SETTINGS = ".vscode/settings.json"


def _find_obstacles(repo: Repo) -> Iterator[Obstacle]:
    settings = read_settings(repo.path(_SETTINGS))
    folders = settings.get("chat.hookFilesLocations")
    is_left_out = isinstance(folders, dict) and folders.get(".github/hooks") is False
    if is_left_out or settings.get("chat.useHooks") is False:
        key = "chat.hookFilesLocations" if is_left_out else "chat.useHooks"
        yield Obstacle("hooks", f"{_SETTINGS} switches our hooks off.", f"Remove {key} from it.")


SETUP = HostSetup(
    name="vscode",
    title="VS Code",
    signs=(".vscode",),
    first_step="In VS Code, trust the folder, and the MCP server `tierkeep` when it asks.",
    find_obstacles=_find_obstacles,
    reads_root_mcp=True,
)
