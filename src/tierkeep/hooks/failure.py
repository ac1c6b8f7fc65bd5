"""What a hook answers when its own code fails or runs out of time."""

from __future__ import annotations

import time

from tierkeep.features.unattended import headless
from tierkeep.guard import fallback_patterns
from tierkeep.hosts.copilot import tool_names
from tierkeep.hosts.hook_output import HookOutput
from tierkeep.policy.current import READS_FLAG
from tierkeep.workspace import crash_log, files, journal, jsontext
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.hooks.context import HookContext
    from tierkeep.workspace.repo import Repo

_STARTS = ("sessionStart", "subagentStart", "preRead")
# The other hooks have no way to tell the model anything.
_TAKE_CONTEXT = (*_STARTS, "userPromptSubmitted", "postToolUse", "postToolUseFailure")
_MAY_BE_FORBIDDEN = "One of the team's rules may forbid it, so a person must agree to it."


def _words(cause: BaseException | str) -> str:
    if isinstance(cause, (str, Refusal, OSError)):
        return one_line(str(cause), 300)
    return crash_log.summary(cause)


def _before_call(
    found: HookOutput, text: str, session: HookContext | None, explanation: str
) -> None:
    calls = session.event.calls if session else []
    cache = jsontext.read_object(session.repo.state_path("policy.json")) if session else {}
    compiled = cache["compiled"] if isinstance(cache.get("compiled"), dict) else {}
    parts = compiled["parts"] if isinstance(compiled.get("parts"), dict) else {}
    reads = calls and all(tool_names.reads(call.name) for call in calls)
    if found.decision == "deny" or (reads and not (parts.get("reads") and parts.get("strict"))):
        return
    found.decision, found.arguments = "", None
    opening = f"{fallback_patterns.UNAVAILABLE}: {explanation}"
    if fallback_patterns.looks_risky(text, str(compiled.get("names", ""))):
        found.decision, found.reason = "ask", f"{opening} {fallback_patterns.ASK}"
    elif parts.get("strict"):
        found.decision, found.reason = "ask", f"{opening} {_MAY_BE_FORBIDDEN}"
    else:
        found.context.append(f"{opening} {fallback_patterns.WARN}")
    if found.decision and headless.agent():
        found.decision = "deny"


def answer(
    name: str, text: str, repo: Repo | None, session: HookContext | None, cause: BaseException | str
) -> str:
    """What the handler had decided so far stands. A `cause` in words means that time ran out."""
    found = session.output if session else HookOutput()
    why = _words(cause).rstrip(".")
    if isinstance(cause, str):
        logged = crash_log.record_timeout(repo, f"the {name} hook", cause)
    else:
        logged = crash_log.record(repo, f"the {name} hook", cause)
    explanation = f"{why}. {logged}".rstrip()
    ruled = name == "preRead" and session and files.signature(session.repo.state_path(READS_FLAG))
    if name == "preToolUse" or ruled:
        _before_call(found, text, session, explanation)
    elif name in _STARTS and not found.context:
        found.context.append(
            f"Tierkeep could not load your memory: {explanation} "
            "Try memory_load, and tell the person."
        )
    elif name in _TAKE_CONTEXT:
        found.context.append(f"Tierkeep's {name} hook failed: {explanation} Tell the person.")
    if session is None:
        is_pascal = name == "preToolUse" and '"hook_event_name"' in text
        return found.render("PreToolUse" if is_pascal else "")
    try:
        journal.log_event(session.repo, "fault", time.time(), event=name, cause=why)
    except OSError:
        pass  # the disk may be the fault
    return found.render(session.event.event_name)
