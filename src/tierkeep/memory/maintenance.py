"""Full upkeep of one agent's memory: what code can do, and what it can only point out."""

from __future__ import annotations

from tierkeep.memory import edits, expiry, promotion, pruning, similarity, tiers
from tierkeep.memory.plan import SavePlan
from tierkeep.workspace.clock import day
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import Writer
from tierkeep.workspace.text.sanitizer import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.memory.caller import Caller
    from tierkeep.memory.document import Entry
    from tierkeep.memory.draft import TierDraft
    from tierkeep.memory.store import AgentMemory
    from tierkeep.workspace.journal import FileWrite

RULE_DAYS = 14
_MOST_COMPARED = 500


class MaintenanceReport:
    """`actions` changed files, `attention` needs judgement, and `rules` are due for core."""

    def __init__(self) -> None:
        self.actions: list[dict[str, object]] = []
        self.attention: list[dict[str, object]] = []
        self.rules: list[Entry] = []
        self.problems: list[str] = []


def _is_rule(entry: Entry) -> bool:
    """One that expires was never meant to last."""
    lasting = "expires" not in entry.fields and not expiry.is_done(entry)
    return entry.section.name == tiers.RULES and lasting


def _first_day(entry: Entry, now: float) -> str:
    return min([*pruning.days_in(entry.text)[:1], day(now)])


def _age(entry: Entry, now: float) -> int:
    days = expiry.days_old(entry, now)
    return (expiry.days_since(_first_day(entry, now), now) or 0) if days is None else days


def _start_clocks(draft: TierDraft, now: float) -> list[dict[str, object]]:
    """Date what a person wrote and is meant to age, where the tier has room for that."""
    undated = [
        entry
        for entry in draft.document.entries
        if entry.kind == "item" and expiry.days_old(entry, now) is None
        if expiry.is_open(entry)
        or ((_is_rule(entry) or expiry.is_done(entry)) and not pruning.days_in(entry.text))
    ]
    noted = [(e, {"id": e.id, **e.fields, "since": _first_day(e, now)}) for e in undated]
    dated = edits.annotate(draft.document, noted)
    if len(draft.stored.encode(dated)) > draft.stored.limit:
        return []
    draft.document = dated
    return [pruning.report_item("dated", entry) for entry in undated]


def _near_duplicates(entries: list[Entry]) -> list[dict[str, object]]:
    known = [(e, similarity.terms(promotion.claim_of(e))) for e in entries[-_MOST_COMPARED:]]
    found = []
    for index, (entry, terms) in enumerate(known):
        twin = next((e for e, other in known[:index] if similarity.are_similar(terms, other)), None)
        if twin:
            found.append(pruning.report_item("similar", entry, to=twin.id))
    return found


def _review(plan: SavePlan, report: MaintenanceReport) -> None:
    entries = {name: draft.document.entries for name, draft in plan.drafts.items()}
    core = [similarity.terms(entry.text) for entry in entries.get(tiers.CORE.name, [])]
    for entry in entries.get(tiers.WORKING.name, []):
        days = _age(entry, plan.now)
        if expiry.is_open(entry) and days >= expiry.DEFERRED_DAYS:
            report.attention.append(pruning.report_item("deferred", entry, days=days))
        elif _is_rule(entry) and days > RULE_DAYS:
            if any(similarity.covers(said, similarity.terms(entry.text)) for said in core):
                report.attention.append(pruning.report_item("in-core", entry))
            else:
                report.rules.append(entry)
    for entry in [entry for listed in entries.values() for entry in listed]:
        if reason := plan.sources.stale_reason(entry.fields):
            report.attention.append(pruning.report_item("doubtful", entry, reason=one_line(reason)))
    report.attention += _near_duplicates(entries.get(tiers.LONG_TERM.name, []))


def _worked_out(plan: SavePlan) -> tuple[list[FileWrite], MaintenanceReport]:
    """A file that cannot be used is reported, and the others are kept up."""
    report = MaintenanceReport()
    for tier in (tiers.WORKING, tiers.LONG_TERM):
        try:
            draft = pruning.writable(plan, tier)
        except Refusal as refusal:
            report.problems.append(str(refusal))
            continue
        draft.stamps = False
        report.actions += pruning.tidy(plan, draft, light=False)
        if tier is tiers.WORKING:
            report.actions += _start_clocks(draft, plan.now)
        if draft.stored.data and draft.size > draft.stored.limit:
            plan.make_room(draft)
    report.actions += [pruning.report_item("evicted", entry) for entry in plan.evicted]
    log: list[FileWrite] = []
    try:
        log, moved = pruning.prune_log(plan)
        report.actions += moved
    except Refusal as refusal:
        report.problems.append(str(refusal))
    changes = plan.finish() + log
    report.problems += dict.fromkeys(plan.notes)
    _review(plan, report)
    return changes, report


def maintain(
    memory: AgentMemory, caller: Caller, now: float, *, dry_run: bool
) -> MaintenanceReport:
    if dry_run:
        return _worked_out(SavePlan(memory, caller, now))[1]
    with Writer(memory.repo) as writer:
        changes, report = _worked_out(SavePlan(memory, caller, now))
        memory.commit(writer, "maintain", changes, caller, now)
    return report
