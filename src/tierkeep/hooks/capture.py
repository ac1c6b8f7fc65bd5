"""Notices a correction in a prompt or a command that had to be changed, and asks for a save."""

from __future__ import annotations

from tierkeep.hooks import memory_injection, unsaved_work
from tierkeep.workspace.text.sanitizer import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.hooks.context import HookContext
    from tierkeep.workspace.session_state import FailedCommand, SessionState, UnsavedLesson

_FAILURES_REMEMBERED = 5


def on_prompt(context: HookContext, state: SessionState, prompt: str) -> list[str]:
    """`prompt` must be a person's."""
    from tierkeep.memory.capture import corrections

    found = corrections.find(prompt)
    return notice(context, state, [{"text": text} for text in found])


def on_failure(context: HookContext, state: SessionState, command: str) -> None:
    failure: FailedCommand = {"command": command[:1000], "at": context.now}
    others = [one for one in state.failed_commands if one["command"] != failure["command"]]
    state.failed_commands = [*others, failure][-_FAILURES_REMEMBERED:]


def on_success(
    context: HookContext, state: SessionState, command: str, started: float
) -> list[UnsavedLesson]:
    """Return the lesson, if this is another form of a command that failed on the same files."""
    from tierkeep.memory.capture import command_fixes

    root = context.repo.root
    if not (worked := command_fixes.parse(command, root)):
        return []
    lessons: list[UnsavedLesson] = []
    for failure in [*state.failed_commands]:
        failed = command_fixes.parse(failure["command"], root)
        fix = command_fixes.lesson(failed, worked) if failed else None
        if fix or str(failed) == str(worked):
            state.failed_commands.remove(failure)
        if (
            not fix
            or lessons
            or unsaved_work.changed_by_commands(context, [[failure["at"], started]])
        ):
            continue
        text = f"`{failed}` failed, and then `{worked}` worked."
        if one_line(text, 1000) == text:  # Otherwise it has a credential or a hidden character.
            lessons.append({"text": text, "avoid": fix[0], "instead": fix[1]})
    return lessons


def notice(
    context: HookContext, state: SessionState, lessons: list[UnsavedLesson], *, may_ask: bool = True
) -> list[str]:
    """Keep lessons for the stop. Where a turn after the answer would spoil it, ask at once."""
    if not lessons:
        return []
    from tierkeep.memory.capture import unsaved_lessons

    for lesson in lessons:
        unsaved_lessons.add(state, lesson)
    if not may_ask or context.event.may_force_a_turn():
        return []
    text = request(context, state, "Do that before your final answer, and do not mention it there.")
    return [text] if text else []


def request(context: HookContext, state: SessionState, closing: str) -> str:
    """Return the request to save the lessons that memory lacks, or ''. Each is asked for once."""
    from tierkeep.memory.capture import unsaved_lessons

    lessons, state.unsaved_lessons = state.unsaved_lessons, []
    memory = context.memory(state)
    lessons = [lesson for lesson in lessons if not unsaved_lessons.is_in_memory(memory, lesson)]
    way = memory_injection.how_to_save(context, state, unsaved_lessons.arguments_to_save(lessons))
    if not (lessons and way):
        return ""
    advice = (
        "Save what a later session should know, reworded to stand alone and with the reason if you "
        f'know it. Add "share": false to a personal preference. {closing} To save, {way}'
    )
    return "\n".join(
        ["Tierkeep: this is not in your memory yet.", *unsaved_lessons.describe(lessons), advice]
    )
