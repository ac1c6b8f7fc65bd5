"""Starts, pauses, resumes and cancels runs, and reports their status."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypedDict

from tierkeep.approvals import requests
from tierkeep.approvals.human_check import require_human
from tierkeep.features.pipelines import (
    definitions,
    questions,
    run_state,
    run_store,
    step_claims,
    transitions,
    worktree_turns,
)
from tierkeep.features.pipelines.model import Pipeline
from tierkeep.features.pipelines.run_state import CANCELLED, PAUSED, RUNNING, WAITING, RunState
from tierkeep.memory import scope_report, scopes
from tierkeep.memory.caller import Caller, person
from tierkeep.memory.file_names import SCOPES
from tierkeep.memory.scopes import BRIEF, Scope
from tierkeep.memory.store import AgentMemory
from tierkeep.policy.agents import DEFAULT
from tierkeep.policy.model import Policy
from tierkeep.workspace import clock
from tierkeep.workspace.digests import new_id
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.suggestions import suggestion_or_list
from tierkeep.workspace.text import credentials, hidden_characters
from tierkeep.workspace.text.sanitizer import one_line

MAX_BRIEF, MAX_VALUE, MAX_TITLE = 20_000, 2000, 200
PRODUCT_OWNER = "product owner"


class PipelinesOverview(TypedDict):
    pipelines: list[dict[str, object]]  # Each has a `name`, a `description` and `states`.
    runs: list[dict[str, Any]]  # These are as `run_summary` returns them.
    problems: list[str]


def scope_of(repo: Repo, policy: Policy, name: str) -> Scope:
    return Scope(AgentMemory(repo, policy, DEFAULT), name)


def _checked_text(what: str, text: str, max_length: int) -> str:
    text = text.replace("\r\n", "\n")
    if len(text) > max_length:
        raise Refusal(f"Nothing was written: {what} has more than {max_length:,} characters.")
    if found := credentials.find(text) or hidden_characters.find(text):
        raise Refusal(
            f"Nothing was written: {what} holds {found[0]}, at character {found[1] + 1}. "
            "Take credentials and hidden characters out."
        )
    return text.strip()


def _with_fields(pipeline: Pipeline, run: RunState, fields: Mapping[str, str]) -> RunState:
    fields = {
        k: _checked_text(f"the field `{one_line(k, 60)}`", v, MAX_VALUE) for k, v in fields.items()
    }
    for name, value in fields.items():
        if name not in pipeline.fields:
            known = suggestion_or_list(name, pipeline.fields)
            raise Refusal(f"{pipeline.name} has no field `{one_line(name, 60)}`. {known}")
        if not value:
            raise Refusal(f"The field `{name}` needs a value, as in {name}=VALUE.")
        if transitions.fixed_fields(pipeline, run).get(name, value) != value:
            raise Refusal(f"The field `{name}` is fixed, and is set already.")
    return transitions.with_fields(pipeline, run, fields.items())


def write_brief(scope: Scope, title: str, brief: str, now: float) -> None:
    """A person opens a scope that has no pipeline."""
    brief, title = (
        _checked_text("the brief", brief, MAX_BRIEF),
        _checked_text("the name", title, MAX_TITLE),
    )
    record = run_store.new_record(brief, now, kind=BRIEF, role=PRODUCT_OWNER, title=title)
    with run_store.open_writer(scope, now) as writer:
        run_store.commit(writer, scope, None, [record], now, person())


def start(
    scope: Scope,
    name: str,
    brief: str,
    fields: Mapping[str, str],
    now: float,
    *,
    title: str = "",
    caller: Caller | None = None,
) -> RunState:
    """A scope that exists keeps its brief, unless a new one is given."""
    pipeline = definitions.load(scope.memory.repo, name)
    run = RunState(pipeline=name, turn=new_id(), moved=clock.stamp(now))
    run = transitions.enter(pipeline, _with_fields(pipeline, run, fields), pipeline.start)
    brief = _checked_text("the brief", brief, MAX_BRIEF)
    title = _checked_text("the name", title, MAX_TITLE)
    with run_store.open_writer(scope, now) as writer:
        if (earlier := run_state.read(scope)) and earlier.is_open:
            raise Refusal(
                f"The scope {scope.name} has a pipeline that is {earlier.status}. Choose another "
                "scope, or end that one with `tierkeep pipeline cancel`."
            )
        if not brief and not scope.exists():
            raise Refusal(f"The scope {scope.name} is new, so it needs a brief with some text.")
        facts = {"kind": BRIEF, "role": PRODUCT_OWNER, "stage": BRIEF, "title": title}
        records = [run_store.new_record(brief, now, **facts)] if brief else []
        run_store.commit(writer, scope, run, records, now, caller)
    return run


def _require_open(scope: Scope) -> RunState:
    run = run_state.require(scope)
    if not run.is_open:
        raise Refusal(
            f"The pipeline in {scope.name} has ended ({run.status}). "
            "`tierkeep pipeline start` runs it again."
        )
    return run


def pause(
    scope: Scope, reason: str, now: float, *, turn: str | None = None, caller: Caller | None = None
) -> RunState:
    """A running step is not stopped. A tick passes its `turn`, and a person is then notified."""
    reason = _checked_text("the reason", reason, MAX_VALUE) or "Paused by hand."
    with run_store.open_writer(scope, now) as writer:
        run = run_state.require(scope) if turn else _require_open(scope)
        if run.status not in (RUNNING, WAITING) or turn not in (None, run.turn):
            return run
        run = replace(run, status=PAUSED, reason=reason)
        records = run_store.new_record(
            f"Paused. {reason}", now, stage=run.state, subtask=run.subtask
        )
        run_store.commit(writer, scope, run, [records], now, caller)
    if turn:
        run_store.notify_person(scope, run, now)
    return run


def require_human_operator(repo: Repo, action: str) -> None:
    if step_claims.VARIABLE in os.environ:
        raise Refusal(f"Only a person {action}. This was started by a pipeline's step.")
    require_human(action, repo=repo)


def resume(scope: Scope, at: str, note: str, fields: Mapping[str, str], now: float) -> RunState:
    """This resets the failure counts and the stall timer."""
    require_human_operator(scope.memory.repo, "resumes a pipeline")
    note = _checked_text("the note", note, MAX_VALUE)
    with run_store.open_writer(scope, now) as writer:
        run = _require_open(scope)
        if run.status == RUNNING:
            raise Refusal(f"The pipeline in {scope.name} is not paused. Pause it first.")
        pipeline = definitions.load(scope.memory.repo, run.pipeline)
        state = at or run.state
        if state not in pipeline.states:
            raise Refusal(
                f"{pipeline.name} has no state `{one_line(state, 60)}`. "
                f"{suggestion_or_list(state, pipeline.states)} Name one with --at."
            )
        stays = state == run.state and not worktree_turns.other_owner(scope.memory.repo, run.turn)
        turn = run.turn if stays else new_id()
        run = replace(run, status=RUNNING, reason="", note=note, failures={}, turn=turn)
        run = replace(_with_fields(pipeline, run, fields), moved=clock.stamp(now))
        run = transitions.enter(pipeline, run, state)
        facts = {"role": "person", "stage": state, "subtask": run.subtask}
        records = [run_store.new_record(f"Resumed at {state}. {note}".strip(), now, **facts)]
        run = run_store.finish_if_ended(scope, pipeline, run, records, now)
        run_store.commit(writer, scope, run, records, now, person())
    return run


def cancel(scope: Scope, now: float) -> RunState:
    """The run's open questions are withdrawn, except those that hold an action back."""
    repo = scope.memory.repo
    require_human_operator(repo, "cancels a pipeline")
    with run_store.open_writer(scope, now) as writer:
        run = replace(_require_open(scope), status=CANCELLED, reason="", turn=new_id())
        records = run_store.new_record("Cancelled.", now, role="person", stage=run.state)
        run_store.commit(writer, scope, run, [records], now, person())
    for question in questions.read_questions(repo, run.questions, now):
        if not question.answer and not question.payload["holds"]:
            requests.withdraw(repo, question.id, now)
    return run


