"""Lets upkeep put an item that has been pending for long on the task list."""

from __future__ import annotations

from tierkeep.workspace import libraries

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.memory.store import AgentMemory


def add_task(memory: AgentMemory, title: str, notes: str, now: float) -> bool:
    if libraries.missing(["PyYAML", "jsonschema"]):
        return False
    from tierkeep.features.tasks import task_list

    task_list.add(memory.repo, memory.policy, memory.agent, {"title": title, "notes": notes}, now)
    return True
