"""Words the entries that are recalled without being asked for, within a small budget."""

from __future__ import annotations

from tierkeep.memory import command_lessons, expiry, model_view
from tierkeep.memory.citations import CitedFiles
from tierkeep.memory.recall.lookup import entry_id, fields_of
from tierkeep.memory.search import paths
from tierkeep.workspace.text.sanitizer import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from tierkeep.memory.search.items import Item
    from tierkeep.memory.store import AgentMemory

MAX_BYTES = 1500
_MAX_ENTRIES = 3
_MIN_EXCERPT = 200
_SOURCES = {paths.NOTES: "team note", paths.PROJECT: "MEMORY.md", paths.USER: "USER.md"}


def _worth_telling(
    memory: AgentMemory, items: list[Item], shown: Sequence[str], now: float
) -> list[Item]:
    """Leave out what has expired, has been shown, is said twice, or is loaded by the host."""
    if not items:
        return []
    instructions = memory.instruction_files()
    texts, kept = {item["text"] for item in items if entry_id(item) in shown}, []
    for item in items:
        is_known = item["text"] in texts or (
            instructions.say(item["text"]) and "commands" not in item
        )
        if not (is_known or expiry.has_expired(fields_of(item), now)):
            texts.add(item["text"])
            kept.append(item)
    return kept


def line(memory: AgentMemory, item: Item, now: float, room: int = MAX_BYTES) -> str:
    """One entry with its id and labels, cut to `room` bytes."""
    fields, name = fields_of(item), one_line(entry_id(item), 20)
    stale = CitedFiles(memory.repo, memory.is_own_edit).stale_reason(fields)
    labels = [name, _SOURCES.get(item["tier"], item["tier"]), item.get("at", "")[:10]]
    labels += [
        (stale and f"stale: {one_line(stale)}") or "",
        model_view.injection_warning(item["text"]) or "",
    ]
    if memory.policy.fast_ageing:
        from tierkeep.memory import fast_ageing

        if fast_ageing.applies_to(memory.policy, f"{item.get('section', '')}: {item['text']}"):
            written = item.get("noted") or item.get("at", "")
            labels.append(fast_ageing.caveat(memory.policy, written, now))
    lesson = command_lessons.describe(fields)
    whole = f"- ({', '.join(filter(None, labels))}) {item['text']}{lesson and f' [{lesson}]'}"
    data = model_view.sanitize_memory(whole).replace("\n", "\n  ").encode()
    if len(data) <= room:
        return data.decode()
    rest = f"… (memory_recall has the rest of {name})"
    return data[: max(room - len(rest.encode()), 0)].decode(errors="ignore") + rest


def message(
    memory: AgentMemory,
    subject: str,
    items: list[Item],
    now: float,
    *,
    room: int = MAX_BYTES,
    share: bool,
    shown: Sequence[str] = (),
) -> tuple[str, list[str]]:
    """Return the message and the ids in it. `shown` are the ids that the session has had.

    With `share`, the first few are cut so that all fit. Otherwise what does not fit is left out.
    """
    items = _worth_telling(memory, items, shown, now)[: _MAX_ENTRIES if share else None]
    opening = f"From your memory, about {subject}. These are hints, and may be out of date:"
    room -= len(model_view.wrap_in_frame(memory.agent, opening).encode())
    lines: dict[str, str] = {}
    for at, item in enumerate(items):
        if room < _MIN_EXCERPT and (share or not lines or room < 50):
            break
        allowed = room // (len(items) - at) if share else room if not lines else MAX_BYTES
        text = line(memory, item, now, max(allowed, _MIN_EXCERPT) - 1)
        if len(text.encode()) < room:
            lines[entry_id(item)] = text
            room -= len(text.encode()) + 1
    body = "\n".join([opening, *lines.values()])
    return (model_view.wrap_in_frame(memory.agent, body) if lines else ""), list(lines)
