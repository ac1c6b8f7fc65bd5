"""Files with ordinary names, which are ours only for a team, or where they say so."""

from __future__ import annotations

import os

from tierkeep.policy import agents
from tierkeep.workspace import text_files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.policy.model import Policy
    from tierkeep.workspace.repo import Repo

TASKS = "tasks.json"
# The value of `format` in a task list of ours.
TASKS_FORMAT = "tierkeep-tasks"
TEAM_FILES = ("team-manifest.md", "progress.md")
_MAX_BYTES_READ = 2 << 20


def is_task_list(data: bytes | None) -> bool:
    """By its text, so that a list with a typing error in it is still ours."""
    try:
        return f'"{TASKS_FORMAT}"' in text_files.decode(data or b"")[0]
    except ValueError:
        return False


def has_tasks(repo: Repo | None, policy: Policy) -> bool:
    """As the policy says, or else as the file does."""
    if repo is None or policy.tasks is not None:
        return bool(policy.tasks)
    path = repo.path(f"{policy.memory_root}/{TASKS}")
    if not os.path.isfile(path):  # reading a pipe would never end
        return False
    try:
        with open(path, "rb") as file:
            return is_task_list(file.read(_MAX_BYTES_READ))
    except OSError:
        return False


def is_claimed(repo: Repo | None, policy: Policy, path: str, fold: bool = False) -> bool:
    """Whether a path with one of these names, in the memory root or an agent's folder, is ours."""
    owner, slash, _ = path[len(policy.memory_root) + 1 :].rstrip("/").partition("/")
    if not slash:
        return has_tasks(repo, policy)
    names = (owner, owner.lower()) if fold else (owner,)
    return repo is not None and any(agents.kind_of(repo, name) == "team" for name in names)


def team_files_of(policy: Policy, path: str) -> list[str]:
    """The paths that an agent's file can make ours, or free."""
    name = path.rpartition("/")[2].removesuffix(".md").removesuffix(".agent")
    if not agents.is_name(name):
        return []
    return [f"{policy.memory_root}/{name}/{file}" for file in TEAM_FILES]
