"""What a hook answers when its own code fails or runs out of time."""

from __future__ import annotations

import time

from tierkeep.guard import coarse
from tierkeep.host import toolnames
from tierkeep.host.answer import Answer
from tierkeep.secrets.quoting import one_line
from tierkeep.workspace import journal, jsontext
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.host.session import Session

_STARTS = ("sessionStart", "subagentStart", "preRead")


def _words(cause: BaseException | str) -> str:
    plain = isinstance(cause, (str, Refusal, OSError))
    return one_line(str(cause) if plain else f"{type(cause).__name__}: {cause}", 300)


def _before_call(found: Answer, text: str, session: Session | None, why: str) -> None:
    calls = session.event.calls if session else []
    if found.decision == "deny" or (calls and all(toolnames.reads(c.name) for c in calls)):
        return
    names = ""
    if session:
        compiled = jsontext.read_object(session.repo.local("policy.json")).get("compiled")
        names = str(compiled.get("names", "")) if isinstance(compiled, dict) else ""
    found.decision, found.arguments = "", None
    opening = f"{coarse.DOWN}: {why}."
    if coarse.suspect(text, names):
        found.decision, found.reason = "ask", f"{opening} {coarse.ASK}"
    else:
        found.context.append(f"{opening} {coarse.WARN}")


def answer(name: str, text: str, session: Session | None, cause: BaseException | str) -> str:
    """What the handler had decided so far stands."""
    found = session.answer if session else Answer()
    why = _words(cause).rstrip(".")
    if name == "preToolUse":
        _before_call(found, text, session, why)
    elif name in _STARTS and not found.context:
        found.context.append(
            f"Tierkeep could not load your memory: {why}. Try memory_load, and tell the person."
        )
    if session is None:
        return found.text("PreToolUse" * (name == "preToolUse" and '"hook_event_name"' in text))
    try:
        journal.note(session.repo, "fault", time.time(), event=name, cause=why)
    except OSError:
        pass  # the disk may be the fault
    return found.text(session.event.pascal)
