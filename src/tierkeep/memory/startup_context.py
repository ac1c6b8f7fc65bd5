"""Renders what an agent gets at startup: core, working, the shared files and its last runs."""

from __future__ import annotations

from tierkeep.memory import (
    eviction,
    expiry,
    file_names,
    model_view,
    project_facts,
    records,
    runs,
    tiers,
)
from tierkeep.memory.store import AgentMemory
from tierkeep.workspace import clock
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import sanitize

RUNS_SHOWN = 3
_MAX_RUN_BYTES = 700
_ABANDONED_SHOWN_DAYS = 7
_FOR_SUBAGENTS = ("Key Context", "Core Heuristics", "Key Rules", tiers.DO_NOT_OWN, tiers.RULES)
_NOT_LOADED = {
    tiers.LONG_TERM.name: ("long-term entry", "long-term entries"),
    "notes": ("team note", "team notes"),
    file_names.ARCHIVE: ("archived entry", "archived entries"),
}


def _working_saved_at(memory: AgentMemory) -> float:
    try:
        return memory.read(tiers.WORKING).document.updated or 0.0
    except Refusal:
        return 0.0


def _without_forgotten(memory: AgentMemory, rows: list[str], since: float) -> list[str]:
    """A run's record never changes, so what a person has forgotten since is left out here."""
    try:
        names = memory.list_folder(memory.path(file_names.ARCHIVE)) if rows else []
        if names := [n for n in names if records.FORGOTTEN_SUFFIX in n and n >= clock.day(since)]:
            from tierkeep.memory.search import forgotten

            for fact in forgotten.facts_since(memory, names, since):
                rows = [row for row in rows if not forgotten.repeats(row, fact)]
    except (Refusal, OSError, ValueError):
        pass  # A search reports a file that cannot be read.
    return rows


def _format_run(memory: AgentMemory, run: runs.Run, labels: list[str], now: float) -> list[str]:
    rows = [f"{label}: {value}" for label in labels for value in run.lines.get(label, ())]
    rows = _without_forgotten(memory, rows, run.time)
    if not rows or set(run.lines).isdisjoint((runs.SUMMARY, runs.NEXT, runs.DELTA)):
        return []
    who = " ".join([run.facts[key] for key in ("agent", "stage") if key in run.facts])
    if memory.policy.fast_ageing:
        from tierkeep.memory import fast_ageing

        if fast_ageing.applies_to(memory.policy, " ".join(rows)):
            who += f" [{fast_ageing.caveat(memory.policy, clock.stamp(run.time), now)}]"
    text = f"- {clock.age(run.time, now)}, {who}. {' '.join(rows)}".encode()
    ellipsis = "…" if len(text) > _MAX_RUN_BYTES else ""
    return [text[:_MAX_RUN_BYTES].decode(errors="ignore") + ellipsis]


def _last_runs(memory: AgentMemory, workflow: str, now: float) -> list[str]:
    """Render the latest runs, without what Recent Actions already says."""
    all_labels = [runs.SUMMARY, runs.NEXT, runs.DELTA, runs.FILES]
    own_runs = runs.latest(memory, runs.folder_of(memory), RUNS_SHOWN)
    saved_at = _working_saved_at(memory) if own_runs else 0.0
    # A working tier that is kept per clone has nothing from the runs of other clones.
    this_clone = records.clone_id(memory.repo) if memory.agent in memory.policy.per_clone else None
    folder = memory.real_name(f"{runs.folder_of(memory)}/{file_names.RUNS}")
    rows = []
    for run in own_runs:
        if run.time > saved_at or this_clone not in (None, run.facts.get("clone")):
            rows += _format_run(memory, run, all_labels, now)
        elif run is own_runs[0]:
            rows += _format_run(memory, run, [runs.NEXT, runs.DELTA], now)
    blocks = ["\n".join([f"[last runs: {folder}]", *rows])] if rows else []
    steps = runs.latest(memory, runs.folder_of(memory, workflow), RUNS_SHOWN) if workflow else []
    if rows := [row for run in steps for row in _format_run(memory, run, all_labels, now)]:
        blocks.append("\n".join([f"[last runs of the workflow {workflow}]", *rows]))
    return [model_view.sanitize_and_flag(text) for text in blocks]


def _archive_remarks(memory: AgentMemory, now: float) -> list[str]:
    """Say if rules have ever been archived for want of room, or Pending items lately."""
    try:
        names = memory.list_folder(memory.path(file_names.ARCHIVE))
    except (Refusal, OSError):
        return []
    since = clock.day(now - _ABANDONED_SHOWN_DAYS * clock.DAY)
    remarks = []
    for kind, what, first in (
        (eviction.OVERFLOW, "Some older rules did not fit in working memory. They still hold", ""),
        (eviction.ABANDONED, "Some Pending items were archived lately, without being done", since),
    ):
        suffix = eviction.FILE_SUFFIXES[kind]
        if any(suffix in name and name >= first for name in names):
            remarks.append(f'[{what}. memory_recall finds them by keyword, with "kind": "{kind}".]')
    return remarks


def render(memory: AgentMemory, now: float, *, with_ids: bool, workflow: str = "") -> str:
    parts = [model_view.always_loaded(memory, now, with_ids=with_ids)]
    parts += _archive_remarks(memory, now)
    parts += project_facts.render(memory, now, with_ids=with_ids)
    if memory.policy.local_memory:
        from tierkeep.memory.notes import selection

        parts += selection.render_start(memory, now, with_ids=with_ids)
    return "\n\n".join(filter(None, [*parts, *_last_runs(memory, workflow, now)]))


def rules_and_facts(memory: AgentMemory, now: float) -> str:
    """The part of an agent's memory that a sub-agent needs in order to work for it."""
    from tierkeep.memory.notes import note, selection

    entries = selection.local_entries(memory, memory.agent, (tiers.CORE, tiers.WORKING))
    entries = [entry for entry in entries if entry.section.name in _FOR_SUBAGENTS]
    entries += selection.local_entries(memory, "", ())
    notes = [
        note.Note("", memory.agent, e.section.name or tiers.FACTS, e.text, {**e.fields, "id": e.id})
        for e in entries
    ]
    notes += selection.for_start(memory, now)[0] if memory.policy.local_memory else []
    document = note.as_document([n for n in notes if not expiry.has_expired(n.fields, now)])
    text = model_view.render_entries(memory, document, now, with_ids=False, skip_loaded=False)
    return sanitize(text, sum(memory.policy.limits.values())) if text else ""


def what_else(memory: AgentMemory, counts: dict[str, int]) -> str:
    """One line on what is not loaded. `counts` has the entries that can be recalled, by tier."""
    parts = [
        f"{counts[tier]:,} {one if counts[tier] == 1 else many}"
        for tier, (one, many) in _NOT_LOADED.items()
        if counts.get(tier)
    ]
    parts += ["past sessions"] if memory.policy.keeps_sessions else []
    return (
        f"[Also in memory: {', '.join([*parts, 'commit messages'])}. Entries are recalled when "
        "they matter. memory_recall searches it all, and memory_load has the entries' ids.]"
    )
