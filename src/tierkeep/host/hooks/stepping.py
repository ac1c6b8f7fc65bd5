"""Running workflows from a hook: within its time, and under the eye of the second line."""

from __future__ import annotations

from tierkeep.governance.workflows import running
from tierkeep.host.hooks import deadline
from tierkeep.workspace import calls
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from tierkeep.governance.workflows.choosing import Job
    from tierkeep.guard.second.watch import Watch
    from tierkeep.host.hooks.session import Session

_LOCK_SECONDS = 2


class _Watched:
    """Steps run the project's code, which an agent can edit. So they count as a call of its own."""

    def __init__(self, session: Session, agent: str) -> None:
        self.session = session
        self.call = calls.OpenCall(session.event.session, agent, "workflow", session.now)
        self.call.is_command = True
        self.call.shown = lambda: "a workflow's step"
        self.is_open = False

    def _check(self, act: Callable[[Watch], None]) -> None:
        from tierkeep.guard.governed import watch_for
        from tierkeep.workspace.journal import Writer

        session = self.session
        try:
            with Writer(session.repo, _LOCK_SECONDS):
                watch = watch_for(session.repo, session.policy(), self.call, session.now)
                act(watch)
                session.answer.context += watch.finish()
        except (OSError, Refusal):
            pass  # as around any call, a check that cannot be made stands in nobody's way

    def open(self) -> None:
        self._check(lambda watch: watch.between_calls())
        self.call.store(self.session.repo)
        self.is_open = True

    def close(self) -> None:
        if self.is_open:
            self._check(lambda watch: watch.after_call(()))
            self.call.close(self.session.repo)


def run(session: Session, agent: str, jobs: list[Job]) -> list[running.Failure]:
    """What the steps have for the agent goes into the answer."""
    deadline.extend()
    watched = _Watched(session, agent)
    runner = running.Runner(session.repo, session.now + running.HOOK_SECONDS, watched.open)
    # By this, the commands that are for people know a step for an agent's doing.
    runner.env["COPILOT_AGENT_SESSION_ID"] = session.event.parent or session.event.session
    try:
        runner.run(jobs)
    finally:
        watched.close()
    session.answer.context += dict.fromkeys(runner.context)
    return runner.failures
