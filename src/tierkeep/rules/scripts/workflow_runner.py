"""Taking a workflow through its steps, and the words for what came of it."""

from __future__ import annotations

import os
import time

from tierkeep.rules.scripts import expressions
from tierkeep.workspace import jsontext
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from tierkeep.policy.compiled import Step
    from tierkeep.rules.scripts.expressions import Scope
    from tierkeep.rules.scripts.selection import WorkflowJob
    from tierkeep.workspace.repo import Repo

# For all the steps of one event. The host gives a hook 30 seconds, and then lets the call through.
HOOK_SECONDS = 20
GIT_SECONDS = 600
_SHOWN, _CONTEXT = 2000, 4000
# At these events, all that a step prints is for the agent.
_INJECTING = ("sessionStart", "subagentStart", "userPromptSubmitted")
_MOST_FAILURES = 3


def _shown(text: str, limit: int) -> str:
    """Both ends of a long text, since a linter puts the cause first and a test runner last."""
    from tierkeep.workspace.text.sanitizer import sanitize

    text = sanitize(text.strip(), 100_000)
    return text if len(text) <= limit else f"{text[: limit // 2]}\n…\n{text[-limit // 2 :]}"


def _answer(output: str) -> dict[str, Any]:
    """What a step says in a hook's own JSON: in all its output, or in the last line."""
    for text in (output, output.strip().rpartition("\n")[2]):
        try:
            if isinstance(found := jsontext.loads(text.strip()), dict):
                return found
        except (ValueError, RecursionError):
            continue
    return {}


class WorkflowFailure:
    __slots__ = ("blocking", "message", "name", "subject")

    def __init__(self, job: WorkflowJob, cause: str) -> None:
        workflow = job.workflow
        self.name: str = workflow["name"]
        self.blocking: bool = workflow["blocking"]
        self.subject: str = job.event.get("file", {}).get("path", "")
        on = f" on {_shown(self.subject, 300)}" if self.subject else ""
        self.message = f"The team's workflow {self.name} ({workflow['file']}) failed{on}. {cause}"


class WorkflowRunner:
    """Runs the jobs of one event. `starting` is called before the first script is."""

    def __init__(
        self, repo: Repo, until: float, starting: Callable[[], None] | None = None
    ) -> None:
        self.repo = repo
        self.until = until
        self.env: dict[str, str] = {}
        self.failures: list[WorkflowFailure] = []
        self.context: list[str] = []
        self._starting = starting

    def run(self, jobs: list[WorkflowJob]) -> None:
        if os.environ.get("TIERKEEP_IN_WORKFLOW"):  # nesting.VARIABLE, before its import
            from tierkeep.rules.scripts.steps import is_within_step

            if is_within_step(self.repo):
                return
        # One that only advises must not use up the time of one that decides.
        for job in sorted(jobs, key=lambda job: not job.workflow["blocking"]):
            if len(self.failures) < _MOST_FAILURES and (cause := self._job(job)):
                self.failures.append(WorkflowFailure(job, cause))

    def _job(self, job: WorkflowJob) -> str:
        scope: Scope = {"event": job.event, "env": {}, "steps": {}, "failed": False}
        try:
            scope["env"] = _with(job.workflow["env"], scope)
            if not any(not test or expressions.is_true(test, scope) for test in job.conditions):
                return ""
        except (ValueError, RecursionError) as error:
            return f"An expression has no value: {_shown(str(error), 300)}."
        causes = []
        for step in job.workflow["steps"]:
            try:
                cause = self._step(step, scope)
            except (Refusal, OSError, ValueError, RecursionError) as error:
                cause = f"did not finish: {_shown(str(error), _SHOWN).rstrip('.')}."
            outcome = "skipped" if cause is None else "failure" if cause else "success"
            scope["steps"][step["id"]] = {"outcome": outcome}
            if cause and not step["optional"]:
                scope["failed"] = True
                causes.append(f'Its step "{step["name"]}" {cause}')
        return "\n".join(causes)

    def _step(self, step: Step, outer: Scope) -> str | None:
        """Why it failed: nothing if it passed, and None if it was not due."""
        scope = {**outer, "env": _with(step["env"], outer)}
        if not expressions.is_true(step["if"], scope):
            return None
        from tierkeep.rules.scripts import steps

        if self._starting:
            self._starting()
            self._starting = None
        left = self.until - time.time()
        if left <= 0:
            raise Refusal("earlier steps used up the time. Change fewer files in one call")
        done = steps.run(self.repo, step, scope, min(step["timeout"] or left, left), self.env)
        output = done.stdout.decode(errors="replace")
        answer = _answer(output)
        if answer.get("permissionDecision") in ("deny", "ask"):
            return f"said:\n{_shown(str(answer.get('permissionDecisionReason', 'No.')), _SHOWN)}"
        if done.returncode:
            said = f":\n{_shown(done.text, _SHOWN)}" if done.text else "."
            return f"ended with status {done.returncode}{said}"
        injects = scope["event"].get("hook", {}).get("type") in _INJECTING
        if context := str(answer.get("additionalContext", output * injects) or "").strip():
            self.context.append(_shown(context, _CONTEXT))
        return ""


def _with(given: dict[str, str], scope: Scope) -> dict[str, str]:
    """The scope's variables and some more, each of which may use those before it."""
    env = dict(scope["env"])
    for name, template in given.items():
        env[name] = expressions.interpolate(template, {**scope, "env": env})
    return env
