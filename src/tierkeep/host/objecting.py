"""Turning objections into an answer, with a request that lets a person lift them for one call."""

from __future__ import annotations

from tierkeep.approvals import requests
from tierkeep.host import toolcalls
from tierkeep.secrets.quoting import one_line
from tierkeep.workspace import journal
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.guard.objection import Objection
    from tierkeep.host.session import Session
    from tierkeep.workspace.marks import Mark

_DETAIL = 4000
_IN_TRAIL = 300


def _request(session: Session, mark: Mark, objections: list[Objection]) -> requests.Request:
    event = session.event
    folder = session.repo.relative(event.cwd)
    what = [
        event.cwd if folder is None else folder,
        [[c.name, toolcalls.substance(c)] for c in event.calls],
    ]
    request = requests.Request("exception", mark.agent, what)
    request.session = event.session
    subjects = [
        f"{one_line(objection.subject, 100)} ({objection.rule})" for objection in objections
    ]
    request.summary = f"make one call that touches {', '.join(subjects)}"
    return request


def _note(
    session: Session, mark: Mark, objections: list[Objection], request: requests.Request
) -> None:
    journal.note(
        session.repo,
        "denial" if objections[0].action == "deny" else "ask",
        session.now,
        agent=mark.agent,
        session=session.event.session,
        call=toolcalls.describe(session.event.calls, _IN_TRAIL),
        rules={objection.rule: one_line(objection.subject) for objection in objections},
        request=request.id,
    )


def object_unless_granted(session: Session, mark: Mark, objections: list[Objection]) -> None:
    objections = sorted(objections, key=lambda objection: objection.action != "deny")
    try:
        request = _request(session, mark, objections)
        if requests.use_grant(session.repo, request, session.now):
            return
        request.detail = toolcalls.describe(session.event.calls, _DETAIL, contents=True)
        request = requests.file(session.repo, request, session.now)
        _note(session, mark, objections, request)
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
