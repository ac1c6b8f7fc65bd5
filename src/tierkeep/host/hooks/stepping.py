"""Running workflows from a hook: in time, and with the protected files checked around them."""

from __future__ import annotations

from tierkeep.governance.workflows import running
from tierkeep.host.hooks import deadline, watching
from tierkeep.workspace import calls

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.governance.workflows.choosing import WorkflowJob
    from tierkeep.host.hooks.session import HookContext


class _Watched:
    """Steps run the project's code, which an agent can edit. So they count as a call of its own."""

    def __init__(self, session: HookContext, agent: str) -> None:
        self.session = session
        self.call = calls.OpenCall(session.event.session, agent, "workflow", session.now)
        self.call.is_command = True
        self.call.describe = lambda: "a workflow's step"
        self.is_open = False

    def open(self) -> None:
        watching.start_call(self.session, self.call)
        self.is_open = True

    def close(self) -> None:
        if self.is_open:
            watching.end_call(self.session, self.call)


def run(session: HookContext, agent: str, jobs: list[WorkflowJob]) -> list[running.WorkflowFailure]:
    """What the steps have for the agent goes into the answer."""
    deadline.extend()
    watched = _Watched(session, agent)
    runner = running.WorkflowRunner(session.repo, session.now + running.HOOK_SECONDS, watched.open)
    # By this, the commands that are for people know a step for an agent's doing.
    runner.env["COPILOT_AGENT_SESSION_ID"] = session.event.parent or session.event.session
    try:
        runner.run(jobs)
    finally:
        watched.close()
    session.output.context += dict.fromkeys(runner.context)
    return runner.failures
