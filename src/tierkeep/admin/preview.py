"""What a session would be told, worked out with no effect on any session or statistic."""

from __future__ import annotations

from tierkeep import features
from tierkeep.memory import markdown, model_view, startup_context, tiers
from tierkeep.memory.notes import selection
from tierkeep.memory.recall import hints, lookup
from tierkeep.memory.store import AgentMemory
from tierkeep.workspace import session_state


def _with_ids(memory: AgentMemory, text: str, now: float) -> tuple[str, list[str]]:
    """A session is not shown ids at its start, but a person needs them to correct an entry."""
    entries = selection.local_entries(memory, memory.agent, (tiers.CORE, tiers.WORKING))
    entries += selection.local_entries(memory, "", ())
    notes = selection.for_start(memory, now)[0] if memory.policy.local_memory else []
    by_line: dict[str, list[str]] = {}
    texts = [(e.id, e.text) for e in entries] + [(n.id, n.text) for n in notes]
    for entry_id, words in texts:
        by_line.setdefault(words.partition("\n")[0].strip(), []).append(entry_id)
    lines, shown = [], []
    for line in text.split("\n"):
        if ids := by_line.get(line.strip().removeprefix(markdown.marker_of(line)).strip()):
            shown.append(ids.pop(0))
            line = f"{line}  ({shown[-1]})"
        lines.append(line)
    instructions = memory.instruction_files()
    if repeats := [f"- {w}  ({name})" for name, w in texts if instructions.say(w)]:
        lines += ["", "[Left out, since the host loads them from a file such as AGENTS.md:]"]
    return "\n".join([*lines, *map(model_view.sanitize_memory, repeats)]), shown


def at_start(memory: AgentMemory, now: float) -> tuple[str, list[str]]:
    """The memory that a session starts with, and the ids of its entries."""
    repo, policy, state = memory.repo, memory.policy, session_state.snapshot(memory.repo, "")
    state.agent = memory.agent
    text, ids = _with_ids(memory, startup_context.render(memory, now, with_ids=False), now)
    parts = []
    for feature in features.hooks("before_memory", repo, policy, memory.agent):
        parts += feature.before_memory(repo, policy, state)
    parts += [text, startup_context.what_else(memory, lookup.current_triggers(memory).counts)]
    for feature in features.hooks("after_memory", repo, policy, memory.agent):
        parts += feature.after_memory(memory, now)
    return "\n\n".join(parts), ids


def for_prompt(memory: AgentMemory, prompt: str, now: float) -> tuple[str, list[str]]:
    lookup.build(memory)
    items = lookup.not_loaded_at_start(memory, lookup.for_prompt(memory, prompt), now)
    return hints.message(memory, "this request", items, now, share=True)


def for_file(memory: AgentMemory, path: str, now: float) -> tuple[str, list[str]]:
    """`path` is from the repository's root."""
    lookup.build(memory)
    return hints.message(memory, path, lookup.about_files(memory, [path]) or [], now, share=False)
