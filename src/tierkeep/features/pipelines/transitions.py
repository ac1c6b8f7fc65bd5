"""From a baton and a step's result to the next baton. Nothing here reads or writes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from tierkeep.features.pipelines.model import Pipeline, Result
from tierkeep.features.pipelines.run_state import DONE, FAILED, PAUSED, RunState
from tierkeep.workspace import clock
from tierkeep.workspace.text.sanitizer import sanitize

MAX_ERROR = 6000


def with_fields(pipeline: Pipeline, baton: RunState, given: Iterable[tuple[str, str]]) -> RunState:
    """A field that was fixed stays so, whatever the definition says later."""
    fields = {**baton.fields, **{k: v for k, v in given if k not in fixed_of(pipeline, baton)}}
    changed = replace(baton, fields=fields)
    return replace(changed, fixed=sorted(fixed_of(pipeline, changed)))


def fixed_of(pipeline: Pipeline, baton: RunState) -> dict[str, str]:
    return {k: v for k, v in baton.fields.items() if k in baton.fixed or pipeline.fields.get(k)}


def enter(pipeline: Pipeline, baton: RunState, name: str) -> RunState:
    state = pipeline.states[name]
    position = baton.position if state.per_subtask else 0
    baton = replace(baton, state=name, position=position, in_subtask=state.per_subtask)
    if state.end:
        return replace(baton, status=DONE if state.end == "success" else FAILED, reason="")
    return baton


def _succeeded(pipeline: Pipeline, baton: RunState, result: Result) -> RunState:
    state = pipeline.states[baton.state]
    failures = {place: count for place, count in baton.failures.items() if place != baton.place}
    baton = replace(baton, failures=failures, last_error="", note="")
    if result.subtasks is not None:
        baton = replace(baton, subtasks=list(result.subtasks))
    leaves = state.per_subtask and not pipeline.states[state.on_success].per_subtask
    if leaves and pipeline.loop and baton.position + 1 < len(baton.subtasks):
        return enter(pipeline, replace(baton, position=baton.position + 1), pipeline.loop[0])
    return enter(pipeline, baton, state.on_success)


def _failed(pipeline: Pipeline, baton: RunState, result: Result) -> RunState:
    """Only a state's own success clears its count, so going back and round does not."""
    count = baton.retries + 1
    error = sanitize(f"{baton.state}: {result.text}", MAX_ERROR)
    baton = replace(baton, failures={**baton.failures, baton.place: count}, last_error=error)
    target = baton.state if result.unfinished else pipeline.states[baton.state].on_failure
    if count >= pipeline.max_failures and not pipeline.states[target].end:
        times = "once" if count == 1 else f"{count} times"
        return replace(baton, status=PAUSED, reason=f"{baton.state} has failed {times}.")
    return enter(pipeline, baton, target)


def after(pipeline: Pipeline, baton: RunState, result: Result, turn: str, now: float) -> RunState:
    baton = with_fields(pipeline, baton, result.fields)
    baton = replace(baton, turn=turn, moved=clock.stamp(now), steps=baton.steps + 1)
    return (_succeeded if result.ok else _failed)(pipeline, baton, result)


def is_stalled(baton: RunState, hours: float, now: float) -> bool:
    return now - (clock.parse(baton.moved) or 0) >= hours * clock.HOUR
