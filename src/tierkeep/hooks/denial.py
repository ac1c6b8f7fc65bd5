"""Turns violations into a denial or a question, unless a person has approved this very call."""

from __future__ import annotations

from tierkeep.approvals import requests
from tierkeep.features.unattended import headless
from tierkeep.hosts import tool_calls, tool_names
from tierkeep.hosts.hook_output import Decision
from tierkeep.memory import caller
from tierkeep.workspace import journal, jsontext
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import one_line, sanitize

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.guard.violation import Violation
    from tierkeep.hooks.context import HookContext
    from tierkeep.hosts.event import ToolCall
    from tierkeep.hosts.hook_output import Verdict
    from tierkeep.workspace.session_state import SessionState

_MAX_DETAIL = 4000
_MAX_AUDIT_TEXT = 300


def decide(context: HookContext, state: SessionState, violations: list[Violation]) -> Decision:
    """Also writes the audit log, and files a request by which a person can lift the violations."""
    violations = sorted(violations, key=lambda one: (not one.final, one.action != "deny"))
    lines = [f"{violation.reason}\n(Tierkeep rule: {violation.rule})" for violation in violations]
    request_id = ""
    try:
        if violations[0].final:
            _log(context, state, violations)
        else:
            request = _build_request(context, state, violations)
            request_id = request.id
            if requests.consume_approval(context.repo, request, context.now):
                return Decision(request_id=request_id)
            lines.append(_submit(context, state, violations, request))
    except (OSError, Refusal, RecursionError) as error:
        if not violations[0].final:
            lines.append(f"It could not be put to a person: {one_line(str(error))}")
    reasons = "\n".join(lines[: len(violations)])
    return Decision(
        _verdict(context, violations), " ".join([reasons, *lines[len(violations) :]]), request_id
    )


def _verdict(context: HookContext, violations: list[Violation]) -> Verdict:
    """`ask` needs a person at the keyboard, so a rule that waits for approval denies instead."""
    must_deny = any(one.action == "deny" or one.final or one.fallback for one in violations)
    return "deny" if must_deny or headless.agent() or not context.event.can_ask else "ask"


def _build_request(
    context: HookContext, state: SessionState, violations: list[Violation]
) -> requests.ApprovalRequest:
    event = context.event
    folder = context.repo.relative(event.cwd)
    calls = [[call.name, _approved_arguments(call)] for call in event.calls]
    identity = [event.cwd if folder is None else folder, calls]
    asks = [violation for violation in violations if violation.fallback]
    request = requests.ApprovalRequest("approval" if asks else "exception", state.agent, identity)
    request.folder = event.cwd if folder is None else folder or "."
    request.session = state.owner_session or event.session
    subjects = [f"{one_line(one.subject, 100)} ({one.rule})" for one in violations]
    request.summary = f"make one call that touches {', '.join(subjects)}"
    if asks:
        request.fallback = "; ".join(dict.fromkeys(ask.fallback for ask in asks))
        request.timeout = min([ask.timeout for ask in asks if ask.timeout], default=0)
    return request


def _approved_arguments(call: ToolCall) -> object:
    """To a shell, `description` is a caption. To another tool, it may be what is sent or bought."""
    is_known = tool_calls.command_of(call) or call.name in tool_names.FILE_TOOLS
    if is_known or not isinstance(call.arguments, dict):
        return tool_calls.stable_arguments(call)
    return {name: value for name, value in call.arguments.items() if name != caller.ARGUMENT}


def _detail(call: ToolCall) -> str:
    if tool_calls.command_of(call):
        return tool_calls.describe([call], _MAX_DETAIL)
    arguments = _approved_arguments(call)
    text = arguments if isinstance(arguments, str) else jsontext.dumps(arguments)
    return f"{one_line(call.name, 80)}: {sanitize(text, _MAX_DETAIL)}"


def _submit(
    context: HookContext,
    state: SessionState,
    violations: list[Violation],
    request: requests.ApprovalRequest,
) -> str:
    """File the request, and return the denial's last line, which says how it can be approved."""
    repo, now = context.repo, context.now
    request.detail = "\n".join(map(_detail, context.event.calls))
    if request.kind == "approval":
        from tierkeep.approvals import escalation, messages

        _log(context, state, violations, request=request.id)
        request = escalation.submit(repo, context.policy(), request, now)
        return messages.status_message(repo, request, now)
    request = requests.create(repo, request, now)
    _log(context, state, violations, request=request.id)
    if request.answer == "refused":
        reason = f" Their reason: {one_line(request.reply, 1000)}" if request.reply else ""
        return f"A person has refused this very call.{reason}"
    if context.event.commit_tool:
        return "Nobody is here to approve it. If no tool does the job, say so in your answer."
    return request.how_to_lift(repo)


def _log(
    context: HookContext, state: SessionState, violations: list[Violation], **fields: str
) -> None:
    journal.log_event(
        context.repo,
        "denial" if _verdict(context, violations) == "deny" else "ask",
        context.now,
        agent=state.agent,
        session=context.event.session,
        call=tool_calls.describe(context.event.calls, _MAX_AUDIT_TEXT),
        rules={violation.rule: one_line(violation.subject) for violation in violations},
        **fields,
    )
