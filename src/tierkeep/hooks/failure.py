"""What a hook answers when its own code crashes or passes its deadline."""

from __future__ import annotations

import time

from tierkeep.features.unattended import headless
from tierkeep.guard import fallback_patterns
from tierkeep.hosts import tool_names
from tierkeep.hosts.hook_output import Decision, HookOutput
from tierkeep.policy.current import READS_FLAG
from tierkeep.workspace import crash_log, files, journal, jsontext
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.hooks.context import HookContext
    from tierkeep.workspace.repo import Repo

_LOAD_MEMORY = ("sessionStart", "subagentStart", "preRead")
# The other hooks have no way to tell the model anything.
_REACH_THE_MODEL = (*_LOAD_MEMORY, "userPromptSubmitted", "postToolUse", "postToolUseFailure")
_MAY_BE_FORBIDDEN = "One of the team's rules may forbid it, so a person must agree to it."


def _summary(cause: BaseException | str) -> str:
    if isinstance(cause, (str, Refusal, OSError)):
        return one_line(str(cause), 300)
    return crash_log.summary(cause)


def _decide_by_patterns(
    partial: HookOutput, text: str, context: HookContext | None, explanation: str
) -> HookOutput:
    """Decide on a call from its payload's text. A denial that was already decided stands."""
    calls = context.event.calls if context else []
    # Loading the policy may be what failed, so its cache is read directly.
    cache = jsontext.read_object(context.repo.state_path("policy.json")) if context else {}
    compiled = cache["compiled"] if isinstance(cache.get("compiled"), dict) else {}
    sections = compiled["parts"] if isinstance(compiled.get("parts"), dict) else {}
    only_reads = calls and all(tool_names.reads(call.name) for call in calls)
    reads_are_ruled = sections.get("reads") and sections.get("strict")
    if partial.decision.denied or (only_reads and not reads_are_ruled):
        return partial
    opening = f"{fallback_patterns.UNAVAILABLE}: {explanation}"
    if fallback_patterns.looks_risky(text, str(compiled.get("names", ""))):
        reason = f"{opening} {fallback_patterns.ASK}"
    elif sections.get("strict"):
        reason = f"{opening} {_MAY_BE_FORBIDDEN}"
    else:
        warning = f"{opening} {fallback_patterns.WARN}"
        return HookOutput([*partial.messages, warning], Decision("", partial.decision.reason))
    return HookOutput(partial.messages, Decision("deny" if headless.agent() else "ask", reason))


def fallback_output(
    name: str, text: str, repo: Repo | None, context: HookContext | None, cause: BaseException | str
) -> HookOutput:
    """Log the failure, and add it to what the handler had so far. A string is a timeout."""
    output = context.fallback if context else HookOutput()
    summary = _summary(cause).rstrip(".")
    if isinstance(cause, str):
        logged = crash_log.record_timeout(repo, f"the {name} hook", cause)
    else:
        logged = crash_log.record(repo, f"the {name} hook", cause)
    explanation = f"{summary}. {logged}".rstrip()
    guards_read = (
        name == "preRead" and context and files.signature(context.repo.state_path(READS_FLAG))
    )
    if name == "preToolUse" or guards_read:
        output = _decide_by_patterns(output, text, context, explanation)
    elif name in _LOAD_MEMORY and not output.messages:
        output.messages.append(
            f"Tierkeep could not load your memory: {explanation} "
            "Try memory_load, and tell the person."
        )
    elif name in _REACH_THE_MODEL:
        output.messages.append(f"Tierkeep's {name} hook failed: {explanation} Tell the person.")
    if context:
        try:
            journal.log_event(context.repo, "fault", time.time(), event=name, cause=summary)
        except OSError:
            pass  # The disk may be what failed.
    return output
