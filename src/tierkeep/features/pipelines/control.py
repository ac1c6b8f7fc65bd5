"""Starting, pausing, resuming and cancelling a run, and saying how runs stand."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from tierkeep.approvals.human_check import require_human
from tierkeep.features.pipelines import (
    definitions,
    run_state,
    run_store,
    step_claims,
    transitions,
    worktree_turns,
)
from tierkeep.features.pipelines.model import Pipeline
from tierkeep.features.pipelines.run_state import CANCELLED, PAUSED, RUNNING, RunState
from tierkeep.memory import scope_report, scopes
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

MAX_BRIEF, MAX_VALUE = 20_000, 2000


def scope_of(repo: Repo, policy: Policy, name: str) -> Scope:
    return Scope(AgentMemory(repo, policy, DEFAULT), name)


def _screen(what: str, text: str, most: int) -> str:
    text = text.replace("\r\n", "\n")
    if len(text) > most:
        raise Refusal(f"Nothing was written: {what} has more than {most:,} characters.")
    if found := credentials.find(text) or hidden_characters.find(text):
        raise Refusal(
            f"Nothing was written: {what} holds {found[0]}, at character {found[1] + 1}. "
            "Take credentials and hidden characters out."
        )
    return text.strip()


def _with_fields(pipeline: Pipeline, baton: RunState, fields: Mapping[str, str]) -> RunState:
    fields = {k: _screen(f"the field `{one_line(k, 60)}`", v, MAX_VALUE) for k, v in fields.items()}
    for name, value in fields.items():
        if name not in pipeline.fields:
            known = suggestion_or_list(name, pipeline.fields)
            raise Refusal(f"{pipeline.name} has no field `{one_line(name, 60)}`. {known}")
        if not value:
            raise Refusal(f"The field `{name}` needs a value, as in {name}=VALUE.")
        if transitions.fixed_of(pipeline, baton).get(name, value) != value:
            raise Refusal(f"The field `{name}` is fixed, and is set already.")
    return transitions.with_fields(pipeline, baton, fields.items())


def start(scope: Scope, name: str, brief: str, fields: Mapping[str, str], now: float) -> RunState:
    """A scope that exists keeps its brief, unless a new one is given."""
    pipeline = definitions.load(scope.memory.repo, name)
    baton = RunState(pipeline=name, turn=new_id(), moved=clock.stamp(now))
    baton = transitions.enter(pipeline, _with_fields(pipeline, baton, fields), pipeline.start)
    brief = _screen("the brief", brief, MAX_BRIEF)
    with run_store.writing(scope, now) as writer:
        if (earlier := run_state.read(scope)) and earlier.is_open:
            raise Refusal(
                f"The scope {scope.name} has a pipeline that is {earlier.status}. Choose another "
                "scope, or end that one with `tierkeep pipeline cancel`."
            )
        if not brief and not scope.exists():
            raise Refusal(f"The scope {scope.name} is new, so it needs a brief with some text.")
        facts = {"kind": BRIEF, "role": "product owner", "stage": BRIEF}
        said = [run_store.record(brief, now, **facts)] if brief else []
        run_store.commit(writer, scope, baton, said, now)
    return baton


def _open(scope: Scope) -> RunState:
    baton = run_state.require(scope)
    if not baton.is_open:
        raise Refusal(
            f"The pipeline in {scope.name} has ended ({baton.status}). "
            "`tierkeep pipeline start` runs it again."
        )
    return baton


def pause(scope: Scope, reason: str, now: float, *, turn: str | None = None) -> RunState:
    """A step under way goes on to its end. With `turn`, a tick pauses, and calls a person."""
    reason = _screen("the reason", reason, MAX_VALUE) or "Paused by hand."
    with run_store.writing(scope, now) as writer:
        baton = run_state.require(scope) if turn else _open(scope)
        if baton.status != RUNNING or turn not in (None, baton.turn):
            return baton
        baton = replace(baton, status=PAUSED, reason=reason)
        said = run_store.record(f"Paused. {reason}", now, stage=baton.state, subtask=baton.subtask)
        run_store.commit(writer, scope, baton, [said], now)
    if turn:
        run_store.call_a_person(scope, baton, now)
    return baton


def require_human_operator(repo: Repo, does: str) -> None:
    if step_claims.VARIABLE in os.environ:
        raise Refusal(f"Only a person {does}. This was started by a pipeline's step.")
    require_human(does, repo=repo)


def resume(scope: Scope, at: str, note: str, fields: Mapping[str, str], now: float) -> RunState:
    """Every count of failures starts again, as does the clock."""
    require_human_operator(scope.memory.repo, "resumes a pipeline")
    note = _screen("the note", note, MAX_VALUE)
    with run_store.writing(scope, now) as writer:
        baton = _open(scope)
        if baton.status == RUNNING:
            raise Refusal(f"The pipeline in {scope.name} is not paused. Pause it first.")
        pipeline = definitions.load(scope.memory.repo, baton.pipeline)
        if (state := at or baton.state) not in pipeline.states:
            raise Refusal(
                f"{pipeline.name} has no state `{one_line(state, 60)}`. "
                f"{suggestion_or_list(state, pipeline.states)} Name one with --at."
            )
        stays = state == baton.state and not worktree_turns.taker(scope.memory.repo, baton.turn)
        turn = baton.turn if stays else new_id()
        baton = replace(baton, status=RUNNING, reason="", note=note, failures={}, turn=turn)
        baton = replace(_with_fields(pipeline, baton, fields), moved=clock.stamp(now))
        baton = transitions.enter(pipeline, baton, state)
        facts = {"role": "person", "stage": state, "subtask": baton.subtask}
        said = [run_store.record(f"Resumed at {state}. {note}".strip(), now, **facts)]
        baton = run_store.finish(scope, pipeline, baton, said, now)
        run_store.commit(writer, scope, baton, said, now)
    return baton


def cancel(scope: Scope, now: float) -> RunState:
    require_human_operator(scope.memory.repo, "cancels a pipeline")
    with run_store.writing(scope, now) as writer:
        baton = replace(_open(scope), status=CANCELLED, reason="", turn=new_id())
        said = run_store.record("Cancelled.", now, role="person", stage=baton.state)
        run_store.commit(writer, scope, baton, [said], now)
    return baton


def runs(repo: Repo, policy: Policy) -> tuple[dict[str, RunState], list[str]]:
    """Each scope's baton, and what is wrong with those that cannot be read."""
    found, problems = {}, []
    memory = AgentMemory(repo, policy, DEFAULT)
    for name in scopes.names(memory):
        if os.path.isdir(repo.path(f"{policy.memory_root}/{SCOPES}/{name}/{run_state.FOLDER}")):
            try:
                if baton := run_state.read(Scope(memory, name)):
                    found[name] = baton
            except Refusal as refusal:
                problems.append(str(refusal))
    return found, problems


