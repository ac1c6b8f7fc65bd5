"""What memory has done for this clone: what was recalled, what was held, and what never came up."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from typing import TypedDict

from tierkeep.memory import expiry, tiers, usage
from tierkeep.memory.notes import default_branch, selection
from tierkeep.memory.recall import lookup
from tierkeep.memory.recall.triggers import Triggers
from tierkeep.memory.store import AgentMemory
from tierkeep.workspace import clock
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import one_line

DAYS = 30
_LISTED = 20


class EntryUse(TypedDict):
    id: str
    text: str
    times: int


class HeldCall(TypedDict):
    day: str
    id: str
    command: str
    overridden: int  # How often a call that this lesson held was repeated, and worked.


class Payoff(TypedDict):
    """Of the last DAYS days, except for what was never recalled. Each list has its first few."""

    recalled: dict[str, int]  # By moment.
    most_recalled: list[EntryUse]
    held_count: int
    held: list[HeldCall]
    never_recalled_count: int
    never_recalled: list[EntryUse]


def _on_demand(memory: AgentMemory) -> list[tuple[str, str, str]]:
    """The day, id and text of each entry that reaches the agent only by being recalled."""
    entries = selection.local_entries(memory, memory.agent, [tiers.LONG_TERM])
    found = {entry.id: (entry.fields.get("at", ""), entry.id, entry.text) for entry in entries}
    for note in default_branch.load(memory.repo, memory.policy).all().values():
        if note.owner == memory.agent and note.section in tiers.LONG_TERM.sections:
            found[note.id] = (note.fields.get("at", ""), note.id, note.text)
    return list(found.values())


def measure(memories: list[AgentMemory], now: float, *, only_theirs: bool) -> Payoff:
    """With `only_theirs`, what was recalled from other agents' memory is left out."""
    uses = usage.read(memories[0].repo) if memories else []
    since, entries = clock.day(now - DAYS * clock.DAY), [e for m in memories for e in _on_demand(m)]
    recent = [use for use in uses if use.day >= since and use.how in (*usage.MOMENTS, usage.HELD)]
    texts = {entry_id: text for _, entry_id, text in entries}
    for memory in [m for m in memories if Triggers(m.repo, m.policy, m.agent).exist]:
        missing = list({use.id for use in recent} - texts.keys())
        with suppress(Refusal, OSError):  # The report can do without their texts.
            found = lookup.by_id(memory, missing) if missing else []
            texts |= {lookup.entry_id(item): item["text"] for item in found}
    recent = [use for use in recent if use.id in texts or not only_theirs]
    recalls = [use for use in recent if use.how != usage.HELD]
    overrides = Counter(use.id for use in uses if use.how == usage.OVERRIDDEN)
    held: list[HeldCall] = [
        {"day": use.day, "id": use.id, "command": use.detail, "overridden": overrides[use.id]}
        for use in reversed(recent)
        if use.how == usage.HELD
    ]
    came_up = {use.id for use in uses if use.how != usage.SAVE}
    never = sorted(entry for entry in entries if entry[1] not in came_up)
    return {
        "recalled": {moment: sum(use.how == moment for use in recalls) for moment in usage.MOMENTS},
        "most_recalled": [
            {"id": name, "text": one_line(texts.get(name, "(since removed)")), "times": times}
            for name, times in Counter(use.id for use in recalls).most_common(_LISTED)
        ],
        "held_count": len(held),
        "held": held[:_LISTED],
        "never_recalled_count": len(never),
        "never_recalled": [
            {"id": i, "text": one_line(t), "times": 0} for _, i, t in never[:_LISTED]
        ],
    }


def unused_for_long(memory: AgentMemory, days_by_id: dict[str, str], now: float) -> list[str]:
    """Those of the entries that have not come up, although they have had DAYS days in which to.

    `days_by_id` has the day on which each was learned. A new clone has no evidence, and gives none.
    """
    uses = usage.read(memory.repo) if days_by_id else []
    first = next((use.day for use in uses if use.how in usage.MOMENTS), None)
    used = {use.id for use in uses}
    return [
        entry_id
        for entry_id, day in days_by_id.items()
        if first and entry_id not in used and (expiry.days_since(max(day, first), now) or 0) >= DAYS
    ]
