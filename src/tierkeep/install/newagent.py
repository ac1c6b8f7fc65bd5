"""`tierkeep agent new`: an agent's file and its memory."""

from __future__ import annotations

import json
import re

from tierkeep.install import ignoring
from tierkeep.memory import saving, store
from tierkeep.policy import agents, current
from tierkeep.secrets.quoting import one_line
from tierkeep.workspace import baseline
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo

_LONGEST = 64
_KEBAB = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)[0-9]")
_TEMPLATE = """\
---
name: {title}
description: {description}
---

You are the agent {name}. Your memory is loaded when you start, and your mission and rules are in
its core tier. If that is empty, ask the person what you are for, and fill it in with memory_save.
"""


def check_name(name: str, of: str) -> None:
    if not _KEBAB.fullmatch(name) or len(name) > _LONGEST:
        like = re.sub(r"[^a-z0-9]+", "-", name.lower())[:_LONGEST].strip("-") or "release-captain"
        raise Refusal(
            f"'{one_line(name, 80)}' cannot name {of}. Use lower-case letters, digits and "
            f"single hyphens, at most {_LONGEST}, such as {like}."
        )
    if _WINDOWS_DEVICE.fullmatch(name):
        raise Refusal(f"'{name}' cannot name {of}: Windows could not check its folder out.")


def add(repo: Repo, name: str, description: str | None, now: float) -> list[str]:
    """Write what is missing of an agent, and return the paths that changed."""
    check_name(name, "an agent")
    policy = current.load(repo)
    written = saving.create(store.Memory(repo, policy, name), now)
    if name != agents.DEFAULT and agents.named(repo, name) is None:
        path = f"{agents.FOLDER}/{name}.agent.md"
        # YAML would read a name such as 007 or null as something else.
        plain = name[0].isalpha() and name not in (
            "null",
            "true",
            "false",
            "yes",
            "no",
            "on",
            "off",
        )
        text = _TEMPLATE.format(
            name=name,
            title=name if plain else json.dumps(name),
            description=json.dumps(description or f"The {name} agent.", ensure_ascii=False),
        )
        baseline.write(repo, path, text.encode(errors="replace"))
        written.insert(0, path)
    if not written:
        raise Refusal(f"The agent {name} exists already. Nothing was changed.")
    wanted = [
        *[path for path in written if path.startswith(agents.FOLDER)],
        *ignoring.memory_files(policy, [name]),
    ]
    return written + ignoring.unignore(repo, wanted, policy.memory_root)
