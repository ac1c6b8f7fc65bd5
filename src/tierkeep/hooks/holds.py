"""Holds a command once if a lesson warns against it. Repeating the call runs it."""

from __future__ import annotations

from tierkeep.guard import self_commands
from tierkeep.hooks import recall
from tierkeep.hosts import tool_calls
from tierkeep.hosts.hook_output import Decision
from tierkeep.memory import command_lessons, expiry, metadata, usage
from tierkeep.rules.command_conditions import is_avoided
from tierkeep.rules.undecided import Undecided
from tierkeep.shell import outcome
from tierkeep.workspace.digests import id_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.hooks.context import HookContext
    from tierkeep.hosts.tool_calls import AnalyzedCall
    from tierkeep.memory.search.items import Item
    from tierkeep.workspace.session_state import Hold, SessionState

# After so many overrides that worked, a lesson no longer holds a call, and is only a hint.
MAX_OVERRIDES = 2
_MAX_LESSONS = 3
_MAX_LESSON_BYTES = 380
_ADVICE = (
    "If that does not apply here, repeat the same call and it will run. If the entry is wrong, "
    "remove it with memory_save."
)


class Lesson:
    """An entry that warns against a command. Its `version` changes with its commands."""

    def __init__(self, item: Item) -> None:
        self.item = item
        self.id = item.get("entry", item["id"])
        self.fields = metadata.split(item["comment"])[1] or {}
        self.avoid, self.instead = command_lessons.of(self.fields)
        self.version = id_of(self.avoid, self.instead)


def lessons_against(context: HookContext, call: AnalyzedCall, items: list[Item]) -> list[Lesson]:
    """Those of the lessons that warn against this call. None does for Tierkeep's own commands."""
    command, runs = tool_calls.command_of(call.call), outcome.acting_runs(call.effects)
    if not command or (runs and all(self_commands.recognise(run, context.repo) for run in runs)):
        return []
    found = []
    for lesson in map(Lesson, items):
        try:
            if is_avoided(lesson.avoid, lesson.instead, command.text, call.effects):
                found.append(lesson)
        except Undecided:
            continue  # A lesson is only advice, so in doubt it stays out of the way.
    return [lesson for lesson in found if not expiry.has_expired(lesson.fields, context.now)]


def _was_delivered(context: HookContext, hold: Hold) -> bool:
    """The model has not seen a denial when it makes another call in the same reply."""
    if context.now <= hold["at"]:
        return False
    return hold["timestamp"] is None or context.event.reply_id(context.now) != hold["timestamp"]


def _denial(context: HookContext, state: SessionState, lessons: list[Lesson]) -> Decision:
    import time

    from tierkeep.memory import model_view
    from tierkeep.memory.recall import hints

    memory, ids = context.memory(state), [lesson.id for lesson in lessons]
    reply = context.event.reply_id(context.now)
    for lesson in lessons:
        hold: Hold = {"at": time.time(), "timestamp": reply, "is_counted": False}
        state.holds[lesson.id + lesson.version] = hold
    state.entries_injected += ids
    call = " ".join(tool_calls.describe(context.event.calls, 120).partition(": ")[2].split())
    usage.record(context.repo, usage.HELD, ids, context.now, call)
    room = _MAX_LESSON_BYTES * _MAX_LESSONS // len(lessons)
    lines = "\n".join([hints.line(memory, lesson.item, context.now, room) for lesson in lessons])
    opening = "Tierkeep held this command once, because your memory warns against it."
    return Decision("deny", f"{opening}\n{model_view.wrap_in_frame(state.agent, lines)}\n{_ADVICE}")


def check(
    context: HookContext,
    state: SessionState,
    calls: list[AnalyzedCall],
    items: list[Item],
    *,
    may_hold: bool,
) -> tuple[Decision | None, list[str]]:
    """Return the denial if the calls are held, or else the lessons as hints."""
    holding: dict[str, Lesson] = {}
    hinting = []
    for call in calls:
        for lesson in lessons_against(context, call, items):
            hold = state.holds.get(lesson.id + lesson.version)
            if hold and _was_delivered(context, hold):
                continue
            overrides = usage.times_overridden(context.repo, lesson.id, lesson.version)
            # State that cannot be stored would forget the hold, and the call could never run.
            can_hold = may_hold and state.is_persistent and not outcome.only_reads(call.effects)
            if can_hold and overrides < MAX_OVERRIDES:
                holding[lesson.id] = lesson
            else:
                hinting.append(lesson.item)
    if holding:
        return _denial(context, state, list(holding.values())), []
    if not hinting:
        return None, []
    return None, recall.tell(context, state, usage.COMMAND, "this command", hinting)


def count_override(
    context: HookContext, state: SessionState, call: AnalyzedCall, text: str
) -> None:
    """Note that a command worked although it was held. That counts once in a session."""
    items = recall.current_triggers(context, state).lessons_for(text)
    for lesson in lessons_against(context, call, items):
        hold = state.holds.get(lesson.id + lesson.version)
        if hold and not hold["is_counted"]:
            hold["is_counted"] = True
            usage.record(context.repo, usage.OVERRIDDEN, [lesson.id], context.now, lesson.version)
