"""Agent files: which there are, what Copilot calls them, and which tools they list."""

from __future__ import annotations

import os

from tierkeep.hosts.constants import AGENT_FOLDERS, SHELL_TOOL_ALIASES
from tierkeep.workspace import files, front_matter, text_files
from tierkeep.workspace.repo import Repo

DEFAULT = "default"
FOLDER = AGENT_FOLDERS[0]
_SUFFIXES = (".agent.md", ".md")
_DEEPEST = 4
KINDS = ("domain", "task", "orchestrator", "team")
STATELESS = ("task", "orchestrator")


class AgentFile:
    """`title` is the host's name for the agent. `tools` is None where it has them all.

    `kind` is one of KINDS or None. `declared` is what the file says, which may be neither.
    """

    __slots__ = (
        "declared_kind",
        "has_description",
        "kind",
        "labels",
        "name",
        "path",
        "title",
        "tools",
    )

    def __init__(self, repo: Repo, name: str, path: str) -> None:
        self.name = name
        self.path = path
        try:
            fields = _fields(text_files.decode(files.read(repo.path(path)) or b"")[0])
        except (OSError, ValueError):
            fields = {}
        self.title = _scalar(" ".join(fields.get("name", [])).lstrip(">|-+ ")) or name
        self.has_description = fields.get("description", []) not in ([], ["null"], ["~"])
        self.tools = _items(fields["tools"]) if "tools" in fields else None
        self.declared_kind = _scalar(" ".join(_ours(fields, "kind")).lstrip(">|-+ "))
        self.kind = self.declared_kind.lower() if self.declared_kind.lower() in KINDS else None
        self.labels = tuple([label.lower() for label in _items(_ours(fields, "labels")) or ()])

    @property
    def has_memory(self) -> bool:
        return self.kind not in STATELESS

    def lists_tool(self, tool: str, transport: str) -> bool:
        """Whether the agent sees one of our tools through `mcp` or the `extension`."""
        spellings = {"*", tool}
        if transport != "extension":
            spellings |= {"tierkeep", "tierkeep/*", f"tierkeep/{tool}", f"tierkeep-{tool}"}
            spellings |= {"mcp__tierkeep", "mcp__tierkeep__*", f"mcp__tierkeep__{tool}"}
        return self.tools is None or not spellings.isdisjoint(self.tools)

    def has_dispatch_tool(self) -> bool:
        """Whether its `tools` list lets it start a sub-agent."""
        names = ("*", "task", "agent", "custom-agent", "runsubagent")
        return self.tools is None or any(t.lower().rpartition("/")[2] in names for t in self.tools)

    def has_shell(self) -> bool:
        return self.tools is None or any(
            tool == "*" or tool.lower().rpartition("/")[2] in SHELL_TOOL_ALIASES
            for tool in self.tools
        )


def _fields(text: str) -> dict[str, list[str]]:
    """The lines of each top-level key, and of `metadata.KEY`. Hooks cannot import PyYAML."""
    fields = _mapping(front_matter.split(text)[0].split("\n"))
    inner = fields.get("metadata", [])
    if inner and inner[0].lstrip().startswith("{"):
        inner = _entries(" ".join(inner).strip()[1:].removesuffix("}"))
    fields.update({f"metadata.{key}": value for key, value in _mapping(inner).items()})
    return {key: [line.strip() for line in value] for key, value in fields.items()}


def _mapping(lines: list[str]) -> dict[str, list[str]]:
    """The keys of the least indented lines, each with its lines."""
    lines = [text for line in lines if (text := _uncommented(line).rstrip())]
    depth = len(lines[0]) - len(lines[0].lstrip()) if lines else 0
    fields: dict[str, list[str]] = {}
    value: list[str] = []
    for line in lines:
        if line[depth : depth + 1] not in " \t-[]{}" and ":" in line:
            key, _, line = line.partition(":")
            value = fields[_scalar(key)] = []
        if line:
            value.append(line)
    return fields


