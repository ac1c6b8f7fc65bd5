"""Saves made on a branch that has neither the pack nor the memory wait here until those are back.

Written there, they would start a second memory, which git would overwrite or trip over on the way
back.
"""

from __future__ import annotations

import os

from tierkeep.memory import caller
from tierkeep.policy import current
from tierkeep.workspace import files, jsontext
from tierkeep.workspace.digests import new_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.memory.store import Memory
    from tierkeep.workspace.repo import Repo

VERSION = 1


def is_away(memory: Memory) -> bool:
    paths = (current.SOURCE, memory.path("core.md"))
    return not any(os.path.exists(memory.repo.path(path)) for path in paths)


def hold(
    repo: Repo, tool: str, arguments: object, who: caller.Caller, now: float
) -> dict[str, object]:
    held = {"v": VERSION, "tool": tool, "arguments": arguments, "caller": who.as_stamp(), "at": now}
    files.write(repo.local("waiting", f"{now:.6f}-{new_id()}.json"), jsontext.dumps(held).encode())
    note = "Your memory is not on this branch. This is kept, and is written when it is back."
    return {"saved": True, "agent": who.agent, "notes": [note]}


def release(repo: Repo) -> list[str]:
    """Make the calls that wait, if they can be made now. Returns why any was refused."""
    names = [name for name in files.names(repo.local("waiting")) if name[0].isdigit()]
    if not names or not os.path.exists(repo.path(current.SOURCE)):
        return []
    from tierkeep.tools import calling
    from tierkeep.workspace.locks import Lock

    refused = []
    with Lock(repo.local("waiting.lock"), wait=5):
        for name in names:
            held = jsontext.read_object(repo.local("waiting", name))
            if held.get("v") != VERSION:
                continue
            who = caller.from_stamp(held["caller"])
            who.session = ""  # what that session has done since is still unsaved
            result = calling.answer(repo, held["tool"], held["arguments"], who, held["at"])
            if "error" in result:
                kept = repo.local("waiting", f"refused-{name}")
                files.rename(repo.local("waiting", name), kept)
                refused.append(f"A save from another branch is in {kept}. {result['error']}")
            files.remove(repo.local("waiting", name))
    return refused
