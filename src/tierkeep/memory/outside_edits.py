"""What follows from a change to a tier that no save made, such as a hand edit or an undo."""

from __future__ import annotations

from tierkeep.memory import file_names, records
from tierkeep.memory.caller import Caller
from tierkeep.memory.document import Document, Entry
from tierkeep.memory.merge.file_merge import tier_of
from tierkeep.memory.notes.queue import NoteQueue
from tierkeep.memory.store import AgentMemory
from tierkeep.policy import agents
from tierkeep.workspace import text_files
from tierkeep.workspace.journal import FileWrite


def _entries(path: str, data: bytes | None) -> dict[str, Entry]:
    tier = tier_of(path)
    entries = Document(tier, text_files.decode(data or b"")[0]).entries if tier else []
    return {entry.id: entry for entry in entries}


def side_effects(memory: AgentMemory, changes: list[FileWrite], now: float) -> list[FileWrite]:
    """Return writes that archive the removed and reworded entries, and update their notes.

    What leaves MEMORY.md goes to the archive of `memory`, and all else to that of its own agent.
    """
    versions: dict[str, tuple[dict[str, Entry], dict[str, Entry]]] = {}
    tier_names = {}
    for change in changes:
        match memory.policy.below_root(change.path):
            case [file_names.PROJECT | file_names.USER]:
                agent = memory.agent or agents.DEFAULT
            case [agent, _]:
                pass
            case _:
                continue
        try:
            before, after = (_entries(change.path, data) for data in (change.before, change.after))
        except ValueError:
            continue
        old, new = versions.setdefault(agent, ({}, {}))
        old |= before
        new |= after
        if tier := tier_of(change.path):
            tier_names.update(dict.fromkeys(before.values(), tier.name))
    writes = []
    for agent, (old, new) in versions.items():
        owner = AgentMemory(memory.repo, memory.policy, agent)
        archived = [
            records.Archived("replaced" if key in new else "removed", tier_names[entry], entry)
            for key, entry in old.items()
            if key not in new or new[key].text != entry.text
        ]
        if archived:
            writes += owner.locate([records.append_to_archive(owner, Caller(agent), archived, now)])
        if archived and memory.policy.local_memory:
            queue = NoteQueue(owner)
            # An entry with no stored id gets a new one when it is reworded, which is no removal.
            for entry in [one.entry for one in archived if "id" in one.entry.fields]:
                if entry.id in new:
                    queue.put(new[entry.id], may_add=False)
                else:
                    queue.remove(entry.id)
            writes += queue.writes()
    return writes
