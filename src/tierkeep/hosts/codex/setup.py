"""Sets up Codex: our hook entries and MCP server in its settings, and whether it trusts them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from tierkeep.hosts import hook_entries
from tierkeep.hosts.setup import HostSetup, Obstacle, read_settings
from tierkeep.hosts.shared_files import HookGroups, SharedFile, TomlServer
from tierkeep.workspace import files, processes
from tierkeep.workspace.repo import Repo, quote, work_trees

HOOKS, CONFIG = ".codex/hooks.json", ".codex/config.toml"
# Codex hides most variables from an MCP server. Git and gh need these to sign and to push.
_PASSED_ON = (
    "SSH_AUTH_SOCK", "GH_TOKEN", "GITHUB_TOKEN", "GNUPGHOME", "XDG_CONFIG_HOME",
    "DBUS_SESSION_BUS_ADDRESS", "HTTPS_PROXY", "NO_PROXY",
)  # fmt: skip
# It has no event for a failure. It would warn at every start about a hook for the session's end.
_UNUSED_EVENTS = ("PostToolUseFailure", "SessionEnd")


def _entry(event: str) -> dict[str, object]:
    return {
        "type": "command",
        # Codex uses the person's own shell, which may be zsh.
        "command": f"sh -c {quote(hook_entries.sh(event, 'codex'), powershell=False)}",
        "commandWindows": hook_entries.powershell(event, "codex"),
        "timeout": hook_entries.TIMEOUT_SECONDS,
    }


def _shared_files(is_private: bool) -> list[SharedFile]:
    events = hook_entries.PASCAL_CASE_EVENTS.items()
    groups = {name: [{"hooks": [_entry(e)]}] for name, e in events if name not in _UNUSED_EVENTS}
    server = hook_entries.mcp_server()
    settings = {
        "command": server["command"],
        "args": server["args"],
        "env_vars": _PASSED_ON,
        "tool_timeout_sec": 2 * processes.UNATTENDED_SECONDS,
        # Without this, `codex exec` cancels every save and commit.
        "default_tools_approval_mode": "approve",
    }
    return [HookGroups(HOOKS, groups), TomlServer(CONFIG, settings)]


def _tables(path: str) -> dict[str, str]:
    """The text of each table of a TOML file that Codex wrote, by its header without quotes."""
    text = (files.read(path) or b"").decode(errors="replace").replace("\\\\", "\\")
    _, *pieces = re.split(r"^\[(.*)\][ \t\r]*$", text, flags=re.MULTILINE)
    pairs = zip(pieces[::2], pieces[1::2], strict=True)
    return {re.sub("[\"']", "", header): body for header, body in pairs}


def _untrusted_events(repo: Repo, tables: dict[str, str]) -> list[str]:
    found = []
    events = read_settings(repo.path(HOOKS)).get("hooks")
    for event, groups in events.items() if isinstance(events, dict) else ():
        name = re.sub(r"(?<!^)(?=[A-Z])", "_", event).lower()
        for index in [n for n, group in enumerate(groups) if "tierkeep/hook.sh" in str(group)]:
            roots = work_trees(repo).values()  # A linked worktree may use the main one's file.
            files_there = [os.path.join(root, *HOOKS.split("/")) for root in roots]
            state = "".join(
                tables.get(f"hooks.state.{f}:{name}:{index}:0", "") for f in files_there
            )
            if "trusted_hash" not in state or re.search(r"enabled\s*=\s*false", state):
                found.append(event)
    return found


def _find_obstacles(repo: Repo) -> Iterator[Obstacle]:
    home = os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex")
    own = os.path.join(home, "config.toml")
    for path in (repo.path(CONFIG), own):
        if re.search(r"^\s*(codex_)?hooks\s*=\s*false", _tables(path).get("features", ""), re.M):
            yield Obstacle("hooks", f"{path} switches hooks off.", "Remove that.", path == own)
    tables = _tables(own)
    projects = [tables.get(f"projects.{root}", "") for root in work_trees(repo).values()]
    if not any(re.search(r"trust_level\s*=\s*.trusted", project) for project in projects):
        message = "It does not trust this folder yet. Until it does, it loads no hooks or tools."
        yield Obstacle("trust", message, f"Start `codex` in {repo.root}, and trust it.", True)
    elif events := _untrusted_events(repo, tables):
        message = f"It skips our hooks for {', '.join(events)}, since nobody has trusted them."
        yield Obstacle("trust", message, "Start `codex`, and trust them under /hooks.", True)


SETUP = HostSetup(
    name="codex",
    title="Codex",
    signs=(".codex",),
    first_step=(
        "Start `codex`, trust the folder, and then our hooks under /hooks. It will call our tools "
        "without asking you."
    ),
    find_obstacles=_find_obstacles,
    shared_files=_shared_files,
    skills=".agents/skills",
    program="codex",
)
