"""All that an agent starts with: its two tiers, the shared files, and what its last runs left."""

from __future__ import annotations

from tierkeep.memory import model_view, project_facts, records, runs, tiers
from tierkeep.workspace import clock
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.memory.store import AgentMemory

RUNS_SHOWN = 3
_BYTES_FOR_A_RUN = 700


def _working_saved_at(memory: AgentMemory) -> float:
    try:
        return memory.read(tiers.WORKING).document.updated or 0.0
    except Refusal:
        return 0.0


def _shown(memory: AgentMemory, run: runs.Run, labels: list[str], now: float) -> list[str]:
    rows = [f"{label}: {value}" for label in labels for value in run.lines.get(label, ())]
    if not rows or set(run.lines).isdisjoint((runs.SUMMARY, runs.NEXT, runs.DELTA)):
        return []
    who = " ".join([run.facts[key] for key in ("agent", "stage") if key in run.facts])
    if memory.policy.fast_ageing:
        from tierkeep.memory import fast_ageing

        if fast_ageing.applies_to(memory.policy, " ".join(rows)):
            who += f" [{fast_ageing.caveat(memory.policy, clock.stamp(run.time), now)}]"
    text = f"- {clock.age(run.time, now)}, {who}. {' '.join(rows)}".encode()
    return [text[:_BYTES_FOR_A_RUN].decode(errors="ignore") + "…" * (len(text) > _BYTES_FOR_A_RUN)]


def _last_runs(memory: AgentMemory, workflow: str, now: float) -> list[str]:
    """What Recent Actions says already is not said again."""
    whole = [runs.SUMMARY, runs.NEXT, runs.DELTA, runs.FILES]
    own = runs.latest(memory, runs.folder_of(memory), RUNS_SHOWN)
    saved_at = _working_saved_at(memory) if own else 0.0
    # Kept per clone, the working tier never hears of another clone's runs.
    here = records.clone_id(memory.repo) if memory.agent in memory.policy.per_clone else None
    rows = []
    for run in own:
        unheard = run.time > saved_at or here not in (None, run.facts.get("clone"))
        rows += _shown(
            memory, run, whole if unheard else [runs.NEXT, runs.DELTA] * (run is own[0]), now
        )
    found = ["\n".join([f"[last runs: {runs.folder_of(memory)}/runs]", *rows])] * bool(rows)
    steps = runs.latest(memory, runs.folder_of(memory, workflow), RUNS_SHOWN) if workflow else []
    if rows := [row for run in steps for row in _shown(memory, run, whole, now)]:
        found.append("\n".join([f"[last runs of the workflow {workflow}]", *rows]))
    return [model_view.sanitize_and_flag(text) for text in found]


def render(memory: AgentMemory, now: float, *, with_ids: bool, workflow: str = "") -> str:
    parts = [model_view.always_loaded(memory, now, with_ids=with_ids)]
    parts += project_facts.texts(memory, now, with_ids=with_ids)
    return "\n\n".join([*parts, *_last_runs(memory, workflow, now)])
