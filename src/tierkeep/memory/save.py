"""The writes to an agent's memory: a save, a log line, a note of unsaved work, and new files.

To follow a call of memory_save, start at `save` below. tools/memory_handlers.py calls it, plan.py
computes the new files, and `Writer.commit` in workspace/journal.py puts them on disk.
"""

from __future__ import annotations

from tierkeep.memory import events, pruning, tiers, usage
from tierkeep.memory.plan import SavePlan
from tierkeep.memory.refresh import MemoryWriter
from tierkeep.workspace import clock
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import FileWrite
from tierkeep.workspace.text.sanitizer import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from tierkeep.memory.arguments import EntryChange, SaveArguments
    from tierkeep.memory.caller import Caller
    from tierkeep.memory.store import AgentMemory

_MAX_LISTED = 30


class CoreChange(Exception):
    """A valid save changes core, so a person must approve it. The message is the diff."""


def save(
    memory: AgentMemory,
    caller: Caller,
    arguments: SaveArguments,
    now: float,
    *,
    approved: bool = False,
    extra_writes: Callable[[], list[FileWrite]] | None = None,
) -> dict[str, object]:
    """Write all of a save or none of it, and return the result of memory_save.

    Raises CoreChange if it changes core, unless a person has `approved` that. `extra_writes` is
    called under the lock, and returns more writes for the same commit, such as the run record.
    """
    with MemoryWriter(memory, now) as writer:  # This holds the write lock.
        plan, added_ids = plan_save(memory, caller, arguments, now)
        plan.queue_notes()
        log_writes, pruned = pruning.on_save(plan)
        writes = plan.finish() + log_writes
        if not approved and (core_diff := _core_diff(plan)):
            raise CoreChange(core_diff)
        memory.commit(writer, "save", writes, caller, now, extra_writes() if extra_writes else [])
    usage.record(memory.repo, usage.SAVE, _used_ids(plan, arguments), now)
    return _result(plan, added_ids, pruned, writes)


def plan_save(
    memory: AgentMemory, caller: Caller, arguments: SaveArguments, now: float
) -> tuple[SavePlan, list[str]]:
    """Apply a save to drafts of the tiers, writing nothing. Also return the added entries' ids."""
    plan = SavePlan(memory, caller, now)
    plan.restore_evicted(arguments)
    if memory.policy.local_memory:
        from tierkeep.memory.notes import edits_by_id

        arguments = edits_by_id.apply(plan, arguments)
    plan.confirm(arguments.get("confirm", []))
    plan.move(arguments.get("move", []))
    plan.rewrite(arguments.get("remove", []), arguments.get("replace", []))
    added_ids = plan.add(arguments.get("add", []))
    if arguments.get("summary"):
        plan.add([_recent_action(arguments["summary"], now)])
    return plan, added_ids


def _used_ids(plan: SavePlan, arguments: SaveArguments) -> list[str]:
    """The entries that a save confirms or restates, or whose ids it cites."""
    changes = [*arguments.get("add", []), *arguments.get("replace", [])]
    texts = [text for change in changes for text in (change["text"], *change.get("cites", []))]
    text = " ".join([arguments.get("summary", ""), *texts])
    words = {*"".join([char if char.isalnum() else " " for char in text]).split()}
    known = [entry.id for draft in plan.drafts.values() for entry in draft.original.entries]
    return [*arguments.get("confirm", []), *[i for i in known if i in words or i in plan.saved_ids]]


def _recent_action(text: str, now: float) -> EntryChange:
    dated = f"{clock.stamp(now)[:16].replace('T', ' ')}: {text.strip()}"
    return {"section": tiers.RECENT, "text": dated}


def _core_diff(plan: SavePlan) -> str | None:
    """Return the change to core that a person must approve, if there is one."""
    core = plan.drafts.get(tiers.CORE.name)
    if core is None or not core.changed:
        return None
    # An empty core may be filled without approval, unless it was a script that emptied it.
    if not core.original.entries and not plan.memory.held_core():
        return None
    old, new = (
        dict.fromkeys([f"{entry.section.name}: {entry.text}" for entry in document.entries])
        for document in (core.original, core.document)
    )
    return format_diff(list(old), list(new)) or "Only citations change."


def format_diff(old: list[str], new: list[str]) -> str:
    """Format removed and added entries as `-` and `+` lines for a person to review."""
    lines = [f"- {text}" for text in old if text not in new]
    lines += [f"+ {text}" for text in new if text not in old]
    return "\n".join([line.replace("\n", "\n    ") for line in lines])


def _result(
    plan: SavePlan, added_ids: list[str], pruned: list[dict[str, object]], writes: list[FileWrite]
) -> dict[str, object]:
    result: dict[str, object] = {
        "saved": True,
        "agent": plan.memory.agent,
        "added": added_ids,
        "bytes_free": {name: d.stored.limit - d.size for name, d in plan.drafts.items()},
        "archived": [
            {"id": e.id, "section": e.section.name, "text": one_line(e.text, 80)}
            for e in plan.evicted
        ],
    }
    if pruned:
        result["upkeep"] = pruned[:_MAX_LISTED]
    if plan.archived or plan.records:
        result["archive"] = plan.memory.real_name(writes[0].path)
    result |= plan.queued_result()
    if notes := plan.notes + plan.notices[:_MAX_LISTED]:
        result["notes"] = notes
    return result


def log(memory: AgentMemory, caller: Caller, verb: str, text: str, now: float) -> str:
    line = events.line(verb, text, now)
    with MemoryWriter(memory, now) as writer:
        memory.commit(writer, "log", [events.append(memory, line)], caller, now)
    return line


def _join_names(names: list[str], room: int) -> str:
    """Join as many names as fit in `room` characters, and count the rest."""
    for count in range(min(len(names), _MAX_LISTED), 0, -1):
        rest = f" and {len(names) - count} more" if count < len(names) else ""
        if len(text := one_line(", ".join(names[:count]), 10 * room) + rest) <= room:
            return text
    return f"{len(names)} in all"


def unsaved_summary(names: list[str]) -> str:
    return f"Changed, with no summary saved: {_join_names(names, 400)}"


def record_unsaved_work(
    memory: AgentMemory, caller: Caller, run_so_far: list[str], latest: list[str], now: float
) -> None:
    """Record work that the agent did not save, as one Recent Action per run and a log line."""
    room = events.max_text_length(events.CHANGED, now)
    line = events.line(events.CHANGED, _join_names(latest, room), now)
    with MemoryWriter(memory, now, wait=5) as writer:
        writes, failures = [], []
        try:
            plan = SavePlan(memory, caller, now)
            plan.remove_automatic_note()
            plan.add([_recent_action(unsaved_summary(run_so_far), now)], auto="1")
            writes += plan.finish()
        except Refusal as refusal:
            failures.append(refusal)
        try:
            writes.append(events.append(memory, line))
        except Refusal as refusal:
            failures.append(refusal)
        if not writes:
            raise failures[0]
        memory.commit(writer, "record", writes, caller, now)


def create(memory: AgentMemory, now: float, wait: float = 60) -> list[str]:
    """Write those of an agent's four files that are missing, and return their paths."""
    texts = {tier.file: memory.blank(tier, now) for tier in tiers.TIERS.values()}
    texts[events.FILE] = events.first_line(now) + "\n"
    with MemoryWriter(memory, now, wait) as writer:
        writes = [
            FileWrite(memory.path(name), None, text.encode())
            for name, text in texts.items()
            if not memory.exists(memory.path(name))
        ]
        if writes:
            writer.commit("create", memory.locate(writes), now, agent=memory.agent)
    return [write.path for write in writes]
