"""Pure functions that compute the next run state from the last one and a step's result."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from tierkeep.features.pipelines.model import Pipeline, StepResult
from tierkeep.features.pipelines.run_state import DONE, FAILED, PAUSED, RunState
from tierkeep.workspace import clock
from tierkeep.workspace.text.sanitizer import sanitize

MAX_ERROR = 6000


def with_fields(pipeline: Pipeline, run: RunState, updates: Iterable[tuple[str, str]]) -> RunState:
    """A field that was fixed stays so, whatever the definition says later."""
    fields = {**run.fields, **{k: v for k, v in updates if k not in fixed_fields(pipeline, run)}}
    changed = replace(run, fields=fields)
    return replace(changed, fixed=sorted(fixed_fields(pipeline, changed)))


def fixed_fields(pipeline: Pipeline, run: RunState) -> dict[str, str]:
    return {k: v for k, v in run.fields.items() if k in run.fixed or pipeline.fields.get(k)}


def enter(pipeline: Pipeline, run: RunState, name: str) -> RunState:
    state = pipeline.states[name]
    position = run.position if state.per_subtask else 0
    run = replace(run, state=name, position=position, in_subtask=state.per_subtask)
    if state.end:
        return replace(run, status=DONE if state.end == "success" else FAILED, reason="")
    return run


def _succeeded(pipeline: Pipeline, run: RunState, result: StepResult) -> RunState:
    state = pipeline.states[run.state]
    failures = {key: count for key, count in run.failures.items() if key != run.failure_key}
    run = replace(run, failures=failures, last_error="", note="")
    if result.subtasks is not None:
        run = replace(run, subtasks=list(result.subtasks))
    ends_subtask = state.per_subtask and not pipeline.states[state.on_success].per_subtask
    if ends_subtask and pipeline.subtask_states and run.position + 1 < len(run.subtasks):
        return enter(pipeline, replace(run, position=run.position + 1), pipeline.subtask_states[0])
    return enter(pipeline, run, state.on_success)


def _failed(pipeline: Pipeline, run: RunState, result: StepResult) -> RunState:
    """Only a state's own success clears its count, so the limit also bounds a retry loop."""
    count = run.retries + 1
    error = sanitize(f"{run.state}: {result.text}", MAX_ERROR)
    run = replace(run, failures={**run.failures, run.failure_key: count}, last_error=error)
    target = run.state if result.unfinished else pipeline.states[run.state].on_failure
    if count >= pipeline.max_failures and not pipeline.states[target].end:
        times = "once" if count == 1 else f"{count} times"
        return replace(run, status=PAUSED, reason=f"{run.state} has failed {times}.")
    return enter(pipeline, run, target)


def apply_result(
    pipeline: Pipeline, run: RunState, result: StepResult, turn: str, now: float
) -> RunState:
    run = with_fields(pipeline, run, result.fields)
    run = replace(run, turn=turn, moved=clock.stamp(now), steps=run.steps + 1)
    return _succeeded(pipeline, run, result) if result.ok else _failed(pipeline, run, result)


def is_last_step(pipeline: Pipeline, run: RunState) -> bool:
    """Whether the run ends if this step succeeds."""
    return not _succeeded(pipeline, run, StepResult(True, "")).is_open


def is_stalled(run: RunState, hours: float, now: float) -> bool:
    return now - (clock.parse(run.moved) or 0) >= hours * clock.HOUR
