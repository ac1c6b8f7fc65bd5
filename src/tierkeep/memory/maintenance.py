"""`tierkeep maintain`: prunes one agent's memory, and reports what needs someone's judgement."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field

from tierkeep.hosts.constants import SKILL_FOLDERS
from tierkeep.memory import edits, expiry, markdown, promotion, pruning, similarity, tiers
from tierkeep.memory.caller import Caller
from tierkeep.memory.document import Entry
from tierkeep.memory.draft import TierDraft
from tierkeep.memory.plan import SavePlan
from tierkeep.memory.refresh import MemoryWriter
from tierkeep.memory.store import AgentMemory
from tierkeep.policy import definition_checks
from tierkeep.workspace.clock import day
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import FileWrite
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line

RULE_DAYS = 14
_MAX_COMPARED = 500


@dataclass
class MaintenanceReport:
    """`actions` changed files, `attention` needs judgement, and `rules` are candidates for core."""

    actions: list[dict[str, object]] = field(default_factory=list)
    attention: list[dict[str, object]] = field(default_factory=list)
    rules: list[Entry] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def _is_lasting_rule(entry: Entry) -> bool:
    """Whether this is a lasting rule: one in Active Rules that is not done and never expires."""
    lasting = "expires" not in entry.fields and not expiry.is_done(entry)
    return entry.section.name == tiers.RULES and lasting


def _first_day(entry: Entry, now: float) -> str:
    return min([*pruning.days_in(entry.text)[:1], day(now)])


def _days_old(entry: Entry, now: float) -> int:
    days = expiry.days_old(entry, now)
    return (expiry.days_since(_first_day(entry, now), now) or 0) if days is None else days


def _date_entries(draft: TierDraft, now: float) -> list[dict[str, object]]:
    """Date hand-written tasks and rules so that they can age, if the tier has room for that."""
    undated = [
        entry
        for entry in draft.document.entries
        if entry.kind == "item" and expiry.days_old(entry, now) is None
        if expiry.is_open(entry)
        or ((_is_lasting_rule(entry) or expiry.is_done(entry)) and not pruning.days_in(entry.text))
    ]
    new_fields = [(e, {"id": e.id, **e.fields, "since": _first_day(e, now)}) for e in undated]
    dated = edits.annotate(draft.document, new_fields)
    if len(draft.stored.encode(dated)) > draft.stored.limit:
        return []
    draft.document = dated
    return [pruning.report_item("dated", entry) for entry in undated]


def _near_duplicates(entries: list[Entry]) -> list[dict[str, object]]:
    known = [(e, similarity.terms(promotion.claim_of(e))) for e in entries[-_MAX_COMPARED:]]
    items = []
    for index, (entry, terms) in enumerate(known):
        original = next(
            (e for e, other in known[:index] if similarity.are_similar(terms, other)), None
        )
        if original:
            items.append(pruning.report_item("similar", entry, to=original.id))
    return items


def _skill_passages(repo: Repo) -> list[tuple[str, set[str]]]:
    """The terms of each paragraph and list item of each skill, with that skill's name."""
    found = []
    for path in definition_checks.skill_paths(repo, SKILL_FOLDERS):
        with suppress(Refusal):  # `tierkeep check` reports it.
            lines = markdown.lines_of(definition_checks.read_markdown(repo, path))
            texts = ["".join(lines[block.start : block.end]) for block in markdown.blocks_of(lines)]
            found += [(path.split("/")[-2], similarity.terms(text)) for text in texts]
    return found


def _said_elsewhere(
    repo: Repo, entries: list[Entry], core: list[set[str]]
) -> list[dict[str, object]]:
    """An entry that holds a command, or comes up with a file, does more than its words say."""
    entries = [e for e in entries[-_MAX_COMPARED:] if not ("avoid" in e.fields or e.cites)]
    passages, items = _skill_passages(repo) if entries else [], []
    for entry in entries:
        claim = similarity.terms(promotion.claim_of(entry))
        if any(similarity.covers(terms, claim) for terms in core):
            items.append(pruning.report_item("in-core", entry))
        elif skill := next((n for n, terms in passages if similarity.covers(terms, claim)), None):
            items.append(pruning.report_item("in-skill", entry, skill=skill))
    return items


def _review(plan: SavePlan, report: MaintenanceReport) -> None:
    entries = {name: draft.document.entries for name, draft in plan.drafts.items()}
    core = [similarity.terms(entry.text) for entry in entries.get(tiers.CORE.name, [])]
    for entry in entries.get(tiers.WORKING.name, []):
        days = _days_old(entry, plan.now)
        if expiry.is_open(entry) and days >= expiry.DEFERRED_DAYS:
            report.attention.append(pruning.report_item("deferred", entry, days=days))
        elif _is_lasting_rule(entry) and days > RULE_DAYS:
            if any(
                similarity.covers(core_terms, similarity.terms(entry.text)) for core_terms in core
            ):
                report.attention.append(pruning.report_item("in-core", entry))
            else:
                report.rules.append(entry)
    for entry in [entry for listed in entries.values() for entry in listed]:
        if reason := plan.cited_files.stale_reason(entry.fields):
            report.attention.append(pruning.report_item("doubtful", entry, reason=one_line(reason)))
    long_term = entries.get(tiers.LONG_TERM.name, [])
    report.attention += _near_duplicates(long_term) + _said_elsewhere(
        plan.memory.repo, long_term, core
    )


def _plan_maintenance(plan: SavePlan) -> tuple[list[FileWrite], MaintenanceReport]:
    """Plan the writes. A file that cannot be used is reported, and the others are pruned."""
    report = MaintenanceReport()
    for tier in (tiers.WORKING, tiers.LONG_TERM):
        try:
            draft = pruning.writable_draft(plan, tier)
        except Refusal as refusal:
            report.problems.append(str(refusal))
            continue
        draft.updates_timestamp = False
        report.actions += pruning.prune_tier(plan, draft, light=False)
        if tier is tiers.WORKING:
            report.actions += _date_entries(draft, plan.now)
        if draft.stored.data and draft.size > draft.stored.limit:
            plan.make_room(draft)
    report.actions += [pruning.report_item("evicted", entry) for entry in plan.evicted]
    log: list[FileWrite] = []
    try:
        log, moved = pruning.prune_log(plan)
        report.actions += moved
    except Refusal as refusal:
        report.problems.append(str(refusal))
    writes = plan.finish() + log
    report.problems += dict.fromkeys(plan.notes)
    _review(plan, report)
    return writes, report


def maintain(
    memory: AgentMemory, caller: Caller, now: float, *, dry_run: bool
) -> MaintenanceReport:
    if dry_run:
        return _plan_maintenance(SavePlan(memory, caller, now))[1]
    with MemoryWriter(memory, now) as writer:
        writes, report = _plan_maintenance(SavePlan(memory, caller, now))
        memory.commit(writer, "maintain", writes, caller, now)
    return report