def read_runs(repo: Repo, policy: Policy) -> tuple[dict[str, RunState], list[str]]:
    """Each scope's run state, and the errors of those that cannot be read."""
    found, problems = {}, []
    memory = AgentMemory(repo, policy, DEFAULT)
    for name in scopes.names(memory):
        if os.path.isdir(repo.path(f"{policy.memory_root}/{SCOPES}/{name}/{run_state.FOLDER}")):
            try:
                if run := run_state.read(Scope(memory, name)):
                    found[name] = run
            except Refusal as refusal:
                problems.append(str(refusal))
    return found, problems


def _summary(scope: str, run: RunState, pipeline: Pipeline | None) -> dict[str, Any]:
    """Where the definition no longer has the state, the stage is that state's name."""
    state = pipeline.states.get(run.state) if pipeline else None
    stage, role = (state.stage, state.role) if state else ("", "")
    return {"scope": scope, **run.as_json(), "stage": stage or run.state, "role": role}


def run_summary(scope: Scope, run: RunState) -> dict[str, Any]:
    """A run as `overview` lists it."""
    pipeline = None
    with suppress(Refusal):
        pipeline = definitions.load(scope.memory.repo, run.pipeline)
    return _summary(scope.name, run, pipeline)


def run_detail(scope: Scope) -> dict[str, Any]:
    """A run's status, with its brief, summary and decisions, and what each role has said.

    `threads` maps each role to its records, oldest first. `skipped` names unreadable files.
    """
    row = run_summary(scope, run_state.require(scope))
    report = scope_report.as_data(scope.name, scope_report.ScopeHistory(scope.read()))
    threads: dict[str, list[dict[str, str]]] = {}
    for record in report["records"]:
        threads.setdefault(record.get("role") or record.get("agent", ""), []).append(record)
    summary = {key: value for key, value in report.items() if key != "records"}
    return {**row, **summary, "threads": threads, "skipped": scope.skipped}


def overview(repo: Repo, policy: Policy) -> PipelinesOverview:
    found, problems = read_runs(repo, policy)
    pipelines: list[dict[str, object]] = []
    loaded = {}
    for name in definitions.paths(repo):
        try:
            pipeline = loaded[name] = definitions.load(repo, name)
        except Refusal as refusal:
            problems.append(str(refusal))
            continue
        states = list(pipeline.states)
        pipelines.append({"name": name, "description": pipeline.description, "states": states})
        problems += [
            f"The pipeline in {scope} is at `{run.state}`, which {name} no longer has."
            for scope, run in found.items()
            if run.is_open and run.pipeline == name and run.state not in states
        ]
    problems += [
        f"The scope {scope} runs the pipeline {run.pipeline}, whose file is gone."
        for scope, run in found.items()
        if run.is_open and run.pipeline not in definitions.paths(repo)
    ]
    listed = [_summary(scope, run, loaded.get(run.pipeline)) for scope, run in found.items()]
    return {"pipelines": pipelines, "runs": listed, "problems": problems}


def find_problems(repo: Repo, policy: Policy) -> list[str]:
    return overview(repo, policy)["problems"]
