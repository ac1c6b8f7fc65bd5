"""What a session has learned and not yet saved, and the request to save it."""

from __future__ import annotations

from tierkeep.memory import command_lessons, similarity, tiers
from tierkeep.memory.recall.common_words import key_terms
from tierkeep.memory.search import tokenizer
from tierkeep.workspace import jsontext

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.memory.arguments import EntryChange
    from tierkeep.memory.store import AgentMemory
    from tierkeep.workspace.session_state import SessionState, UnsavedLesson

MAX_LESSONS = 5


def add(state: SessionState, lesson: UnsavedLesson) -> None:
    """A session is asked about each lesson only once, even if it comes up again."""
    if lesson["text"] not in state.lessons_noticed:
        state.lessons_noticed = [*state.lessons_noticed[-100:], lesson["text"]]
        state.unsaved_lessons = [*state.unsaved_lessons, lesson][-MAX_LESSONS:]


def _has_fix(text: str, lesson: UnsavedLesson) -> bool:
    added = command_lessons.added_words(lesson["avoid"], lesson["instead"])
    wanted = added or {*command_lessons.words_of(lesson["avoid"])}
    return wanted <= {
        word.rstrip(".,") for word in command_lessons.words_of(text.replace("`", " "))
    }


def _is_about(change: EntryChange, lesson: UnsavedLesson) -> bool:
    """A model rewords what it saves. In a rule, one uncommon word in common is enough."""
    from tierkeep.memory.capture import corrections

    text = " ".join([change.get("text", ""), change.get("avoid", ""), change.get("instead", "")])
    if "avoid" in lesson:
        is_same_program = change.get("avoid", "").split()[:1] == lesson["avoid"].split()[:1]
        return is_same_program or _has_fix(text, lesson)
    wanted = key_terms(lesson["text"])
    shared = wanted & similarity.terms(" ".join(tokenizer.content_words(text)))
    if change.get("section") == tiers.RULES or corrections.is_worded_as_rule(text):
        return bool(shared)
    return len(shared) > max(len(wanted) / 2, 1)


def forget_saved(state: SessionState, saved: list[EntryChange]) -> None:
    state.unsaved_lessons = [
        lesson
        for lesson in state.unsaved_lessons
        if not any(_is_about(change, lesson) for change in saved)
    ]


def is_in_memory(memory: AgentMemory, lesson: UnsavedLesson) -> bool:
    """Whether an entry says it already. In doubt it is not, since asking loses nothing."""
    from tierkeep.memory.capture import corrections
    from tierkeep.memory.recall import lookup, relevance

    query = lesson.get("instead") or lesson["text"]
    found = lookup.find(memory, lambda db: relevance.best_matches(db, memory.agent, query)) or []
    if "avoid" in lesson:
        return any(_has_fix(f"{item['text']} {item.get('commands', '')}", lesson) for item in found)
    claim = corrections.claim_of(lesson["text"])
    return any(similarity.covers(corrections.claim_of(item["text"]), claim) for item in found)


def describe(lessons: list[UnsavedLesson]) -> list[str]:
    return [
        f"- {lesson['text']}" if "avoid" in lesson else f'- The person said: "{lesson["text"]}"'
        for lesson in lessons
    ]


def arguments_to_save(lessons: list[UnsavedLesson]) -> str:
    """The JSON for a memory_save of them all. It has nothing that came from a tool's output."""
    items = [
        {
            "text": f"`{lesson['avoid']}` fails here. Use `{lesson['instead']}`",
            "avoid": lesson["avoid"],
            "instead": lesson["instead"],
        }
        if "avoid" in lesson
        else {"section": tiers.RULES, "text": lesson["text"]}
        for lesson in lessons
    ]
    return jsontext.dumps({"add": items})
