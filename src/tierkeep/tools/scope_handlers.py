"""The handlers of scope_open and scope_record."""

from __future__ import annotations

from tierkeep.memory import records, scope_report
from tierkeep.memory.scopes import BRIEF, DECISION, Scope
from tierkeep.tools import deferred_saves
from tierkeep.workspace import clock
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import Writer
from tierkeep.workspace.text.sanitizer import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tierkeep.tools.dispatch import ToolContext


def _writer(call: ToolContext) -> Writer:
    """A record is not held for later as a save is, since the caller needs its id now."""
    if deferred_saves.is_away(call.memory):
        raise Refusal(
            "Nothing was written: memory is on another branch, or a commit is using it. "
            "Call again once the commit is over, or from a branch that has Tierkeep."
        )
    return Writer(call.repo)


def _append(call: ToolContext, writer: Writer, scope: Scope, record: records.Record) -> None:
    change = records.append_to(call.memory, scope.folder, call.caller, [record], call.now)
    writer.commit("scope", [change], call.now, **call.caller.as_stamp(), scope=scope.name)


def open_scope(call: ToolContext, arguments: dict[str, Any]) -> dict[str, object]:
    scope, brief, created = Scope(call.memory, arguments["scope"]), arguments.get("brief"), False
    if brief and not scope.exists():
        with _writer(call) as writer:
            if created := not scope.exists():
                _append(call, writer, scope, records.new(BRIEF, brief, call.caller, call.now))
    story = scope_report.ScopeHistory(scope.require().read())
    notes = list(scope.skipped)
    if brief and not created and (not story.brief or story.brief.body.split() != brief.split()):
        notes.append("The scope exists and keeps its brief. To change it, record a kind `brief`.")
    if story.needs_summary():
        notes.append(
            f"{len(story.tail):,} records are in no summary. Write a new one that covers the last "
            "summary and them, with scope_record and kind `summary`."
        )
    result = {
        "scope": scope.name,
        "created": created,
        "summary_due": story.needs_summary(),
        "text": scope_report.render_for_agent(story),
    }
    return {**result, "notes": notes} if notes else result


def _past(text: str, now: float) -> str:
    """A time keeps its own offset, so that its day is the same for everybody."""
    then = clock.parse(text)
    if then is None or then < 0:
        raise Refusal(
            "`at` must be a time since 1970 such as 2026-05-06T07:30:00-05:00, or a date."
        )
    if then > now + 5 * clock.MINUTE:
        raise Refusal("`at` is in the future. Leave it out to record the present time.")
    given = clock.parse_datetime(text)
    return given.isoformat(timespec="seconds") if given.tzinfo else clock.stamp(then)


def _body(arguments: dict[str, Any]) -> str:
    parts = [arguments["text"]]
    if "reason" in arguments:
        parts.append(f"Reason: {arguments['reason']}")
    if others := arguments.get("alternatives"):
        parts.append("\n".join(["Alternatives:", *[f"- {' '.join(o.split())}" for o in others]]))
    return "\n\n".join(parts)


def _check_superseded(scope: Scope, earlier: str, kind: str) -> None:
    story = scope_report.ScopeHistory(scope.read())
    found = next((r for r in story.records if r.facts.get("id") == earlier), None)
    if found is None:
        raise Refusal(f"The scope {scope.name} has no record '{one_line(earlier, 40)}'.")
    if successor := story.successor(found):
        raise Refusal(
            f"{one_line(successor, 40)} has superseded that record. Supersede it instead."
        )
    if found.facts.get("kind") == DECISION != kind:
        raise Refusal("Only a decision supersedes a decision. Give kind `decision`.")


def record(call: ToolContext, arguments: dict[str, Any]) -> dict[str, object]:
    scope = Scope(call.memory, arguments["scope"]).require()
    kind = arguments.get("kind", "message")
    # Any other kind of space would end the value in the record's header.
    named = ("role", "stage", "subtask")
    facts = {name: " ".join(arguments.get(name, "").split()) for name in named}
    if "at" in arguments:
        facts |= {"at": _past(arguments["at"], call.now), "written": clock.stamp(call.now)}
    with _writer(call) as writer:
        if earlier := arguments.get("supersedes"):
            _check_superseded(scope, earlier, kind)
            facts["supersedes"] = earlier
        new = records.new(kind, _body(arguments), call.caller, call.now, **facts)
        _append(call, writer, scope, new)
    result: dict[str, object] = {"id": new.facts["id"], "scope": scope.name}
    if kind == DECISION and "reason" not in arguments:
        result["notes"] = ["Recorded. Give a decision its `reason` and `alternatives` if known."]
    return result