def _row(scope: str, baton: RunState, pipeline: Pipeline | None) -> dict[str, Any]:
    """Where the definition no longer has the state, the stage is that state's name."""
    state = pipeline.states.get(baton.state) if pipeline else None
    stage, role = (state.stage, state.role) if state else ("", "")
    return {"scope": scope, **baton.as_json(), "stage": stage or baton.state, "role": role}


def run_summary(scope: Scope, baton: RunState) -> dict[str, Any]:
    """A run as `overview` lists it."""
    pipeline = None
    with suppress(Refusal):
        pipeline = definitions.load(scope.memory.repo, baton.pipeline)
    return _row(scope.name, baton, pipeline)


def run_detail(scope: Scope) -> dict[str, Any]:
    """A run's standing, with its brief, summary and decisions, and what each role has said.

    `threads` maps each role to its records, oldest first. `skipped` names unreadable files.
    """
    row = run_summary(scope, run_state.require(scope))
    story = scope_report.as_data(scope.name, scope_report.ScopeHistory(scope.read()))
    threads: dict[str, list[dict[str, str]]] = {}
    for record in story.pop("records"):
        threads.setdefault(record.get("role") or record.get("agent", ""), []).append(record)
    return {**row, **story, "threads": threads, "skipped": scope.skipped}


def overview(repo: Repo, policy: Policy) -> dict[str, Any]:
    pipelines, loaded, (found, problems) = [], {}, runs(repo, policy)
    for name in definitions.paths(repo):
        try:
            pipeline = loaded[name] = definitions.load(repo, name)
        except Refusal as refusal:
            problems.append(str(refusal))
            continue
        states = list(pipeline.states)
        pipelines.append({"name": name, "description": pipeline.description, "states": states})
        problems += [
            f"The pipeline in {scope} is at `{baton.state}`, which {name} no longer has."
            for scope, baton in found.items()
            if baton.is_open and baton.pipeline == name and baton.state not in states
        ]
    problems += [
        f"The scope {scope} runs the pipeline {baton.pipeline}, whose file is gone."
        for scope, baton in found.items()
        if baton.is_open and baton.pipeline not in definitions.paths(repo)
    ]
    listed = [_row(scope, baton, loaded.get(baton.pipeline)) for scope, baton in found.items()]
    return {"pipelines": pipelines, "runs": listed, "problems": problems}


def find_problems(repo: Repo, policy: Policy) -> list[str]:
    return list(overview(repo, policy)["problems"])
