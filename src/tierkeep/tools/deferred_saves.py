"""Saves that wait under the git directory, because they cannot safely be written now.

On a branch that has neither the pack nor the memory they would start a second memory, which git
would overwrite or trip over on the way back. While a commit's hooks run, pre-commit may have
stashed the memory that they would add to.
"""

from __future__ import annotations

import os

from tierkeep.memory import caller
from tierkeep.policy import current
from tierkeep.workspace import files, formats, jsontext, open_calls
from tierkeep.workspace.digests import new_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.memory.store import AgentMemory
    from tierkeep.workspace.repo import Repo


def must_wait(memory: AgentMemory) -> bool:
    return not memory.is_local and is_work_tree_unready(memory)


def is_work_tree_unready(memory: AgentMemory) -> bool:
    paths = (current.SOURCE, memory.path("core.md"))
    present = any(os.path.exists(memory.repo.path(path)) for path in paths)
    return not present or open_calls.git_hooks_running(memory.repo, wait=1)


def defer(
    repo: Repo, tool: str, arguments: object, who: caller.Caller, now: float
) -> dict[str, object]:
    """Store a call for later, and return the result to give the agent now."""
    formats.WAITING_SAVE.write(
        repo.state_path("waiting", f"{now:.6f}-{new_id()}.json"),
        {"tool": tool, "arguments": arguments, "caller": who.as_stamp(), "at": now},
    )
    note = "Your memory is on another branch, or a commit is using it. This is written afterwards."
    return {"saved": True, "agent": who.agent, "notes": [note]}


def run_deferred(repo: Repo) -> list[str]:
    """Run the deferred calls if that is now safe. Return the reason for each that was refused."""
    names = [name for name in files.list_dir(repo.state_path("waiting")) if name[0].isdigit()]
    if (
        not names
        or not os.path.exists(repo.path(current.SOURCE))
        or open_calls.git_hooks_running(repo)
    ):
        return []
    from tierkeep.tools import dispatch
    from tierkeep.workspace.locks import Lock

    refused = []
    with Lock(repo.state_path("waiting.lock"), wait=5):
        for name in names:
            stored = jsontext.read_object(repo.state_path("waiting", name))
            if (call := formats.WAITING_SAVE.upgrade_or_none(stored)) is None:
                continue
            who = caller.from_stamp(call["caller"])
            who.session = ""  # The session's later work must still count as unsaved.
            result = dispatch.call_without_rules(
                repo, call["tool"], call["arguments"], who, call["at"]
            )
            if "error" in result:
                kept = repo.state_path("waiting", f"refused-{name}")
                files.rename(repo.state_path("waiting", name), kept)
                refused.append(f"A save that had to wait is in {kept}. {result['error']}")
            files.remove(repo.state_path("waiting", name))
    return refused
