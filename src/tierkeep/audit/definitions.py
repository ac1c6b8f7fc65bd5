"""Whether the front matter of skills and agent files is sound."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from typing import Any

from tierkeep.policy import agents
from tierkeep.workspace import decoding, files
from tierkeep.workspace.errors import Refusal, explain
from tierkeep.workspace.repo import Repo

SKILLS = ".github/skills"
MAX_BYTES = 500_000
# Takes a file's name and bytes, and gives the YAML value or a Refusal.
ReadYaml = Callable[[str, bytes], object]
_FRONT_MATTER = re.compile(r"(---[ \t]*\n.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
# The text fields of the Agent Skills specification: whether each is required, and its length.
_SKILL_FIELDS = {
    "name": (True, 64),
    "description": (True, 1024),
    "compatibility": (False, 500),
    "license": (False, MAX_BYTES),
}


def _front_matter(repo: Repo, path: str, read_yaml: ReadYaml) -> dict[str, Any] | None:
    real = repo.path(path)
    try:
        if not os.path.isfile(real) or os.path.getsize(real) > MAX_BYTES:
            raise ValueError(f"it is not a file of at most {MAX_BYTES:,} bytes")
        text = decoding.legible(decoding.decode(files.read(real) or b"")[0])
    except (OSError, ValueError) as error:
        cause = explain(error) if isinstance(error, OSError) else error
        raise Refusal(f"{path} cannot be read: {cause}.") from None
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if not text.startswith("---"):
        return None
    if not (found := _FRONT_MATTER.match(text)):
        raise Refusal(f"{path} has front matter that no `---` line closes.")
    # The opening line is YAML too, and keeps the line numbers of errors right.
    fields = read_yaml(path, found[1].encode()) or {}
    if not isinstance(fields, dict):
        raise Refusal(f"{path} has front matter that is not a set of keys.")
    return fields


def _skill_faults(folder: str, fields: dict[str, Any]) -> Iterator[str]:
    for key, (required, longest) in _SKILL_FIELDS.items():
        value = fields.get(key)
        if value is None and required:
            yield f"has no `{key}`"
        elif value is not None and not (isinstance(value, str) and value.strip()):
            yield f"has a `{key}` that is empty or is not text"
        elif value is not None and len(value.strip()) > longest:
            yield f"has a `{key}` of more than {longest:,} characters"
    if isinstance(name := fields.get("name"), str):
        if name != name.lower() or not all(part.isalnum() for part in name.split("-")):
            yield "has a `name` that is not lower-case letters and digits with single hyphens"
        elif decoding.composed(name) != decoding.composed(folder):
            yield "has a `name` that is not its folder's"
    if not isinstance(fields.get("metadata") or {}, dict):
        yield "has `metadata` that is not a set of keys"


def skills(repo: Repo) -> list[str]:
    """The path of each skill's file, however its name is spelled."""
    return [
        f"{SKILLS}/{folder}/{name}"
        for folder in files.names(repo.path(SKILLS))
        for name in files.names(repo.path(f"{SKILLS}/{folder}"))
        if name.lower() == "skill.md"
    ]


def skill_faults(repo: Repo, read_yaml: ReadYaml) -> Iterator[str]:
    for path in skills(repo):
        try:
            fields = _front_matter(repo, path, read_yaml)
        except Refusal as refusal:
            yield str(refusal)
            continue
        if fields is None:
            yield f"{path} does not start with front matter, which needs `name` and `description`."
        else:
            yield from (f"{path} {fault}." for fault in _skill_faults(path.split("/")[-2], fields))


def _agent_faults(fields: dict[str, Any]) -> Iterator[str]:
    for key in ("name", "description"):
        if isinstance(fields.get(key), list | dict):
            yield f"has a `{key}` that is not text"
    tools = fields.get("tools") or []
    if not all(isinstance(tool, str) for tool in (tools if isinstance(tools, list) else [tools])):
        yield "has `tools` that are not a list of names"


def agent_faults(repo: Repo, read_yaml: ReadYaml) -> Iterator[str]:
    titles: dict[str, str] = {}
    for name, path in agents.paths(repo).items():
        if not path.startswith(agents.FOLDER):
            continue  # another program's folder, with that program's looser YAML
        try:
            fields = _front_matter(repo, path, read_yaml) or {}
        except Refusal as refusal:
            yield str(refusal)
            continue
        yield from (f"{path} {fault}." for fault in _agent_faults(fields))
        first = titles.setdefault(agents.AgentFile(repo, name, path).title, path)
        if first != path:
            yield f"{path} has the same `name` as {first}, so the two would share one memory."


def agent_notes(repo: Repo) -> Iterator[str]:
    for name, path in agents.paths(repo).items():
        agent = agents.AgentFile(repo, name, path)
        if not agent.lists("memory_save", "mcp"):
            yield f'The `tools:` list of {path} hides our tools. Add "tierkeep/*" to it.'
