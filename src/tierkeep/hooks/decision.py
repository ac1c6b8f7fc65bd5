"""Turning objections into an answer, with a request that lets a person lift them for one call."""

from __future__ import annotations

from tierkeep.approvals import requests
from tierkeep.features.unattended import headless
from tierkeep.hosts.copilot import tool_calls, tool_names
from tierkeep.memory import caller
from tierkeep.workspace import journal, jsontext
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import one_line, sanitize

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.guard.violation import Violation
    from tierkeep.hooks.context import HookContext
    from tierkeep.hosts.copilot.payload import ToolCall
    from tierkeep.workspace.session_state import SessionState

_DETAIL = 4000
_MAX_AUDIT_TEXT = 300


def _substance(call: ToolCall) -> object:
    """To a shell, `description` is a caption. To another tool, it may be what is sent or bought."""
    known = tool_calls.command_of(call) or call.name in tool_names.FILE_TOOLS
    if known or not isinstance(call.arguments, dict):
        return tool_calls.substance(call)
    return {name: value for name, value in call.arguments.items() if name != caller.ARGUMENT}


def _detail(call: ToolCall) -> str:
    if tool_calls.command_of(call):
        return tool_calls.describe([call], _DETAIL)
    whole = _substance(call)
    text = whole if isinstance(whole, str) else jsontext.dumps(whole)
    return f"{one_line(call.name, 80)}: {sanitize(text, _DETAIL)}"


def _request(
    session: HookContext, mark: SessionState, objections: list[Violation]
) -> requests.ApprovalRequest:
    event = session.event
    folder = session.repo.relative(event.cwd)
    what = [event.cwd if folder is None else folder, [[c.name, _substance(c)] for c in event.calls]]
    asks = [objection for objection in objections if objection.fallback]
    request = requests.ApprovalRequest("approval" if asks else "exception", mark.agent, what)
    request.folder = event.cwd if folder is None else folder or "."
    request.session = mark.owner_session or event.session
    subjects = [
        f"{one_line(objection.subject, 100)} ({objection.rule})" for objection in objections
    ]
    request.summary = f"make one call that touches {', '.join(subjects)}"
    if asks:
        request.fallback = "; ".join(dict.fromkeys(ask.fallback for ask in asks))
        request.timeout = min([ask.timeout for ask in asks if ask.timeout], default=0)
    return request


def _note(
    session: HookContext, mark: SessionState, objections: list[Violation], **facts: str
) -> None:
    journal.log_event(
        session.repo,
        "denial" if _decision(objections) == "deny" else "ask",
        session.now,
        agent=mark.agent,
        session=session.event.session,
        call=tool_calls.describe(session.event.calls, _MAX_AUDIT_TEXT),
        rules={objection.rule: one_line(objection.subject) for objection in objections},
        **facts,
    )


def _decision(objections: list[Violation]) -> str:
    """The host's own question needs somebody at the keyboard, so an approval does without it."""
    firm = any(one.action == "deny" or one.final or one.fallback for one in objections)
    return "deny" if firm or headless.agent() else "ask"


def _put_to_a_person(
    session: HookContext, mark: SessionState, objections: list[Violation]
) -> str | None:
    """How the denial ends, or None if this call has been granted."""
    repo, now = session.repo, session.now
    request = _request(session, mark, objections)
    session.withdraw_notice(request.id)
    if requests.consume_approval(repo, request, now):
        return None
    request.detail = "\n".join(map(_detail, session.event.calls))
    if request.kind == "approval":
        from tierkeep.approvals import escalation, messages

        _note(session, mark, objections, request=request.id)
        return messages.status_message(
            repo, escalation.submit(repo, session.policy(), request, now), now
        )
    request = requests.create(repo, request, now)
    _note(session, mark, objections, request=request.id)
    if request.answer == "refused":
        reason = f" Their reason: {one_line(request.reply, 1000)}" * bool(request.reply)
        return f"A person has refused this very call.{reason}"
    return f"A person can let this very call through, once, by running {request.how_to_grant(repo)}"


def object_unless_granted(
    session: HookContext, mark: SessionState, objections: list[Violation]
) -> None:
    objections = sorted(objections, key=lambda one: (not one.final, one.action != "deny"))
    closing: str | None = ""
    try:
        if objections[0].final:
            _note(session, mark, objections)
        elif (closing := _put_to_a_person(session, mark, objections)) is None:
            return
    except (OSError, Refusal, RecursionError) as error:
        if not objections[0].final:
            closing = f"It could not be put to a person: {one_line(str(error))}"
    session.output.decision = _decision(objections)
    reasons = [f"{objection.reason}\n(Tierkeep rule: {objection.rule})" for objection in objections]
    session.output.reason = "\n".join(filter(None, [*reasons, closing]))
