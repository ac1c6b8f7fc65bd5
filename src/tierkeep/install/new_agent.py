"""Creates an agent's file and its memory, for `tierkeep agent new`."""

from __future__ import annotations

import json
import re

from tierkeep.install import gitignore
from tierkeep.memory import save, store
from tierkeep.policy import agents, current
from tierkeep.workspace import baseline
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line

_MAX_NAME = 64
_KEBAB = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)[0-9]")
_TEMPLATE = """\
---
name: {title}
description: {description}
{metadata}---

You are the agent {name}. {body}
"""
_WITH_MEMORY = """\
Your memory is loaded when you start, and your mission and rules are in
its core tier. If that is empty, ask the person what you are for, and fill it in with memory_save.\
"""
_BODIES = {
    None: _WITH_MEMORY,
    "domain": f"{_WITH_MEMORY}\nYou do your work yourself, and dispatch no other agent.",
    "task": """\
You do one task as it is given, and put all that matters in your answer.
You have no memory, and dispatch no other agent.""",
    "orchestrator": """\
You hand work to other agents, and put their answers together.
You have no memory, so give each of them all that it needs in its prompt.""",
    "team": f"""{_WITH_MEMORY}
You lead a team to its goal. Its roster and phases are in team-manifest.md, and its milestones in
progress.md. You dispatch only the agents on the roster.""",
}


def check_name(name: str, what: str) -> None:
    if not _KEBAB.fullmatch(name) or len(name) > _MAX_NAME:
        example = (
            re.sub(r"[^a-z0-9]+", "-", name.lower())[:_MAX_NAME].strip("-") or "release-captain"
        )
        raise Refusal(
            f"'{one_line(name, 80)}' cannot name {what}. Use lower-case letters, digits and "
            f"single hyphens, at most {_MAX_NAME}, such as {example}."
        )
    if _WINDOWS_DEVICE.fullmatch(name):
        raise Refusal(f"'{name}' cannot name {what}: Windows could not check its folder out.")


def in_yaml(name: str) -> str:
    """Quote a name, such as 007 or null, that YAML would not read as a string."""
    plain = name[0].isalpha() and name not in ("null", "true", "false", "yes", "no", "on", "off")
    return name if plain else json.dumps(name)


def _agent_file(name: str, description: str | None, kind: str | None) -> str:
    return _TEMPLATE.format(
        name=name,
        title=in_yaml(name),
        description=json.dumps(description or f"The {name} agent.", ensure_ascii=False),
        metadata=f"metadata:\n  kind: {kind}\n" if kind else "",
        body=_BODIES[kind],
    )


def _resolve_kind(repo: Repo, name: str, kind: str | None) -> str | None:
    """An existing agent file is never rewritten, so its kind must agree with the one asked for."""
    existing = agents.find_by_name(repo, name)
    if kind and name == agents.DEFAULT:
        raise Refusal(f"{name} is the session with no custom agent, so it can have no kind.")
    if kind and existing and existing.kind != kind:
        has = f"the kind {existing.kind}" if existing.kind else "no kind"
        raise Refusal(
            f"{existing.path} exists, and has {has}. Nothing was changed. Put `kind: {kind}` under "
            "`metadata:` in its front matter, and run this again."
        )
    return existing.kind if existing else kind


def add(
    repo: Repo,
    name: str,
    description: str | None,
    now: float,
    kind: str | None = None,
    goal: str | None = None,
) -> list[str]:
    """Write what is missing of an agent, and return the paths that changed."""
    check_name(name, "an agent")
    policy, kind = current.load(repo), _resolve_kind(repo, name, kind)
    if goal is not None and kind != "team":
        raise Refusal("Only a team has a goal. Give --kind team, or leave --goal out.")
    written = []
    if kind == "team":  # This comes first, since it may refuse the goal.
        from tierkeep.features.teams import editor

        written += editor.create(repo, policy, name, goal, now)
    if kind not in agents.STATELESS:
        written += save.create(store.AgentMemory(repo, policy, name), now)
    if name != agents.DEFAULT and agents.find_by_name(repo, name) is None:
        path = f"{agents.FOLDER}/{name}.agent.md"
        baseline.write(repo, path, _agent_file(name, description, kind).encode(errors="replace"))
        written.insert(0, path)
    if not written:
        raise Refusal(f"The agent {name} exists already. Nothing was changed.")
    wanted = [path for path in written if path.startswith(agents.FOLDER)]
    if kind not in agents.STATELESS:
        wanted += gitignore.memory_files(policy, [name])
    written = [path for path in written if not policy.is_view(path)]
    return written + gitignore.unignore(repo, wanted, policy.memory_root)
