"""Upkeep: what has expired, been done or been repeated leaves for the archive.

The light form runs on each save, and leaves alone what a person wrote.
"""

from __future__ import annotations

import os

from tierkeep.memory import (
    edits,
    events,
    eviction,
    expiry,
    model_view,
    records,
    similarity,
    tiers,
)
from tierkeep.workspace import clock
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.memory.document import Entry
    from tierkeep.memory.draft import TierDraft
    from tierkeep.memory.plan import SavePlan
    from tierkeep.workspace.journal import FileWrite

COMPLETED_DAYS = 7
REPEATS = 3
EVENT_DAYS = 30
# A save prunes only a log of this size, and a week of it at a time, since that rewrites the file.
_LARGE_LOG = 100_000
_SLACK_DAYS = 7
_LINES_PER_RECORD = 200


def report_item(name: str, entry: Entry, **more: object) -> dict[str, object]:
    facts = {"id": entry.id, "section": entry.section.name, "text": one_line(entry.text, 80)}
    if suspicion := model_view.injection_warning(entry.text):
        facts["warning"] = suspicion
    return {"action": name, **facts, **more}


def days_in(text: str) -> list[str]:
    days, rest = [], text[:1000]
    while found := clock.find_date(rest):
        days.append(clock.day(found[0]))
        rest = rest[found[2] :]
    return days


def writable(plan: SavePlan, tier: tiers.Tier) -> TierDraft:
    draft = plan.draft(tier)
    draft.stored.check_writable()
    plan.memory.check_own(draft.stored.path)
    return draft


def _is_long_done(entry: Entry, now: float, *, light: bool) -> bool:
    """It was completed on the last day that it names, or else when it was written."""
    ages = [expiry.days_since(day, now) for day in days_in(entry.text)]
    if light or not ages:
        ages.append(expiry.days_old(entry, now))
    return min([age or 0 for age in ages]) > COMPLETED_DAYS


def _past_actions(draft: TierDraft) -> list[Entry]:
    """All Recent Actions but the latest, which tells an agent that has been idle where it was."""
    order = eviction.oldest_first(draft.document, draft.fresh)
    recent = [e for e in order if e.section.name == tiers.RECENT and e.kind in ("item", "heading")]
    return recent[:-1]


def _repeats(draft: TierDraft, entries: list[Entry]) -> list[list[Entry]]:
    """Each group is oldest first."""
    groups: dict[tuple[str, ...], list[Entry]] = {}
    for entry in entries:
        if entry.kind != "item" or "auto" in entry.fields:
            continue
        text = entry.text
        # In a task or a rule, a date is part of what is said.
        dated = None if eviction.is_pinned(draft.document, entry) else clock.find_date(text[:40])
        if dated and dated[1] <= 3:
            text = text[dated[2] :]
        kept_apart = [entry.fields.get(name, "") for name in ("cites", "expires")]
        key = (entry.section.key, entry.title, similarity.normalize(text), *kept_apart)
        groups.setdefault(key, []).append(entry)
    return [
        sorted(group, key=lambda entry: (entry.id in draft.fresh, eviction.age(entry)))
        for group in groups.values()
        if len(group) > 1 and _times(group) >= REPEATS
    ]


def _times(group: list[Entry]) -> int:
    counts = [entry.fields.get("times", "")[:9] for entry in group]
    return sum([int(count) if count.isdecimal() else 1 for count in counts])


def tidy(plan: SavePlan, draft: TierDraft, *, light: bool) -> list[dict[str, object]]:
    tier, now = draft.document.tier, plan.now
    entries = [e for e in draft.document.entries if "at" in e.fields or not light]
    going = {e: "expired" for e in entries if expiry.has_expired(e.fields, now)}
    counted: dict[Entry, int] = {}
    if tier is tiers.WORKING:
        for group in _repeats(draft, [entry for entry in entries if entry not in going]):
            counted[group[-1]] = _times(group)
            going.update(dict.fromkeys(group[:-1], "collapsed"))
        done = [e for e in entries if expiry.is_done(e)] + ([] if light else _past_actions(draft))
        for entry in done:
            if entry not in counted and _is_long_done(entry, now, light=light):
                going.setdefault(entry, "completed")
    going = {entry: why for entry, why in going.items() if entry.id not in draft.fresh}
    if not going:
        return []
    draft.stamps = draft.stamps and draft.changed
    noted = [(e, {"id": e.id, **e.fields, "times": str(count)}) for e, count in counted.items()]
    draft.document = edits.annotate(draft.document, noted, without=list(going))
    plan.leaving += [records.Archived(why, tier.name, entry) for entry, why in going.items()]
    actions = [report_item(why, entry) for entry, why in going.items() if why != "collapsed"]
    return actions + [
        report_item("collapsed", entry, times=count) for entry, count in counted.items()
    ]


def prune_log(plan: SavePlan, slack: int = 0) -> tuple[list[FileWrite], list[dict[str, object]]]:
    """Nothing moves unless some line is `slack` days overdue."""
    plan.memory.check_own(plan.memory.path(events.FILE))
    cut = plan.now - EVENT_DAYS * clock.DAY
    change, old = events.without_old(plan.memory, cut, cut - slack * clock.DAY)
    days: dict[str, list[tuple[float, str]]] = {}
    for when, line in old:
        days.setdefault(clock.day(when), []).append((when, line))
    for lines in days.values():
        for start in range(0, len(lines), _LINES_PER_RECORD):
            part = lines[start : start + _LINES_PER_RECORD]
            body = "\n".join([line for _, line in part])
            # Dated as its lines are, so that a search by date finds it.
            plan.records.append(records.new("events", body, plan.caller, part[-1][0]))
    return ([change], [{"action": "events", "lines": len(old)}]) if change else ([], [])


def on_save(plan: SavePlan) -> tuple[list[FileWrite], list[dict[str, object]]]:
    """A change to the log, if any, and what was done. Upkeep never stands in a save's way."""
    actions: list[dict[str, object]] = []
    changes: list[FileWrite] = []
    for tier in (tiers.WORKING, tiers.LONG_TERM):
        try:
            actions += tidy(plan, writable(plan, tier), light=True)
        except Refusal:
            continue
    try:
        if os.path.getsize(plan.memory.resolve(plan.memory.path(events.FILE))) > _LARGE_LOG:
            changes, moved = prune_log(plan, _SLACK_DAYS)
            actions += moved
    except (Refusal, OSError):
        pass
    return changes, actions
