"""What `init --host` adds for a host, and what `doctor` checks. Each host has one `HostSetup`."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from tierkeep.hosts.shared_files import SharedFile
from tierkeep.workspace import files
from tierkeep.workspace.imports import import_by_name
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text import jsonc

_SETUPS = {"vscode": "copilot.vscode_setup", "claude": "claude.setup", "codex": "codex.setup"}
NAMES = tuple(_SETUPS)


@dataclass(frozen=True)
class Obstacle:
    """Something that keeps a host from running our hooks or tools."""

    topic: str
    message: str
    fix: str
    # Whether it is the person's own to clear, and so is no problem to one who uses another host.
    is_personal: bool = False


@dataclass(frozen=True)
class HostSetup:
    name: str
    title: str
    # If a repository has one of these, somebody there uses this host.
    signs: tuple[str, ...]
    # What a person does after `init`.
    first_step: str
    find_obstacles: Callable[[Repo], Iterator[Obstacle]]
    # Its settings files, for the team's install or for a private one.
    shared_files: Callable[[bool], list[SharedFile]] = lambda is_private: []
    # Whether it takes its MCP servers from .mcp.json.
    reads_root_mcp: bool = False
    # Where it looks for skills, unless that is .github/skills.
    skills: str = ""
    # Its command, if it has one. `hosts/NAME/offline.py` then runs it against a scripted model.
    program: str = ""

    def find_program(self) -> str | None:
        return shutil.which(os.environ.get(f"{self.program.upper()}_BIN") or self.program)


def named(names: Iterable[str]) -> list[HostSetup]:
    wanted = set(names)
    return [import_by_name(f"hosts.{_SETUPS[name]}.SETUP") for name in NAMES if name in wanted]


def read_settings(path: str) -> dict[str, Any]:
    """A file that is missing or unreadable sets nothing."""
    try:
        return jsonc.load(files.read(path))
    except (OSError, ValueError):
        return {}
