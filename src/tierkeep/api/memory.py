"""An agent's memory as Python methods. Each is one call of a tool, so all of its checks apply."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from tierkeep.memory.caller import Caller
from tierkeep.tools import dispatch
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import PACK, Repo, find_root

Folder = str | os.PathLike[str]
ToolResult = dict[str, Any]
_RUN = re.compile(r"[A-Za-z0-9._-]{1,64}")


def find_repo(folder: Folder) -> Repo:
    root = find_root(os.fspath(folder)) if os.path.isdir(folder) else None
    if root is None:
        raise Refusal(f"{os.path.abspath(folder)} is not a folder of a git repository.")
    repo = Repo(root)
    if not any(map(os.path.exists, (repo.path(PACK), *repo.launchers()))):
        raise Refusal(f"Tierkeep is not set up in {root}. A person runs `tierkeep init` there.")
    return repo


def _as_json(value: object, depth: int = 4) -> object:
    """Convert tuples and mappings to lists and dicts. Anything deeper fails every schema anyway."""
    if depth and isinstance(value, Mapping):
        return {str(k): _as_json(v, depth - 1) for k, v in value.items() if v is not None}
    if depth and isinstance(value, Sequence) and not isinstance(value, (str, bytes)):
        return [_as_json(item, depth - 1) for item in value]
    return value


class Memory:
    """The memory of `agent` in the repository around `root`. Whatever is refused raises Refusal.

    Calls with the same `run` count as one run. Without it, each call is a run.
    """

    def __init__(
        self, agent: str = "default", *, root: Folder = ".", run: str | None = None
    ) -> None:
        if not isinstance(agent, str) or not agent:
            raise Refusal("`agent` must be an agent's name, such as default.")
        if run is not None and not (isinstance(run, str) and _RUN.fullmatch(run)):
            raise Refusal("`run` is up to 64 letters, digits, dots, hyphens and underscores.")
        self._caller = Caller(agent, run=run or "")
        self._repo = find_repo(root)

    def _call(self, tool: str, /, **arguments: object) -> ToolResult:
        result = dispatch.call(self._repo, tool, _as_json(arguments), self._caller, time.time())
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
    ) -> ToolResult:
        """All of it or nothing. `more` are the other arguments of memory_save."""
        changes = {"add": add, "replace": replace, "remove": remove}
        return self._call("memory_save", summary=summary, **changes, **more)

    def log(self, verb: str, text: str) -> str:
        """Append to the event log, and return the line."""
        return str(self._call("memory_log", verb=verb, text=text)["logged"])

    def recall(
        self, query: str, *, limit: int | None = None, scope: str | None = None, **filters: str
    ) -> list[ToolResult]:
        """The best matches first. `filters` are those of memory_recall."""
        found = self._call("memory_recall", query=query, limit=limit, scope=scope, **filters)
        return list(found["results"])

    def promote(
        self,
        text: str | None = None,
        *,
        kind: Literal["pattern", "milestone", "lesson", "decision"] | None = None,
        reason: str | None = None,
        **more: object,
    ) -> ToolResult:
        """Put text in long-term memory. A pattern, the default, goes in at its third run."""
        return self._call("memory_promote", text=text, kind=kind, reason=reason, **more)

    def maintain(self, *, dry_run: bool = False) -> ToolResult:
        """Archive what has aged, and list what needs attention."""
        return self._call("memory_maintain", dry_run=dry_run)

    def scope_open(self, scope: str, *, brief: str | None = None) -> ToolResult:
        """Start a scope from its brief, or resume one."""
        return self._call("scope_open", scope=scope, brief=brief)

    def scope_record(self, scope: str, *, role: str, text: str, **more: object) -> str:
        """Append to a scope, and return the record's id. `more` are as in scope_record."""
        return str(self._call("scope_record", scope=scope, role=role, text=text, **more)["id"])
