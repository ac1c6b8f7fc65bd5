"""Reads the Copilot settings that decide whether the pack runs, and over which transport."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from typing import Any

from tierkeep.hosts import mcp_config, pack_layout
from tierkeep.hosts.setup import read_settings
from tierkeep.policy import agents
from tierkeep.tools.registry import TOOLS
from tierkeep.workspace import files, package_files
from tierkeep.workspace.repo import Repo, relative_to
from tierkeep.workspace.text import jsonc

_REPOSITORY_SETTINGS = (
    ".github/copilot/settings.json",
    ".github/copilot/settings.local.json",
    ".claude/settings.json",
    ".claude/settings.local.json",
)
_DEFINED = re.compile(r"""(?:\bname["']?\s*:|\bdefineTool\()\s*["'`](\w+)["'`]""")
_MAX_CHARS_READ = 2_000_000


def home() -> str:
    return os.environ.get("COPILOT_HOME") or os.path.join(os.path.expanduser("~"), ".copilot")


def _user_settings() -> dict[str, dict[str, Any]]:
    paths = (os.path.join(home(), name) for name in ("config.json", "settings.json"))
    return {path: read_settings(path) for path in paths}


def _list(value: object) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def is_trusted(repo: Repo) -> bool:
    config = read_settings(os.path.join(home(), "config.json"))
    folders = _list(config.get("trustedFolders")) + _list(config.get("trusted_folders"))
    fold = repo.ignores_case()
    inside = (relative_to(repo.root, os.path.realpath(folder), fold=fold) for folder in folders)
    return os.environ.get("COPILOT_ALLOW_ALL") == "true" or any(i is not None for i in inside)


def files_disabling_hooks(repo: Repo) -> list[str]:
    """The repository's settings files that switch every hook off."""
    names = (*_REPOSITORY_SETTINGS, pack_layout.HOOKS)
    return [name for name in names if read_settings(repo.path(name)).get("disableAllHooks") is True]


def hooks_file_problem(repo: Repo) -> str | None:
    """What is wrong with the hooks' file. A team may add entries of its own to it."""
    shipped = pack_layout.text_files(package_files.pack_files())[pack_layout.HOOKS]
    wanted = jsonc.load(shipped)["hooks"]
    try:
        actual = jsonc.load(files.read(repo.path(pack_layout.HOOKS))).get("hooks")
    except ValueError as error:
        return f"{pack_layout.HOOKS} cannot be read: {error}."
    actual = actual if isinstance(actual, dict) else {}
    missing = [
        event
        for event, entries in wanted.items()
        if not isinstance(actual.get(event), list) or any(e not in actual[event] for e in entries)
    ]
    return f"{pack_layout.HOOKS} lacks our entries for {', '.join(missing)}." if missing else None


def user_files_with(key: str) -> list[str]:
    return [path for path, settings in _user_settings().items() if settings.get(key) is True]


def mcp_problem(repo: Repo) -> str | None:
    """Why Copilot would not start our MCP server."""
    try:
        found = (files.read(repo.path(path)) for path in (pack_layout.MCP, pack_layout.ROOT_MCP))
        if not any(mcp_config.SERVER in mcp_config.servers(data) for data in found):
            return f"{pack_layout.MCP} has no server `{mcp_config.SERVER}`"
    except (OSError, ValueError) as error:
        return f"{pack_layout.MCP} cannot be read: {error}"
    for path, settings in _user_settings().items():
        if mcp_config.SERVER in _list(settings.get("disabledMcpServers")):
            return f"{path} lists it under disabledMcpServers"
    return None


def agents_that_need_mcp(repo: Repo) -> list[agents.AgentFile]:
    """Their `tools:` lists name our server, so they would lose the tools to the extension."""
    every = [agents.AgentFile(repo, name, path) for name, path in agents.paths(repo).items()]
    return [
        agent
        for agent in every
        if any(agent.lists_tool(t, "mcp") and not agent.lists_tool(t, "extension") for t in TOOLS)
    ]


def names_in_use(repo: Repo) -> set[str]:
    """The names that the repository's and the person's extensions spell out in their scripts."""
    roots = (repo.path(".github/extensions"), os.path.join(home(), "extensions"))
    folders = [
        os.path.join(root, n) for root in roots for n in files.list_dir(root) if n != "tierkeep"
    ]
    found: set[str] = set()
    for path in [os.path.join(folder, n) for folder in folders for n in files.list_dir(folder)]:
        if path.endswith((".mjs", ".js", ".cjs")) and os.path.isfile(path):
            with suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
                found.update(_DEFINED.findall(file.read(_MAX_CHARS_READ)))
    return found
