"""`tierkeep share`."""

from __future__ import annotations

import json
import time
from argparse import ArgumentParser

from tierkeep.cli.shared_arguments import Options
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
from tierkeep.workspace.repo import locate_pack, quote
from tierkeep.workspace.text.sanitizer import one_line


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "ids",
        metavar="ID",
        nargs="*",
        help="only these notes or entries, wherever they were saved (default: this branch's queue)",
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--dry-run", action="store_true", help="only show the queue")
    mode.add_argument(
        "--drop",
        action="store_true",
        help="take the IDs out of the queue or of this branch, and keep your own entries",
    )
    parser.add_argument("--json", action="store_true", help="report as JSON")
    parser.set_defaults(wrong_usage=parser.error)


def _owner(default: AgentMemory, entry_id: str) -> AgentMemory:
    for memory in refresh.all_memories(default.repo, default.policy):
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


def _queue(default: AgentMemory, ids: list[str], drop: bool, now: float) -> None:
    """Queue the named entries, or their removal, unless they are waiting already."""
    waiting = [] if drop else [one.item.note.id for one in outbox.waiting(default)]
    owners = {entry_id: _owner(default, entry_id) for entry_id in ids if entry_id not in waiting}
    for entry_id, memory in owners.items():
        caller = Caller(memory.agent)
        caller.leaves_record = False
        change: SaveArguments = {"unshare": [entry_id]} if drop else {"share": [entry_id]}
        memory_handlers.write(dispatch.ToolContext(memory.repo, caller, now), change)


def _print(notes: list[outbox.WaitingNote], verbs: dict[str, str]) -> None:
    for one in notes:
        note = one.item.note
        print(f"{verbs[one.item.action]:<8} {one_line(note.id, 20)}  {one_line(note.text, 100)}")
        print(f"{'':<8} {one_line(note.path, 300)}")
        if one.held_back:
            print(f"{'':<8} Not on this branch: {one.held_back}. Name its id to write it anyway.")


def run(options: Options) -> int:
    if options.drop and not options.ids:
        options.wrong_usage("--drop needs an ID")
    repo, now = locate_pack(options.launcher), time.time()
    policy = current.load(repo)
    if not policy.local_memory:
        raise Refusal("Memory is committed with the code here. See `tierkeep init --local-memory`.")
    memory = AgentMemory(repo, policy, agents.DEFAULT)
    refresh.refresh_all(repo, policy, now)
    written: list[outbox.WaitingNote] = []
    if not options.dry_run:
        if options.ids and not (policy.shares_notes or options.drop):
            raise Refusal("Nothing was written: the policy has `memory.share: false`.")
        trusted_writes.check_before_write(repo, now)
        _queue(memory, options.ids, options.drop, now)
        written = outbox.write_out(memory, now, options.ids)[0]
    waiting = outbox.waiting(memory)
    if options.dry_run and options.ids:
        waiting = [one for one in waiting if one.item.note.id in options.ids]
    unmerged = [] if written or options.ids else outbox.unmerged(memory)
    if options.json:
        lists = {"written": written, "waiting": waiting, "unmerged": unmerged}
        print(json.dumps({key: [one.as_json() for one in notes] for key, notes in lists.items()}))
        return 0
    _print(written, {"add": "added", "change": "changed", "remove": "removed"})
    _print(waiting, {"add": "to add", "change": "to edit", "remove": "to drop"})
    if written:
        print(f"\nStage these for your next commit: git add {quote(policy.memory_root)}")
    elif options.drop:
        print("It is no longer queued, and stays in your own memory.")
    elif not waiting:
        print("No note is waiting.")
    if unmerged:
        print("\nThese have not reached the default branch. Name an id to write it again.")
    for one in unmerged:
        note = one.item.note
        print(f"  {one_line(note.id, 20)}  {one_line(note.text, 60)} ({one.held_back})")
    return 0
