"""`tierkeep pipeline add`: a pipeline that comes with the pack, and its agents."""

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
    pack = {
        p[len(_SHIPPED) :]: d
        for p, d in package_files.pack_files().items()
        if p.startswith(_SHIPPED)
    }
    known = [path.removesuffix(".yml") for path in pack if "/" not in path]
    if name not in known:
        raise Refusal(
            f"No pipeline '{one_line(name, 60)}' is shipped. {suggestion_or_list(name, known)}"
        )
    missing = {} if name in definitions.paths(repo) else {f"{PIPELINES}/{name}.yml": f"{name}.yml"}
    cast = {p.split("/")[1].split(".")[0]: p for p in sorted(pack) if p.startswith(f"{name}/")}
    for agent, source in cast.items():
        if agents.find_by_name(repo, agent) is None:
            missing[f"{agents.FOLDER}/{agent}.agent.md"] = source
    for path, source in missing.items():
        baseline.write(repo, path, pack[source])
    written, keepers = list(missing), [agent for agent in cast if agents.has_memory(repo, agent)]
    for agent in keepers:
        written += save.create(store.AgentMemory(repo, policy, agent), now)
    wanted = [*missing, *gitignore.memory_files(policy, keepers)]
    return written + gitignore.unignore(repo, wanted, policy.memory_root)
