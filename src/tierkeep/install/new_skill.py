"""`tierkeep skill new`: a skill's file, with a folder for references and one for scripts."""

from __future__ import annotations

import json
import os

from tierkeep.hosts.constants import SKILL_FOLDERS
from tierkeep.install import gitignore, new_agent
from tierkeep.policy import definition_checks
from tierkeep.workspace import files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo

_LONGEST_DESCRIPTION = 1024
_TEMPLATE = """\
---
name: {name}
description: {description}
---

# {title}

Say in a line what this skill achieves.

## Steps

1. Give each step as an order, with the command or tool that it needs.
2. Say how to tell that it worked, and what to do if it did not.

Put detail that few tasks need in `references/`, and link to it from here. Put steps that need no
judgement in `scripts/`.
"""


def _quoted(text: str) -> str:
    """In the quotes that prettier would choose."""
    if '"' in text or "\\" in text:
        return "'" + text.replace("'", "''") + "'"
    return json.dumps(text, ensure_ascii=False)


def _text(name: str, description: str | None) -> str:
    title = name.replace("-", " ")
    description = " ".join((description or f'Use it when someone says "{title}".').split())
    if not description.isprintable() or not 0 < len(description) <= _LONGEST_DESCRIPTION:
        raise Refusal(f"A description is 1 to {_LONGEST_DESCRIPTION:,} characters of plain text.")
    return _TEMPLATE.format(
        name=new_agent.in_yaml(name),
        description=_quoted(description),
        title=title.capitalize(),
    )


def add(repo: Repo, name: str, description: str | None) -> list[str]:
    """Returns the paths that changed."""
    new_agent.check_name(name, "a skill")
    folder = f"{definition_checks.SKILLS}/{name}"
    every = definition_checks.skill_paths(repo, SKILL_FOLDERS)
    if taken := [path for path in every if path.split("/")[-2] == name]:
        raise Refusal(f"The skill {name} exists already, as {taken[0]}. Nothing was changed.")
    if repo.relative(repo.path(folder)) is None:
        raise Refusal(f"Nothing was written: {folder} leads out of the repository, by a link.")
    # Git keeps no empty folder.
    wanted = {f"{folder}/{inner}/.gitkeep": "" for inner in ("references", "scripts")}
    wanted[f"{folder}/SKILL.md"] = _text(name, description)
    written = [path for path in wanted if not os.path.lexists(repo.path(path))]
    for path in written:
        files.write(repo.path(path), wanted[path].encode())
    return sorted(written) + gitignore.unignore(repo, written, folder)
