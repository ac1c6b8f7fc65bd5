"""Turns a lesson about a command into a Markdown rule, which denies that command every time."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import yaml

from tierkeep.install import manifest
from tierkeep.install.policy_compiler import compile_policy
from tierkeep.memory import command_lessons, store
from tierkeep.memory.notes.note import slug
from tierkeep.memory.recall import lookup
from tierkeep.policy import current, rule_files
from tierkeep.workspace import files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text import pretty_json
from tierkeep.workspace.text.sanitizer import one_line, sanitize

if TYPE_CHECKING:
    from tierkeep.memory.search.items import Item


def _find(repo: Repo, entry_id: str) -> Item:
    policy = current.load(repo)
    for agent in store.agents_with_memory(repo, policy):
        for item in lookup.by_id(store.AgentMemory(repo, policy, agent), [entry_id]):
            return item
    raise Refusal(
        f"There is no entry '{one_line(entry_id, 40)}'. `tierkeep status` lists the lessons that "
        "have held a call, and `tierkeep recall` finds any."
    )


def from_lesson(repo: Repo, entry_id: str) -> str:
    """Write the rule and compile the policy. Returns the rule's path."""
    item = _find(repo, entry_id)
    avoid, instead = command_lessons.of(lookup.fields_of(item))
    if not avoid:
        raise Refusal(f"Entry {entry_id} has no `avoid`, so it names no command to deny.")
    name = f"avoid-{slug(avoid)}-{slug(entry_id)}"
    keys = {"event": "bash", "action": "block", "avoid": avoid, "instead": instead}
    header = yaml.safe_dump({k: v for k, v in keys.items() if v}, sort_keys=False, width=1000)
    path, data = (
        f"{rule_files.FOLDER}/{name}.md",
        f"---\n{header}---\n\n{sanitize(item['text'], 4000)}\n".encode(),
    )
    if os.path.lexists(repo.path(path)):
        raise Refusal(f"{path} has that rule already. Edit it there, or delete it first.")
    source = files.read(repo.path(current.SOURCE)) or b""
    flows = dict(sorted({**rule_files.read(repo), path: data}.items()))
    compiled = compile_policy(source, flows, manifest.team_skills(repo))
    if problem := next((text for text in compiled.get("unsupported", []) if path in text), None):
        raise Refusal(f"Nothing was written. {problem}")
    files.write(repo.path(path), data)
    current.store_compiled(repo, pretty_json.dump(compiled))
    return path
