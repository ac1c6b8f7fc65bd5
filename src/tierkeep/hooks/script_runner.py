"""Running workflows from a hook: in time, and with the protected files checked around them."""

from __future__ import annotations

from tierkeep.hooks import deadline, rollback
from tierkeep.rules.scripts import workflow_runner
from tierkeep.workspace import open_calls

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.hooks.context import HookContext
    from tierkeep.rules.scripts.selection import WorkflowJob


class _Watched:
    """Steps run the project's code, which an agent can edit. So they count as a call of its own."""

    def __init__(self, session: HookContext, agent: str) -> None:
        self.session = session
        self.call = open_calls.OpenCall(session.event.session, agent, "workflow", session.now)
        self.call.is_command = True
        self.call.describe = lambda: "a workflow's step"
        self.is_open = False

    def open(self) -> None:
        rollback.start_call(self.session, self.call)
        self.is_open = True

    def close(self) -> None:
        if self.is_open:
            rollback.end_call(self.session, self.call)


def run(
    session: HookContext, agent: str, jobs: list[WorkflowJob]
) -> list[workflow_runner.WorkflowFailure]:
    """What the steps have for the agent goes into the answer."""
    deadline.extend()
    watched = _Watched(session, agent)
    runner = workflow_runner.WorkflowRunner(
        session.repo, session.now + workflow_runner.HOOK_SECONDS, watched.open
    )
    # By this, the commands that are for people know a step for an agent's doing.
    runner.env["COPILOT_AGENT_SESSION_ID"] = session.event.parent or session.event.session
    try:
        runner.run(jobs)
    finally:
        watched.close()
    session.output.context += dict.fromkeys(runner.context)
    return runner.failures
