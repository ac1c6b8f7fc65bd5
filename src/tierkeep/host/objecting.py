"""Turning objections into an answer, with a request that lets a person lift them for one call."""

from __future__ import annotations

from tierkeep.approvals import requests
from tierkeep.host import toolcalls
from tierkeep.secrets.quoting import one_line, shown
from tierkeep.workspace import jsontext
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.guard.objection import Objection
    from tierkeep.host.payload import ToolCall
    from tierkeep.host.session import Session
    from tierkeep.workspace.marks import Mark

# A model words these anew when it tries again, and they do not change what a call does.
_INCIDENTAL = ("description", "explanation", "goal", "initial_wait", "shellId", "timeout")
_DETAIL = 4000


def _substance(call: ToolCall) -> object:
    if not isinstance(call.arguments, dict):
        return call.arguments
    return {name: value for name, value in call.arguments.items() if name not in _INCIDENTAL}


def _shown(call: ToolCall) -> str:
    command = toolcalls.command_of(call)
    substance = command.text if command else _substance(call)
    text = substance if isinstance(substance, str) else jsontext.dumps(substance)
    return f"{one_line(call.name, 80)}: {shown(text, _DETAIL)}"


def _request(session: Session, mark: Mark, objections: list[Objection]) -> requests.Request:
    event = session.event
    folder = session.repo.relative(event.cwd)
    what = [event.cwd if folder is None else folder, [[c.name, _substance(c)] for c in event.calls]]
    request = requests.Request("exception", mark.agent, what)
    request.session = event.session
    subjects = [
        f"{one_line(objection.subject, 100)} ({objection.rule})" for objection in objections
    ]
    request.summary = f"make one call that touches {', '.join(subjects)}"
    return request


def object_unless_granted(session: Session, mark: Mark, objections: list[Objection]) -> None:
    objections = sorted(objections, key=lambda objection: objection.action != "deny")
    try:
        request = _request(session, mark, objections)
        if requests.use_grant(session.repo, request, session.now):
            return
        request.detail = "\n".join([_shown(call) for call in session.event.calls])
        request = requests.file(session.repo, request, session.now)
        if request.answer == "refused":
            closing = "A person has refused this very call."
        else:
            command = request.how_to_grant(session.repo)
            closing = f"A person can let this very call through, once, by running {command}"
    except (OSError, Refusal, RecursionError) as error:
        closing = f"It could not be put to a person: {one_line(str(error))}"
    session.answer.decision = objections[0].action
    reasons = [f"{objection.reason}\n(Tierkeep rule: {objection.rule})" for objection in objections]
    session.answer.reason = "\n".join([*reasons, closing])
