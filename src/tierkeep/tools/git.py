"""The dev_* tools."""

from __future__ import annotations

from typing import Any

from tierkeep.gitflow import committing
from tierkeep.gitflow.repository import Repository
from tierkeep.tools.calling import Call
from tierkeep.workspace import marks


def commit(call: Call, arguments: dict[str, Any]) -> dict[str, object]:
    memory = call.memory.path("") if arguments.get("include_memory", True) else None
    with Repository(call.repo) as repository:
        result = committing.commit(
            repository, arguments["message"], arguments["paths"], call.caller.agent, memory
        )
    marks.note_save(call.repo, call.caller.agent, call.caller.session)
    return result
