"""Whether the front matter of skills and agent files is sound."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tierkeep.hosts.constants import SKILL_FOLDERS
from tierkeep.policy import agents, current
from tierkeep.workspace import files, front_matter, text_files
from tierkeep.workspace.errors import Refusal, describe_os_error
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line

SKILLS = SKILL_FOLDERS[0]
_DEEPEST = 8
MAX_BYTES = 500_000
# Takes a file's name and bytes, and gives the YAML value or a Refusal.
ReadYaml = Callable[[str, bytes], object]
# The text fields of the Agent Skills specification: whether each is required, and its length.
_SKILL_FIELDS = {
    "name": (True, 64),
    "description": (True, 1024),
    "compatibility": (False, 500),
    "license": (False, MAX_BYTES),
}


def read_markdown(repo: Repo, path: str) -> str:
    """A Markdown file, with plain line ends."""
    real = repo.path(path)
    try:
        if not os.path.isfile(real) or os.path.getsize(real) > MAX_BYTES:
            raise ValueError(f"it is not a file of at most {MAX_BYTES:,} bytes")
        text = text_files.repair_stray_bytes(text_files.decode(files.read(real) or b"")[0])
    except (OSError, ValueError) as error:
        cause = describe_os_error(error) if isinstance(error, OSError) else error
        raise Refusal(f"{path} cannot be read: {cause}.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def body_of(text: str) -> str:
    """With blank lines for the front matter, so that lines keep their numbers."""
    return front_matter.split(text)[1]


def _fields(path: str, text: str, read_yaml: ReadYaml) -> dict[str, Any] | None:
    if not text.lstrip().startswith("---"):
        return None
    if not (header := front_matter.split(text)[0]):
        raise Refusal(f"{path} has front matter that no `---` line closes.")
    fields = read_yaml(path, header.encode()) or {}
    if not isinstance(fields, dict):
        raise Refusal(f"{path} has front matter that is not a set of keys.")
    return fields


def is_skill_name(name: str) -> bool:
    return name == name.lower() and all(part.isalnum() for part in name.split("-"))


def _skill_errors(folder: str, fields: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for key, (required, longest) in _SKILL_FIELDS.items():
        value = fields.get(key)
        if value is None and required:
            yield "front-matter", f"has no `{key}`"
        elif value is not None and not (isinstance(value, str) and value.strip()):
            yield "front-matter", f"has a `{key}` that is empty or is not text"
        elif value is not None and len(value.strip()) > longest:
            kind = key if required else "front-matter"
            yield kind, f"has a `{key}` of more than {longest:,} characters"
    if isinstance(name := fields.get("name"), str):
        if not is_skill_name(name):
            yield (
                "name",
                "has a `name` that is not lower-case letters and digits with single hyphens",
            )
        elif text_files.normalize_unicode(name) != text_files.normalize_unicode(folder):
            yield "name", "has a `name` that is not its folder's"
    if not isinstance(fields.get("metadata") or {}, dict):
        yield "front-matter", "has `metadata` that is not a set of keys"


class Skill:
    """`errors` are those of its front matter, each with its kind."""

    def __init__(self, repo: Repo, path: str, read_yaml: ReadYaml) -> None:
        self.path = path
        self.folder = path.rpartition("/")[0]
        self.text = ""
        self.fields: dict[str, Any] = {}
        folder_name = self.folder.rpartition("/")[2]
        try:
            self.text = read_markdown(repo, path)
            if (fields := _fields(path, self.text, read_yaml)) is None:
                needs = "which needs `name` and `description`"
                raise Refusal(f"{path} does not start with front matter, {needs}.")
            self.fields = fields
            self.errors = [(k, f"{path} {f}.") for k, f in _skill_errors(folder_name, fields)]
        except Refusal as refusal:
            self.errors = [("front-matter", str(refusal))]
        self.name = self._line("name") or folder_name
        self.description = self._line("description")

    def _line(self, key: str) -> str:
        value = self.fields.get(key)
        return " ".join(value.split()) if isinstance(value, str) else ""


def _skill_files(repo: Repo, folder: str, seen: set[str]) -> Iterator[str]:
    real = os.path.realpath(repo.path(folder))
    if real in seen or folder.count("/") > _DEEPEST or not os.access(real, os.R_OK):
        return
    seen.add(real)
    names = files.list_dir(real)
    own = [f"{folder}/{name}" for name in names if name.lower() == "skill.md"]
    yield from own
    for name in names if not own or folder in SKILL_FOLDERS else ():
        yield from _skill_files(repo, f"{folder}/{name}", seen)


def skill_paths(repo: Repo, folders: Iterable[str] = (SKILLS,)) -> list[str]:
    """The path of each skill's file, however its name is spelled. Folders may group skills."""
    seen: set[str] = set()  # one folder is often a link to another
    return [path for folder in folders for path in _skill_files(repo, folder, seen)]


def skill_errors(repo: Repo, read_yaml: ReadYaml) -> Iterator[str]:
    """The other folders are shared with other programs, so only `skill lint` judges them."""
    for path in skill_paths(repo):
        yield from (message for _, message in Skill(repo, path, read_yaml).errors)


def _agent_errors(fields: dict[str, Any]) -> Iterator[str]:
    for key in ("name", "description"):
        if isinstance(fields.get(key), list | dict):
            yield f"has a `{key}` that is not text"
    tools = fields.get("tools") or []
    if not all(isinstance(tool, str) for tool in (tools if isinstance(tools, list) else [tools])):
        yield "has `tools` that are not a list of names"


def agent_errors(repo: Repo, read_yaml: ReadYaml) -> Iterator[str]:
    titles: dict[str, str] = {}
    for name, path in agents.paths(repo).items():
        if not path.startswith(agents.FOLDER):
            continue  # another program's folder, with that program's looser YAML
        try:
            fields = _fields(path, read_markdown(repo, path), read_yaml) or {}
        except Refusal as refusal:
            yield str(refusal)
            continue
        yield from (f"{path} {error}." for error in _agent_errors(fields))
        agent = agents.AgentFile(repo, name, path)
        if agent.declared_kind and not agent.kind:
            yield (
                f"{path} has the kind '{one_line(agent.declared_kind, 60)}', so it is held to "
                f"none. The kinds are: {', '.join(agents.KINDS)}."
            )
        first = titles.setdefault(agent.title, path)
        if first != path:
            yield f"{path} has the same `name` as {first}, so the two would share one memory."


def agent_notes(repo: Repo) -> Iterator[str]:
    for name, path in agents.paths(repo).items():
        agent = agents.AgentFile(repo, name, path)
        folder = f"{current.load(repo).memory_root}/{name}"
        if not agent.has_description and path.startswith(agents.FOLDER):
            yield f"{path} has no `description`, so Copilot does not load it."
        if agent.kind != "team" and os.path.isfile(repo.path(f"{folder}/team-manifest.md")):
            yield f"{folder}/team-manifest.md is not used, since {path} has no `kind: team`."
        if not agent.has_memory:
            if os.path.isdir(repo.path(folder)):
                yield f"{folder} is not used, since {path} declares the kind {agent.kind}."
        elif not agent.lists_tool("memory_save", "mcp"):
            yield f'The `tools:` list of {path} hides our tools. Add "tierkeep/*" to it.'
