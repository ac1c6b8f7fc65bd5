"""Moves expired, completed and repeated entries, and old log lines, to the archive.

Each save runs the `light` form, which leaves hand-written entries alone.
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
from tierkeep.memory.document import Entry
from tierkeep.memory.draft import TierDraft
from tierkeep.memory.plan import SavePlan
from tierkeep.workspace import clock
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import FileWrite
from tierkeep.workspace.text.sanitizer import one_line

COMPLETED_DAYS = 7
# A Pending item is archived this long after it was first raised as overdue.
ABANDONED_DAYS = 30
REPEATS = 3
EVENT_DAYS = 30
# Pruning rewrites the log, so a save does it only for a large log with a week's worth to move.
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


def writable_draft(plan: SavePlan, tier: tiers.Tier) -> TierDraft:
    draft = plan.draft(tier)
    draft.stored.check_writable()
    plan.memory.require_own_file(draft.stored.path)
    return draft


def _is_long_done(entry: Entry, now: float, *, light: bool) -> bool:
    """An entry counts as completed on the last day that it names, or else when written."""
    ages = [expiry.days_since(day, now) for day in days_in(entry.text)]
    if light or not ages:
        ages.append(expiry.days_old(entry, now))
    return min([age or 0 for age in ages]) > COMPLETED_DAYS


def _past_actions(draft: TierDraft) -> list[Entry]:
    """Return all Recent Actions but the latest, which tells an idle agent where it stopped."""
    order = eviction.oldest_first(draft.document, draft.written_ids)
    recent = [e for e in order if e.section.name == tiers.RECENT and e.kind in ("item", "heading")]
    return recent[:-1]


def _repeats(draft: TierDraft, entries: list[Entry]) -> list[list[Entry]]:
    """Group the entries that repeat one another, each group oldest first."""
    groups: dict[tuple[str, ...], list[Entry]] = {}
    for entry in entries:
        if entry.kind != "item" or "auto" in entry.fields:
            continue
        text = entry.text
        # In a task or a rule, a leading date is part of the meaning.
        dated = None if eviction.is_pinned(draft.document, entry) else clock.find_date(text[:40])
        if dated and dated[1] <= 3:
            text = text[dated[2] :]
        distinguishing = [entry.fields.get(name, "") for name in ("cites", "expires")]
        key = (entry.section.key, entry.title, similarity.normalize(text), *distinguishing)
        groups.setdefault(key, []).append(entry)
    return [
        sorted(group, key=lambda entry: (entry.id in draft.written_ids, eviction.age_key(entry)))
        for group in groups.values()
        if len(group) > 1 and _repeat_count(group) >= REPEATS
    ]


def _repeat_count(group: list[Entry]) -> int:
    counts = [entry.fields.get("times", "")[:9] for entry in group]
    return sum([int(count) if count.isdecimal() else 1 for count in counts])


def prune_tier(plan: SavePlan, draft: TierDraft, *, light: bool) -> list[dict[str, object]]:
    """Prune one tier's draft, and return a report item for each thing done."""
    tier, now = draft.document.tier, plan.now
    entries = [e for e in draft.document.entries if "at" in e.fields or not light]
    reasons = {e: "expired" for e in entries if expiry.has_expired(e.fields, now)}
    counted: dict[Entry, int] = {}
    raised: list[Entry] = []
    if tier is tiers.WORKING:
        for group in _repeats(draft, [entry for entry in entries if entry not in reasons]):
            counted[group[-1]] = _repeat_count(group)
            reasons.update(dict.fromkeys(group[:-1], "collapsed"))
        done = [e for e in entries if expiry.is_done(e)] + ([] if light else _past_actions(draft))
        for entry in done:
            if entry not in counted and _is_long_done(entry, now, light=light):
                reasons.setdefault(entry, "completed")
        for entry in [e for e in entries if "at" in e.fields and expiry.days_overdue(e, now)]:
            # Counting from a save, and not from its date, means that a session has seen the label.
            if "raised" not in entry.fields:
                raised.append(entry)
            elif (expiry.days_since(entry.fields["raised"], now) or 0) >= ABANDONED_DAYS:
                reasons.setdefault(entry, eviction.ABANDONED)
    reasons = {
        entry: reason for entry, reason in reasons.items() if entry.id not in draft.written_ids
    }
    raised = [entry for entry in raised if entry not in reasons and entry not in counted]
    if not (reasons or raised):
        return []
    draft.updates_timestamp = draft.updates_timestamp and draft.changed
    new_fields = [
        (e, {"id": e.id, **e.fields, "times": str(count)}) for e, count in counted.items()
    ]
    new_fields += [(entry, {**entry.fields, "raised": clock.day(now)}) for entry in raised]
    plan.notices += [eviction.notice(r, e) for e, r in reasons.items() if r == eviction.ABANDONED]
    draft.document = edits.annotate(draft.document, new_fields, without=list(reasons))
    plan.archived += [
        records.Archived(reason, tier.name, entry) for entry, reason in reasons.items()
    ]
    actions = [
        report_item(reason, entry) for entry, reason in reasons.items() if reason != "collapsed"
    ]
    return actions + [
        report_item("collapsed", entry, times=count) for entry, count in counted.items()
    ]


def prune_log(plan: SavePlan, slack: int = 0) -> tuple[list[FileWrite], list[dict[str, object]]]:
    """Archive old log lines, but only if one of them is at least `slack` days overdue."""
    plan.memory.require_own_file(plan.memory.path(events.FILE))
    cut = plan.now - EVENT_DAYS * clock.DAY
    write, old = events.prune(plan.memory, cut, cut - slack * clock.DAY)
    days: dict[str, list[tuple[float, str]]] = {}
    for when, line in old:
        days.setdefault(clock.day(when), []).append((when, line))
    for lines in days.values():
        for start in range(0, len(lines), _LINES_PER_RECORD):
            part = lines[start : start + _LINES_PER_RECORD]
            body = "\n".join([line for _, line in part])
            # The record takes its lines' date, so that a search by date finds it.
            plan.records.append(records.new("events", body, plan.caller, part[-1][0]))
    return ([write], [{"action": "events", "lines": len(old)}]) if write else ([], [])


def on_save(plan: SavePlan) -> tuple[list[FileWrite], list[dict[str, object]]]:
    """Prune lightly, and return any write to the log and a report. This never fails a save."""
    actions: list[dict[str, object]] = []
    writes: list[FileWrite] = []
    for tier in (tiers.WORKING, tiers.LONG_TERM):
        try:
            actions += prune_tier(plan, writable_draft(plan, tier), light=True)
        except Refusal:
            continue
    try:
        if os.path.getsize(plan.memory.resolve(plan.memory.path(events.FILE))) > _LARGE_LOG:
            writes, moved = prune_log(plan, _SLACK_DAYS)
            actions += moved
    except (Refusal, OSError):
        pass
    return writes, actions
