"""Runs the steps of workflows, and collects their failures and their context for the agent."""

from __future__ import annotations

import os
import time

from tierkeep.rules.scripts import expressions
from tierkeep.workspace import jsontext
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from tierkeep.policy.compiled import Step
    from tierkeep.rules.scripts.expressions import ExpressionScope
    from tierkeep.rules.scripts.selection import WorkflowJob
    from tierkeep.workspace.repo import Repo

# The time for all steps of one event. After 30 seconds the host lets the call through unchecked.
HOOK_SECONDS = 20
GIT_SECONDS = 600
_MAX_OUTPUT, _MAX_CONTEXT = 2000, 4000
# At these hooks, everything that a step prints is passed to the agent.
_CONTEXT_HOOKS = ("sessionStart", "subagentStart", "userPromptSubmitted")
_MAX_FAILURES = 3


def _excerpt(text: str, limit: int) -> str:
    """Both ends of a long text, since a linter puts the cause first and a test runner last."""
    from tierkeep.workspace.text.sanitizer import sanitize

    text = sanitize(text.strip(), 100_000)
    return text if len(text) <= limit else f"{text[: limit // 2]}\n…\n{text[-limit // 2 :]}"


def _parse_hook_output(output: str) -> dict[str, object]:
    """The hook JSON that a step printed, as its whole output or as the last line."""
    for text in (output, output.strip().rpartition("\n")[2]):
        try:
            if isinstance(found := jsontext.loads(text.strip()), dict):
                return found
        except (ValueError, RecursionError):
            continue
    return {}


class WorkflowFailure:
    def __init__(self, job: WorkflowJob, cause: str) -> None:
        workflow = job.workflow
        self.name: str = workflow["name"]
        self.blocking: bool = workflow["blocking"]
        self.subject: str = job.event.get("file", {}).get("path", "")
        on = f" on {_excerpt(self.subject, 300)}" if self.subject else ""
        self.message = f"The team's workflow {self.name} ({workflow['file']}) failed{on}. {cause}"


class WorkflowRunner:
    """Runs the jobs of one event. `deadline` is a time from `time.time`."""

    def __init__(
        self, repo: Repo, deadline: float, before_first_script: Callable[[], None] | None = None
    ) -> None:
        self.repo = repo
        self.deadline = deadline
        self.env: dict[str, str] = {}
        self.failures: list[WorkflowFailure] = []
        self.context: list[str] = []
        self._before_first_script = before_first_script

    def run(self, jobs: list[WorkflowJob]) -> None:
        if os.environ.get("TIERKEEP_IN_WORKFLOW"):  # `steps.TOKEN_VARIABLE`, without the import.
            from tierkeep.rules.scripts.steps import is_within_step

            if is_within_step(self.repo):
                return
        # Blocking workflows go first, so that those which only warn cannot use up their time.
        for job in sorted(jobs, key=lambda job: not job.workflow["blocking"]):
            if len(self.failures) < _MAX_FAILURES and (cause := self._run_job(job)):
                self.failures.append(WorkflowFailure(job, cause))

    def _run_job(self, job: WorkflowJob) -> str:
        scope: ExpressionScope = {"event": job.event, "env": {}, "steps": {}, "failed": False}
        try:
            scope["env"] = _extend_env(job.workflow["env"], scope)
            if not any(not test or expressions.is_true(test, scope) for test in job.conditions):
                return ""
        except (ValueError, RecursionError) as error:
            return f"An expression has no value: {_excerpt(str(error), 300)}."
        causes = []
        for step in job.workflow["steps"]:
            try:
                cause = self._run_step(step, scope)
            except (Refusal, OSError, ValueError, RecursionError) as error:
                cause = f"did not finish: {_excerpt(str(error), _MAX_OUTPUT).rstrip('.')}."
            outcome = "skipped" if cause is None else "failure" if cause else "success"
            scope["steps"][step["id"]] = {"outcome": outcome}
            if cause and not step["optional"]:
                scope["failed"] = True
                causes.append(f'Its step "{step["name"]}" {cause}')
        return "\n".join(causes)

    def _run_step(self, step: Step, outer: ExpressionScope) -> str | None:
        """Returns why the step failed, an empty string if it passed, or None if it was skipped."""
        scope: ExpressionScope = {**outer, "env": _extend_env(step["env"], outer)}
        if not expressions.is_true(step["if"], scope):
            return None
        from tierkeep.rules.scripts import steps

        if self._before_first_script:
            self._before_first_script()
            self._before_first_script = None
        remaining = self.deadline - time.time()
        if remaining <= 0:
            raise Refusal("earlier steps used up the time. Change fewer files in one call")
        result = steps.run(
            self.repo, step, scope, min(step["timeout"] or remaining, remaining), self.env
        )
        output = result.stdout.decode(errors="replace")
        hook_output = _parse_hook_output(output)
        if hook_output.get("permissionDecision") in ("deny", "ask"):
            reason = str(hook_output.get("permissionDecisionReason", "No."))
            return f"said:\n{_excerpt(reason, _MAX_OUTPUT)}"
        if result.returncode:
            detail = f":\n{_excerpt(result.text, _MAX_OUTPUT)}" if result.text else "."
            return f"ended with status {result.returncode}{detail}"
        default = output if scope["event"].get("hook", {}).get("type") in _CONTEXT_HOOKS else ""
        if context := str(hook_output.get("additionalContext", default) or "").strip():
            self.context.append(_excerpt(context, _MAX_CONTEXT))
        return ""


def _extend_env(variables: dict[str, str], scope: ExpressionScope) -> dict[str, str]:
    """Add variables to the scope's. Each of them may use those before it."""
    env = dict(scope["env"])
    for name, template in variables.items():
        env[name] = expressions.interpolate(template, {**scope, "env": env})
    return env
