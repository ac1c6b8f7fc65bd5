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
    from typing import TypedDict

    from tierkeep.tools.dispatch import ToolContext

    class OpenArguments(TypedDict, total=False):
        scope: str
        brief: str

    class RecordArguments(TypedDict, total=False):
        scope: str
        role: str
        text: str
        kind: str
        stage: str
        subtask: str
        reason: str
        alternatives: list[str]
        supersedes: str
        at: str


def _writer(context: ToolContext) -> Writer:
    """Unlike a save, a record is never deferred, because the caller needs its id now."""
    if deferred_saves.must_wait(context.memory):
        raise Refusal(
            "Nothing was written: memory is on another branch, or a commit is using it. "
            "Call again once the commit is over, or from a branch that has Tierkeep."
        )
    return Writer(context.repo)


def _append(context: ToolContext, writer: Writer, scope: Scope, record: records.Record) -> None:
    change = records.append_to(context.memory, scope.folder, context.caller, [record], context.now)
    writer.commit("scope", [change], context.now, **context.caller.as_stamp(), scope=scope.name)


def open_scope(context: ToolContext, arguments: OpenArguments) -> dict[str, object]:
    scope, brief, created = Scope(context.memory, arguments["scope"]), arguments.get("brief"), False
    if brief and not scope.exists():
        with _writer(context) as writer:
            if created := not scope.exists():
                _append(
                    context, writer, scope, records.new(BRIEF, brief, context.caller, context.now)
                )
    history = scope_report.ScopeHistory(scope.require().read())
    notes = list(scope.skipped)
    if brief and not created and (not history.brief or history.brief.body.split() != brief.split()):
        notes.append("The scope exists and keeps its brief. To change it, record a kind `brief`.")
    if history.needs_summary():
        notes.append(
            f"{len(history.tail):,} records are in no summary. Write a new one that covers the "
            "last summary and them, with scope_record and kind `summary`."
        )
    result = {
        "scope": scope.name,
        "created": created,
        "summary_due": history.needs_summary(),
        "text": scope_report.render_for_agent(history),
    }
    return {**result, "notes": notes} if notes else result


def _past_timestamp(text: str, now: float) -> str:
    """The given UTC offset is kept, so that the record falls on the same day for everybody."""
    then = clock.parse(text)
    if then is None or then < 0:
        raise Refusal(
            "`at` must be a time since 1970 such as 2026-05-06T07:30:00-05:00, or a date."
        )
    if then > now + 5 * clock.MINUTE:
        raise Refusal("`at` is in the future. Leave it out to record the present time.")
    given = clock.parse_datetime(text)
    return given.isoformat(timespec="seconds") if given.tzinfo else clock.stamp(then)


def _body(arguments: RecordArguments) -> str:
    parts = [arguments["text"]]
    if "reason" in arguments:
        parts.append(f"Reason: {arguments['reason']}")
    if others := arguments.get("alternatives"):
        parts.append("\n".join(["Alternatives:", *[f"- {' '.join(o.split())}" for o in others]]))
    return "\n\n".join(parts)


def _check_superseded(scope: Scope, earlier: str, kind: str) -> None:
    history = scope_report.ScopeHistory(scope.read())
    found = next((r for r in history.records if r.facts.get("id") == earlier), None)
    if found is None:
        raise Refusal(f"The scope {scope.name} has no record '{one_line(earlier, 40)}'.")
    if successor := history.successor(found):
        raise Refusal(
            f"{one_line(successor, 40)} has superseded that record. Supersede it instead."
        )
    if found.facts.get("kind") == DECISION != kind:
        raise Refusal("Only a decision supersedes a decision. Give kind `decision`.")


def record(context: ToolContext, arguments: RecordArguments) -> dict[str, object]:
    scope = Scope(context.memory, arguments["scope"]).require()
    kind = arguments.get("kind", "message")
    header_fields = ("role", "stage", "subtask")
    # Any other kind of space would end the value in the record's header.
    facts = {name: " ".join(str(arguments.get(name, "")).split()) for name in header_fields}
    if "at" in arguments:
        facts |= {
            "at": _past_timestamp(arguments["at"], context.now),
            "written": clock.stamp(context.now),
        }
    with _writer(context) as writer:
        if earlier := arguments.get("supersedes"):
            _check_superseded(scope, earlier, kind)
            facts["supersedes"] = earlier
        new = records.new(kind, _body(arguments), context.caller, context.now, **facts)
        _append(context, writer, scope, new)
    result: dict[str, object] = {"id": new.facts["id"], "scope": scope.name}
    if kind == DECISION and "reason" not in arguments:
        result["notes"] = ["Recorded. Give a decision its `reason` and `alternatives` if known."]
    return result
