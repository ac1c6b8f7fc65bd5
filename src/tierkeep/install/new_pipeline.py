"""Copies a shipped pipeline and its agents into the repository, for `tierkeep pipeline add`."""

from __future__ import annotations

from tierkeep.features.pipelines import control, definitions
from tierkeep.install import gitignore
from tierkeep.memory import save, store
from tierkeep.policy import agents
from tierkeep.policy.model import Policy
from tierkeep.workspace import baseline, package_files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import PIPELINES, Repo
from tierkeep.workspace.suggestions import suggestion_or_list
from tierkeep.workspace.text.sanitizer import one_line

_SHIPPED = "safety/pipelines/"


def add(repo: Repo, policy: Policy, name: str, now: float) -> list[str]:
    """Write what is missing, and return the paths that changed."""
    control.require_human_operator(repo, "adds a pipeline")
    every = package_files.pack_files()
    pack = {path.removeprefix(_SHIPPED): every[path] for path in every if path.startswith(_SHIPPED)}
    known = [path.removesuffix(".yml") for path in pack if "/" not in path]
    if name not in known:
        raise Refusal(
            f"No pipeline '{one_line(name, 60)}' is shipped. {suggestion_or_list(name, known)}"
        )
    missing = {} if name in definitions.paths(repo) else {f"{PIPELINES}/{name}.yml": f"{name}.yml"}
    agent_files = {
        p.split("/")[1].split(".")[0]: p for p in sorted(pack) if p.startswith(f"{name}/")
    }
    for agent, source in agent_files.items():
        if agents.find_by_name(repo, agent) is None:
            missing[f"{agents.FOLDER}/{agent}.agent.md"] = source
    for path, source in missing.items():
        baseline.write(repo, path, pack[source])
    written = list(missing)
    with_memory = [agent for agent in agent_files if agents.has_memory(repo, agent)]
    for agent in with_memory:
        written += save.create(store.AgentMemory(repo, policy, agent), now)
    wanted = [*missing, *gitignore.memory_files(policy, with_memory)]
    return written + gitignore.unignore(repo, wanted, policy.memory_root)
