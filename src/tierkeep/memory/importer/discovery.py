"""Finds memory that other tools left in a repository, and that no session loads."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from tierkeep.hosts.constants import INSTRUCTION_FILES
from tierkeep.memory import file_names, store
from tierkeep.memory.importer import placement, source
from tierkeep.policy import agents, definition_checks
from tierkeep.policy.model import Policy
from tierkeep.workspace import files, front_matter
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo

# Only the places where agents keep files are read, since docs/memory.md is likely to be a manual.
_TOOL_FOLDERS = (
    ".github", ".github/instructions", ".agents", ".ai", ".aim", ".claude", ".codex", ".copilot",
    ".cursor", ".gemini", ".mcp", ".vscode", ".windsurf",
)  # fmt: skip
_MEMORY_FOLDERS = (
    "memory-bank", "memory_bank", ".memory-bank", "docs/memory-bank", "cline_docs", ".memory",
    ".serena/memories", ".kilocode/rules/memory-bank",
    *[f"{tool}/{name}" for tool in _TOOL_FOLDERS for name in ("memory", "memories", "memory-bank")],
)  # fmt: skip
# Claude Code keeps a folder here for each sub-agent.
_PER_AGENT_FOLDERS = (".claude/agent-memory", ".claude/agent-memory-local")
_MCP_SETTINGS = (".mcp.json", ".vscode/mcp.json", ".cursor/mcp.json", ".github/mcp.json")
_GRAPH_SETTING = re.compile(r'"MEMORY_FILE_PATH"\s*:\s*"(?:\$\{workspaceFolder\}/)?([^"\0]+)"')
_MEMORY_FILE = re.compile(
    r"(?:\.?memory|memories|.+[-_]memory|memory[-_].+(?=\.instructions))"
    r"(?:(?:\.instructions)?\.md|\.jsonl?|\.db|\.sqlite3?)",
    re.IGNORECASE,
)
_DAILY_NOTE = re.compile(r"\d{4}-\d\d-\d\d.*\.md")


@dataclass(frozen=True)
class FoundMemory:
    """`path` is a file or a folder. `agent` is set if `import` would choose the wrong one."""

    path: str
    agent: str = ""

    def import_arguments(self, repo: Repo) -> list[str]:
        """The words after `tierkeep`, for the folder that the person is in."""
        path = os.path.relpath(repo.path(self.path))
        path = os.path.join(os.curdir, path) if path.startswith("-") else path
        return ["import", path, *(["--agent", self.agent] if self.agent else [])]


def _text(repo: Repo, path: str) -> str:
    with suppress(Refusal):
        return definition_checks.read_markdown(repo, path)
    return ""


def _names(repo: Repo, folder: str) -> list[str]:
    with suppress(OSError):
        return sorted(files.list_dir(repo.path(folder)))
    return []


def _is_memory_in_root(repo: Repo, name: str) -> bool:
    """The project's own files are here too, such as shared-memory.md or a program's memory.json."""
    if name.lower() in ("memory.md", ".memory.md", "memories.md", "soul.md"):
        return True
    if name.lower().endswith((".json", ".jsonl")) and re.search("memory|graph", name.lower()):
        with suppress(OSError):
            if os.path.isfile(repo.path(name)):
                with open(repo.path(name), "rb") as file:
                    return b'"entityType"' in file.read(4096)
    owner = re.fullmatch(r"(.+)[-_]memory\.md", name, re.IGNORECASE)
    return bool(owner and agents.find_by_name(repo, owner[1]))


def _candidates(repo: Repo, policy: Policy) -> Iterator[FoundMemory]:
    yield from (FoundMemory(name) for name in _names(repo, ".") if _is_memory_in_root(repo, name))
    for folder in (policy.memory_root, *_TOOL_FOLDERS):
        for name in filter(_MEMORY_FILE.fullmatch, _names(repo, folder)):
            is_instructions = name.lower().endswith(".instructions.md")
            header = front_matter.split(_text(repo, f"{folder}/{name}"))[0] * is_instructions
            # The host loads an instructions file that says which files it applies to.
            if not re.search(r"^applyTo\s*:", header, re.MULTILINE):
                yield FoundMemory(f"{folder}/{name}")
    yield from map(FoundMemory, _MEMORY_FOLDERS)
    if any(map(_DAILY_NOTE.fullmatch, _names(repo, "memory"))):
        yield FoundMemory("memory")
    for folder in _PER_AGENT_FOLDERS:
        for name in filter(agents.is_name, _names(repo, folder)):
            yield FoundMemory(f"{folder}/{name}", name)
    for settings in _MCP_SETTINGS:
        for path in _GRAPH_SETTING.findall(_text(repo, settings)):
            if inside := repo.relative(os.path.join(repo.root, path)):
                yield FoundMemory(inside)


def find(repo: Repo, policy: Policy) -> list[FoundMemory]:
    """Return what `import` can read, and no agent has yet."""
    root = policy.memory_root
    ours = (root, f"{root}/{file_names.PROJECT}", f"{root}/{file_names.USER}")
    included = re.findall(
        r"(?<!\S)@(?:\./)?(\S*\w)", "\n".join(_text(repo, name) for name in INSTRUCTION_FILES)
    )
    seen = {os.path.realpath(repo.path(path)) for path in (*ours, *INSTRUCTION_FILES, *included)}

    @functools.cache
    def existing_texts() -> set[str]:
        texts: set[str] = set()
        for agent in store.known_agents(repo, policy):
            with suppress(Refusal, OSError):  # `tierkeep audit` reports it.
                texts.update(placement.existing_texts(store.AgentMemory(repo, policy, agent)))
        return texts

    found = []
    for candidate in _candidates(repo, policy):
        real = os.path.realpath(repo.path(candidate.path))
        if real in seen or not os.path.exists(real) or repo.relative(real) is None:
            continue
        seen.add(real)
        with suppress(Refusal, OSError):  # There is no command to name for an unreadable file.
            if not placement.is_imported(source.read(real), existing_texts()):
                found.append(candidate)
    return found