def _entries(text: str) -> list[str]:
    """What stands between the braces of a mapping, as one line for each key."""
    entries, depth, quote, start = [], 0, "", 0
    for index, char in enumerate(text):
        if quote:
            quote = "" if char == quote else quote
        elif char in "'\"" and text[index - 1 : index] in " :,[":
            quote = char
        elif char == "," and not depth:
            entries.append(text[start:index].strip())
            start = index + 1
        else:
            depth += (char in "[{") - (char in "]}")
    return [*entries, text[start:].strip()]


def _ours(fields: dict[str, list[str]], key: str) -> list[str]:
    return fields.get(f"metadata.{key}") or fields.get(key) or []


def _uncommented(line: str) -> str:
    quote = ""
    for index, char in enumerate(line):
        before = line[index - 1] if index else " "
        if quote:
            quote = "" if char == quote else quote
        elif char in "'\"" and before in " \t[,'":
            quote = char
        elif char == "#" and before in " \t":
            return line[:index]
    return line


def _scalar(text: str) -> str:
    text = text.strip()
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return text[1:-1].replace("''" if text[0] == "'" else '\\"', text[0])
    return text


def _items(lines: list[str]) -> list[str] | None:
    if not lines or lines[0] in ("null", "~"):
        return None
    joined = ",".join([line.removeprefix("- ") for line in lines])
    return [item for part in joined.split(",") if (item := part.strip(" \t[]'\""))]


def _files(repo: Repo, folder: str, depth: int = 0) -> list[str]:
    """Copilot also reads subfolders. The nearest comes first."""
    paths = [f"{folder}/{name}" for name in files.list_dir(repo.path(folder))]
    folders = [p for p in paths if not p.endswith(".md") and depth < _DEEPEST]
    return paths + [path for inner in folders for path in _files(repo, inner, depth + 1)]


def paths(repo: Repo) -> dict[str, str]:
    """Each agent's file, by the agent's name, which is the file's stem."""
    found: dict[str, str] = {}
    for path in [path for folder in AGENT_FOLDERS for path in _files(repo, folder)]:
        name = path.rpartition("/")[2]
        suffix = next((s for s in _SUFFIXES if name.endswith(s)), None)
        if suffix and name.lower() != "readme.md" and is_name(name[: -len(suffix)]):
            found.setdefault(name[: -len(suffix)], path)
    return found


def any_defined(repo: Repo) -> bool:
    return any(os.path.isdir(repo.path(folder)) for folder in AGENT_FOLDERS)


def find_by_name(repo: Repo, name: str) -> AgentFile | None:
    for folder in AGENT_FOLDERS if is_name(name) else ():
        for suffix in _SUFFIXES:
            path = f"{folder}/{name}{suffix}"
            if os.path.isfile(repo.path(path)):
                return AgentFile(repo, name, path)
    nested = None if name == DEFAULT else paths(repo).get(name)
    return AgentFile(repo, name, nested) if nested else None


def load_all(repo: Repo) -> list[AgentFile]:
    return [AgentFile(repo, name, path) for name, path in paths(repo).items()]


def kind_of(repo: Repo, name: str) -> str | None:
    defined = find_by_name(repo, name)
    return defined.kind if defined else None


def has_memory(repo: Repo, name: str) -> bool:
    return kind_of(repo, name) not in STATELESS


def find_by_title(repo: Repo, title: str) -> AgentFile | None:
    """The agent that the host calls `title`, which is the file's `name:` where it has one."""
    likely = find_by_name(repo, title)
    if likely and likely.title == title:
        return likely
    return next((agent for agent in load_all(repo) if agent.title == title), likely)


def is_name(text: str) -> bool:
    """Whether a text can name an agent, and so a folder."""
    return (
        0 < len(text) <= 100
        and text.isprintable()
        and text not in ("_scopes", "_workflows")
        and text == text.strip(" .")
        and not any(char in text for char in '/\\:*?"<>|')
    )
