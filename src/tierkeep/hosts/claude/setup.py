"""Sets up Claude Code: our hook entries in its settings, and what could keep them from running."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from tierkeep.hosts import hook_entries, mcp_config
from tierkeep.hosts.constants import CLAUDE_LOCAL_SETTINGS, CLAUDE_READ_ONLY_TOOLS
from tierkeep.hosts.setup import HostSetup, Obstacle, read_settings
from tierkeep.hosts.shared_files import HookGroups, SharedFile
from tierkeep.workspace.repo import Repo, relative_to

SETTINGS = ".claude/settings.json"
_READS = "|".join(("Read", "Grep", "Glob", *CLAUDE_READ_ONLY_TOOLS))
# Claude Code runs hooks in its shell's folder. Copilot and VS Code read this file too, and have
# entries of their own.
_FIRST_STEP = (
    'd=$CLAUDE_PROJECT_DIR; [ -n "$d" ] && [ -z "$COPILOT_PROJECT_DIR" ] || exit 0; cd "$d"'
)


def _group(event: str, matcher: str = "") -> dict[str, Any]:
    command = f"{_FIRST_STEP}; {hook_entries.sh(event, 'claude')}"
    # On Windows, Copilot would give `command` to PowerShell, and deny every call when that fails.
    entry = {"type": "command", "command": command, "powershell": "exit 0"}
    hooks = [{**entry, "timeout": hook_entries.TIMEOUT_SECONDS}]
    return {**({"matcher": matcher} if matcher else {}), "hooks": hooks}


def _shared_files(is_private: bool) -> list[SharedFile]:
    others = f"^(?!(?:{_READS})$)"
    groups = {
        name: [_group(event, others if "ToolUse" in name else "")]
        for name, event in hook_entries.PASCAL_CASE_EVENTS.items()
    }
    groups["PreToolUse"].append(_group("preRead", f"^(?:{_READS}|Task|Agent)$"))
    groups["ConfigChange"] = [_group("configChange", "project_settings|local_settings")]
    return [HookGroups(CLAUDE_LOCAL_SETTINGS if is_private else SETTINGS, groups)]


def _is_trusted(repo: Repo, home: str) -> bool:
    folder = os.environ.get("CLAUDE_CONFIG_DIR") or home
    projects = read_settings(os.path.join(folder, ".claude.json")).get("projects")
    return isinstance(projects, dict) and any(
        isinstance(project, dict)
        and project.get("hasTrustDialogAccepted")
        and relative_to(repo.root, os.path.realpath(path)) is not None
        for path, project in projects.items()
    )


def _find_obstacles(repo: Repo) -> Iterator[Obstacle]:
    home = os.path.expanduser("~")
    own = os.environ.get("CLAUDE_CONFIG_DIR") or os.path.join(home, ".claude")
    for path in (SETTINGS, CLAUDE_LOCAL_SETTINGS, os.path.join(own, "settings.json")):
        settings, is_personal = read_settings(os.path.join(repo.root, path)), path != SETTINGS
        if settings.get("disableAllHooks") is True:
            yield Obstacle("hooks", f"{path} sets disableAllHooks.", "Remove that.", is_personal)
        if mcp_config.SERVER in str(settings.get("disabledMcpjsonServers")):
            message = f"{path} lists our tools under disabledMcpjsonServers."
            yield Obstacle("door", message, "Take them off that list.", is_personal)
    if not _is_trusted(repo, home):
        message = "It does not trust this folder yet, so only `claude -p` runs our hooks."
        yield Obstacle("trust", message, f"Start `claude` in {repo.root}, and trust it.", True)


SETUP = HostSetup(
    name="claude",
    title="Claude Code",
    signs=(".claude", "CLAUDE.md"),
    first_step="Start `claude` at the repository's root, and trust the folder and our MCP server.",
    find_obstacles=_find_obstacles,
    shared_files=_shared_files,
    reads_root_mcp=True,
    skills=".claude/skills",
    program="claude",
)
