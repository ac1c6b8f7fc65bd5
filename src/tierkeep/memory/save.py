"""The governed writes of memory: a save, a line of the log, a new agent's files."""

from __future__ import annotations

import os

from tierkeep.memory import events, pruning, tiers
from tierkeep.memory.plan import SavePlan
from tierkeep.workspace import clock
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import FileWrite, Writer
from tierkeep.workspace.text.sanitizer import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from tierkeep.memory.caller import Caller
    from tierkeep.memory.store import AgentMemory

_LISTED = 30


class CoreChange(Exception):
    """The save is sound, but a person must grant it. The message shows what it does to core."""


def _recent_action(text: str, now: float) -> dict[str, Any]:
    dated = f"{clock.stamp(now)[:16].replace('T', ' ')}: {text.strip()}"
    return {"section": tiers.RECENT, "text": dated}


def difference(old: list[str], new: list[str]) -> str:
    """Entries that go and come, as a person is shown them."""
    lines = [f"- {text}" for text in old if text not in new]
    lines += [f"+ {text}" for text in new if text not in old]
    return "\n".join([line.replace("\n", "\n    ") for line in lines])


def _core_difference(plan: SavePlan) -> str | None:
    core = plan.drafts.get(tiers.CORE.name)
    if core is None or not core.changed:
        return None
    # An empty core may be filled freely, but not if it was a script that emptied it.
    if not core.original.entries and not plan.memory.held_core():
        return None
    old, new = (
        dict.fromkeys([f"{entry.section.name}: {entry.text}" for entry in document.entries])
        for document in (core.original, core.document)
    )
    return difference(list(old), list(new)) or "Only citations change."


def plan_save(
    memory: AgentMemory, caller: Caller, asked: dict[str, Any], now: float
) -> tuple[SavePlan, list[str]]:
    """A save that is worked out and not written, with the ids of what it adds."""
    plan = SavePlan(memory, caller, now)
    plan.confirm(asked.get("confirm", []))
    plan.move(asked.get("move", []))  # no tool takes this: it comes from a granted proposal
    plan.rewrite(asked.get("remove", []), asked.get("replace", []))
    added = plan.add(asked.get("add", []))
    if asked.get("summary"):
        plan.add([_recent_action(asked["summary"], now)])
    return plan, added


def save(
    memory: AgentMemory,
    caller: Caller,
    asked: dict[str, Any],
    now: float,
    *,
    granted: bool = False,
    beside: Callable[[], list[FileWrite]] | None = None,
) -> dict[str, object]:
    """All of it or nothing. `asked` holds the checked arguments of memory_save.

    `beside` gives, under the lock, more changes for the same write, such as the run's record.
    """
    with Writer(memory.repo) as writer:
        plan, added = plan_save(memory, caller, asked, now)
        log, kept_up = pruning.on_save(plan)
        changes = plan.finish() + log
        if not granted and (to_core := _core_difference(plan)):
            raise CoreChange(to_core)
        memory.commit(writer, "save", changes, caller, now, beside() if beside else [])
    return _result(plan, added, kept_up, changes)


def _result(
    plan: SavePlan, added: list[str], kept_up: list[dict[str, object]], changes: list[FileWrite]
) -> dict[str, object]:
    result: dict[str, object] = {
        "saved": True,
        "agent": plan.memory.agent,
        "added": added,
        "bytes_free": {name: d.stored.limit - d.size for name, d in plan.drafts.items()},
        "archived": [
            {"id": e.id, "section": e.section.name, "text": one_line(e.text, 80)}
            for e in plan.evicted
        ],
    }
    if kept_up:
        result["upkeep"] = kept_up[:_LISTED]
    if plan.leaving or plan.records:
        result["archive"] = changes[0].path
    if plan.notes:
        result["notes"] = plan.notes
    return result


def log(memory: AgentMemory, caller: Caller, verb: str, text: str, now: float) -> str:
    line = events.line(verb, text, now)
    with Writer(memory.repo) as writer:
        memory.commit(writer, "log", [events.append(memory, line)], caller, now)
    return line


def _list(names: list[str], room: int) -> str:
    """As many names as fit, and how many more there are."""
    for count in range(min(len(names), _LISTED), 0, -1):
        rest = f" and {len(names) - count} more" if count < len(names) else ""
        if len(text := one_line(", ".join(names[:count]), 10 * room) + rest) <= room:
            return text
    return f"{len(names)} in all"


def unsaved_summary(names: list[str]) -> str:
    return f"Changed, with no summary saved: {_list(names, 400)}"


def record_unsaved_work(
    memory: AgentMemory, caller: Caller, run_so_far: list[str], latest: list[str], now: float
) -> None:
    """Note work that the agent did not save: one Recent Action for a run, and a line of the log."""
    line = events.line(
        events.CHANGED, _list(latest, events.max_text_length(events.CHANGED, now)), now
    )
    with Writer(memory.repo, wait=5) as writer:
        changes, failures = [], []
        try:
            plan = SavePlan(memory, caller, now)
            plan.drop_automatic()
            plan.add([_recent_action(unsaved_summary(run_so_far), now)], auto="1")
            changes += plan.finish()
        except Refusal as refusal:
            failures.append(refusal)
        try:
            changes.append(events.append(memory, line))
        except Refusal as refusal:
            failures.append(refusal)
        if not changes:
            raise failures[0]
        memory.commit(writer, "record", changes, caller, now)


def create(memory: AgentMemory, now: float) -> list[str]:
    """Write those of an agent's four files that are missing, and return their paths."""
    texts = {tier.file: memory.blank(tier, now) for tier in tiers.TIERS.values()}
    texts[events.FILE] = events.first_line(now) + "\n"
    with Writer(memory.repo) as writer:
        changes = [
            FileWrite(memory.path(name), None, text.encode())
            for name, text in texts.items()
            if not os.path.lexists(memory.repo.path(memory.path(name)))
        ]
        if changes:
            writer.commit("create", changes, now, agent=memory.agent)
    return [change.path for change in changes]
