"""Writes entries out as team notes, for the command line and the dashboard."""

from __future__ import annotations

from tierkeep.guard.rollback import trusted_writes
from tierkeep.memory import refresh, tiers
from tierkeep.memory.arguments import SaveArguments
from tierkeep.memory.caller import Caller
from tierkeep.memory.notes import outbox, selection
from tierkeep.memory.notes.queue import NoteQueue
from tierkeep.memory.store import AgentMemory
from tierkeep.policy import agents, current
from tierkeep.tools import dispatch, memory_handlers
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line


def open_memory(repo: Repo, now: float, agent: str = agents.DEFAULT) -> AgentMemory:
    policy = current.load(repo)
    if not policy.local_memory:
        raise Refusal("Memory is committed with the code here. See `tierkeep init --local-memory`.")
    refresh.refresh_all(repo, policy, now)
    return AgentMemory(repo, policy, agent)


def _owner(first: AgentMemory, entry_id: str) -> AgentMemory:
    for memory in (first, *refresh.all_memories(first.repo, first.policy)):
        entries = [
            entry
            for owner in (memory.agent, "")
            for entry in selection.local_entries(memory, owner, tiers.TIERS.values())
        ]
        queue = NoteQueue(memory)
        is_queued = queue.item((memory.agent, entry_id)) or queue.item(("", entry_id))
        if is_queued or queue.find(entry_id) or any(entry.id == entry_id for entry in entries):
            return memory
    raise Refusal(
        f"There is no note or entry '{one_line(entry_id, 40)}'. Nothing was written. "
        "`tierkeep share --dry-run` lists the queue, and `tierkeep recall` finds entries."
    )


def share(
    memory: AgentMemory, ids: list[str], now: float, *, drop: bool = False, by_person: bool = False
) -> list[outbox.WaitingNote]:
    """Write the named entries or, with no ids, this branch's queue. Returns what was written.

    With `drop`, the named entries are taken out of the queue or of this branch instead.
    """
    if ids and not (memory.policy.shares_notes or drop):
        raise Refusal("Nothing was written: the policy has `memory.share: false`.")
    trusted_writes.check_before_write(memory.repo, now)
    waiting = [] if drop else [one.item.note.id for one in outbox.waiting(memory)]
    owners = {entry_id: _owner(memory, entry_id) for entry_id in ids if entry_id not in waiting}
    for entry_id, owner in owners.items():
        caller = Caller(owner.agent)
        caller.leaves_record, caller.is_person = False, by_person
        change: SaveArguments = {"unshare": [entry_id]} if drop else {"share": [entry_id]}
        memory_handlers.write(dispatch.ToolContext(memory.repo, caller, now), change)
    return outbox.write_out(memory, now, ids)[0]
