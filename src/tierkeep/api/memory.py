"""An agent's memory as Python methods. Each is one call of a tool, so all of its checks apply."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from tierkeep.memory.caller import Caller
from tierkeep.tools import calling
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import PACK, Repo, root_above

Folder = str | os.PathLike[str]
Result = dict[str, Any]


def repo_around(folder: Folder) -> Repo:
    root = root_above(os.fspath(folder)) if os.path.isdir(folder) else None
    if root is None:
        raise Refusal(f"{os.path.abspath(folder)} is not a folder of a git repository.")
    repo = Repo(root)
    if not any(map(os.path.exists, (repo.path(PACK), *repo.launchers()))):
        raise Refusal(f"Tierkeep is not set up in {root}. A person runs `tierkeep init` there.")
    return repo


def _plain(value: object, depth: int = 4) -> object:
    """Tuples and mappings as JSON has them. What lies deeper than any schema is left to fail it."""
    if depth and isinstance(value, Mapping):
        return {str(k): _plain(v, depth - 1) for k, v in value.items() if v is not None}
    if depth and isinstance(value, Sequence) and not isinstance(value, (str, bytes)):
        return [_plain(item, depth - 1) for item in value]
    return value


class Memory:
    """The memory of `agent` in the repository around `root`. Whatever is refused raises Refusal."""

    def __init__(self, agent: str = "default", *, root: Folder = ".") -> None:
        if not isinstance(agent, str) or not agent:
            raise Refusal("`agent` must be an agent's name, such as default.")
        self._agent = agent
        self._repo = repo_around(root)

    def _call(self, tool: str, /, **arguments: object) -> Result:
        result = calling.call(self._repo, tool, _plain(arguments), Caller(self._agent), time.time())
        if "error" in result:
            raise Refusal(str(result.pop("error")), **result)
        return result

    def load(
        self,
        tier: Literal["core", "working", "long-term"] | None = None,
        *,
        agent: str | None = None,
    ) -> str:
        """A tier's text with its entries' ids. Without `tier`: core and working."""
        return str(self._call("memory_load", tier=tier, agent=agent)["text"])

    def save(
        self,
        summary: str | None = None,
        *,
        add: Sequence[Mapping[str, object]] | None = None,
        replace: Sequence[Mapping[str, object]] | None = None,
        remove: Sequence[str] | None = None,
        **more: object,
    ) -> Result:
        """All of it or nothing. `more` are the other arguments of memory_save."""
        changes = {"add": add, "replace": replace, "remove": remove}
        return self._call("memory_save", summary=summary, **changes, **more)

    def log(self, verb: str, text: str) -> str:
        """Append to the event log, and return the line."""
        return str(self._call("memory_log", verb=verb, text=text)["logged"])
