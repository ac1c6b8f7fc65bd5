"""A step that has asked a person a question waits, at no cost in retries, until it is answered."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from tierkeep.approvals import store
from tierkeep.approvals.model import ApprovalRequest
from tierkeep.features.pipelines import run_state, run_store
from tierkeep.features.pipelines.run_state import RUNNING, WAITING, RunState
from tierkeep.memory import scopes
from tierkeep.memory.records import Record
from tierkeep.memory.scopes import Scope
from tierkeep.memory.store import AgentMemory
from tierkeep.workspace import clock
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line


def read_questions(repo: Repo, ids: list[str], now: float) -> list[ApprovalRequest]:
    """Requests are kept in one worktree, so another may have none of them."""
    with store.lock(repo):
        found = [store.read(repo, one, now) for one in ids if one.isalnum()]
    return [request for request in found if request and request.kind == "clarification"]


def question_record(request: ApprovalRequest, now: float, **facts: str) -> Record:
    text = f"Question {request.id}: {request.payload['question']}"
    return run_store.new_record(text, now, agent=request.agent, **facts)


def answer_record(request: ApprovalRequest, run: RunState, now: float) -> Record:
    """It is a decision, so that every later step is shown it."""
    verb = "Answered" if request.answer == "answered" else "Dismissed"
    text = f'{verb} question {request.id}, "{request.payload["question"]}": {request.reply}'
    facts = {"role": "person", "stage": run.state, "subtask": run.subtask}
    return run_store.new_record(text.removesuffix(": "), now, kind="decision", **facts)


def start(run: RunState, questions: list[ApprovalRequest]) -> RunState:
    asked = " ".join(f"{one_line(q.payload['question'], 300)} ({q.id})" for q in questions)
    reason = (
        f"{run.state} waits for an answer: {asked} Give it with `tierkeep approve` in the worktree "
        "that asked, or go on without it with `tierkeep pipeline resume`."
    )
    return replace(run, status=WAITING, questions=[q.id for q in questions], reason=reason)


def resume_if_answered(scope: Scope, now: float) -> None:
    """Record the answers that have come, and go on if those were the last."""
    with run_store.open_writer(scope, now) as writer:
        run = run_state.read(scope)
        if run is None or not run.questions:
            return
        answered = [q for q in read_questions(scope.memory.repo, run.questions, now) if q.answer]
        if not answered:
            return
        left = [one for one in run.questions if one not in {q.id for q in answered}]
        records, run = [answer_record(q, run, now) for q in answered], replace(run, questions=left)
        if not left and run.status == WAITING:
            run = replace(run, status=RUNNING, reason="", moved=clock.stamp(now))
        run_store.commit(writer, scope, run, records, now)


def resume_runs(memory: AgentMemory, request_id: str, now: float) -> None:
    """After a person has answered a question, let the runs that wait for it go on."""
    for scope in [Scope(memory, name) for name in scopes.names(memory)]:
        with suppress(Refusal, OSError):  # The next tick tries again, and says what is wrong.
            if (run := run_state.read(scope)) and request_id in run.questions:
                resume_if_answered(scope, now)
