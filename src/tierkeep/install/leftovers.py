"""What stays after `uninstall`: the memory, people's files, and which of those stop working."""

from __future__ import annotations

import os
import re
from collections.abc import Collection

from tierkeep.features.cron import cron_file
from tierkeep.hosts.copilot import pack_layout
from tierkeep.install.plan import plain_file
from tierkeep.policy import rule_files
from tierkeep.policy.model import Policy
from tierkeep.workspace import files, processes
from tierkeep.workspace.repo import PACK, PIPELINES, Repo

# In local state.
_HOLDS_MEMORY = {
    "journal": "the history of writes",
    "waiting": "saves that wait, which are written once Tierkeep is back",
    "per-clone": "a spare copy of this clone's own tiers",
    "aside": "versions that the guard set aside",
    "requests": "requests to a person",
    "carried.json": "memory that a git step held when it was cut short",
    "undelivered": "memory that a git step could not put back",
    "servers": "the working state of servers that use the library",
}
_DISCARDED = "what git steps discarded, secrets too. Its commits are under refs/tierkeep/kept"
_BREAKS = {
    pack_layout.HOOKS: "in other clones its entries for Tierkeep will hold calls up. Take them out",
    pack_layout.MCP: "its server `tierkeep` will not start. Take it out",
    pack_layout.LAUNCHER: "it has no engine to start. Delete it",
    pack_layout.EXTENSION: "it has no tools to offer. Delete its folder",
    cron_file.FILE: "nothing runs its jobs. Stop `cron serve`, and take `cron tick` out of crontab",
}
_FOLDERS_BREAK = {
    f"{rule_files.FOLDER}/": "nothing enforces this rule",
    f"{PIPELINES}/": "nothing runs this pipeline",
}
RUNS_TIERKEEP = "it runs Tierkeep, which will not be there"
_RUNS_IT = r"tierkeep/run\.py|tierkeep-check|(^|[^[:alnum:]/.-])tierkeep [a-z]+"
_USES_TOOLS = re.compile(rb"\b(memory_(save|load|log|recall)|dev_commit|finish_step)\b")


def _below(repo: Repo, folder: str) -> list[str]:
    return sorted(
        os.path.relpath(os.path.join(parent, name), repo.root).replace(os.sep, "/")
        for parent, _, names in os.walk(repo.path(folder))
        for name in names
    )


def configuration(repo: Repo) -> list[str]:
    """The files that only Tierkeep reads."""
    found = [*_below(repo, PACK), *rule_files.names(repo)]
    return found + [cron_file.FILE] * os.path.isfile(repo.path(cron_file.FILE))


def memory(repo: Repo, policy: Policy) -> dict[str, str]:
    found = {policy.memory_root: "the agents' memory"}
    found = found if os.path.exists(repo.path(policy.memory_root)) else {}
    places = {repo.state_path(name): what for name, what in _HOLDS_MEMORY.items()}
    places |= dict.fromkeys(map(repo.shared_state_path, ("discarded", "recording")), _DISCARDED)
    for path, what in places.items():
        if os.path.isfile(path) or files.list_dir(path):
            found[repo.relative(path) or path] = what
    return found


def broken(
    repo: Repo, policy: Policy, changed: Collection[str], kept: Collection[str]
) -> dict[str, str]:
    """The files that stay and count on Tierkeep, each with what becomes of it."""
    found = {path: _BREAKS[path] for path in kept if path in _BREAKS}
    for folder, why in _FOLDERS_BREAK.items():
        found.update({path: why for path in kept if path.startswith(folder)})
    elsewhere = [f":(exclude,literal){folder}" for folder in (policy.memory_root, PACK)]
    search = ("grep", "-lIzE", "--untracked", "-e", _RUNS_IT, "--", ".", ":!*.md", *elsewhere)
    for path in processes.git_listing(repo.root, *search):
        if path not in changed:
            found.setdefault(path, RUNS_TIERKEEP)
    for path in [*_below(repo, ".github/agents"), *_below(repo, ".github/skills")]:
        if path not in changed and _USES_TOOLS.search(plain_file(repo, path) or b""):
            found.setdefault(path, "it tells agents to use tools that will not be there")
    return dict(sorted(found.items()))
