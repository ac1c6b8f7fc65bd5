"""Advances pipeline runs. One tick takes at most one step, and so one transition, in each run."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass, replace

from tierkeep.features.pipelines import (
    control,
    definitions,
    questions,
    run_state,
    run_store,
    step_claims,
    transitions,
    worktree_turns,
)
from tierkeep.features.pipelines.model import STALL_HOURS, Pipeline, StepResult
from tierkeep.features.pipelines.run_state import FAILED, PAUSED, RUNNING, WAITING, RunState
from tierkeep.features.pipelines.steps import StepRunner, log_path
from tierkeep.features.unattended.agent_run import RunAgent
from tierkeep.guard.rollback.trusted_writes import check_pending_changes
from tierkeep.memory.scopes import Scope
from tierkeep.policy import current
from tierkeep.policy.model import Policy
from tierkeep.workspace.baseline import AcceptedFiles
from tierkeep.workspace.digests import new_id
from tierkeep.workspace.errors import Refusal, describe_os_error
from tierkeep.workspace.journal import Writer
from tierkeep.workspace.repo import Repo, quote

PARALLEL = 8
_POLL_SECONDS = 1
_CRASHED = "The tick that ran this step died, so the step may be half done."


@dataclass(frozen=True)
class TickResult:
    """`event` is success, failure, waiting, paused, idle, busy, elsewhere, blocked, dropped or
    stopped.
    """

    scope: str
    event: str
    text: str = ""
    step: str = ""
    run: RunState | None = None
    log: str = ""

    @property
    def can_continue(self) -> bool:
        moved = self.event in ("success", "failure", "waiting", "dropped")
        return moved and self.run is not None and self.run.status == RUNNING

    @property
    def needs_a_person(self) -> bool:
        if self.run and self.run.status == WAITING:
            return False  # The question itself has notified them.
        if self.run and (self.run.status in (PAUSED, FAILED) or self.run.reason):
            return True
        return self.event == "blocked"

    def as_json(self) -> dict[str, object]:
        shown = {"scope": self.scope, "event": self.event, "text": self.text, "step": self.step}
        return {**shown, "baton": self.run and self.run.as_json(), "log": self.log}


def due_runs(
    repo: Repo, policy: Policy, names: Iterable[str] = ()
) -> tuple[list[Scope], list[str]]:
    """The scopes that are named, or else all that are running, and the runs that cannot be read."""
    names, problems = list(names), list[str]()
    if not names:
        found, problems = control.read_runs(repo, policy)
        names = [name for name, run in found.items() if run.status in (RUNNING, WAITING)]
    scopes = [control.scope_of(repo, policy, name) for name in names]
    return list({scope.name: scope for scope in scopes}.values()), problems


def _check_accepted(repo: Repo, path: str) -> None:
    """Refuse a file with an unverified change, which an agent's script may have made."""
    check_pending_changes(repo, time.time())
    if current.load(repo).rule_for(path) and AcceptedFiles(repo).is_held(path):
        raise Refusal(
            f"{path} changed while an agent's command was running. Tick again when that has "
            "ended. `tierkeep approve` lists any change that waits for a person."
        )


def _accepted_definition(repo: Repo, name: str) -> Pipeline:
    path = definitions.path_of(repo, name)
    data = definitions.read(repo, path)
    with Writer(repo):  # The lock stops another session's hook from moving the baseline.
        _check_accepted(repo, path)
    if data != definitions.read(repo, path):
        raise Refusal(f"{path} changed as it was read. Tick again.")
    return definitions.parse(repo, path, data)


def _accepted_run(scope: Scope) -> RunState:
    with Writer(scope.memory.repo):
        run = run_state.require(scope)
        _check_accepted(scope.memory.repo, run_state.newest_path(scope) or "")
    return run


def _elsewhere(scope: Scope, run: RunState, tree: str) -> TickResult:
    name = quote(scope.name)
    text = (
        f"This step was taken in {worktree_turns.describe(tree)}. "
        "Merge its run state, or to run the step here too: "
        f"tierkeep pipeline pause {name}, and then tierkeep pipeline resume {name}"
    )
    return TickResult(scope.name, "elsewhere", text, run.state)


class Ticker:
    def __init__(self, run_agent: RunAgent, clock: Callable[[], float] = time.time) -> None:
        self.run_agent = run_agent
        self.clock = clock
        self._stopping = threading.Event()
        self._seals: set[str] = set()

    def _pause(self, scope: Scope, run: RunState, reason: str) -> TickResult:
        paused = control.pause(scope, reason, self.clock(), turn=run.turn)
        return TickResult(scope.name, "paused" if paused.status == PAUSED else "idle", run=paused)

    def _record_result(
        self, scope: Scope, pipeline: Pipeline, started_from: RunState, result: StepResult
    ) -> TickResult:
        """A person may have paused, moved or cancelled the run meanwhile."""
        now, state = self.clock(), pipeline.states[started_from.state]
        asked = questions.read_questions(scope.memory.repo, list(result.questions), now)
        unheard = [question for question in asked if question.awaited]  # It has had no answer.
        event = "waiting" if unheard else "success" if result.ok else "failure"
        facts = {"role": state.role, "stage": state.stage, "subtask": started_from.subtask}
        records = [questions.question_record(question, now, **facts) for question in asked]
        records += [questions.answer_record(q, started_from, now) for q in asked if not q.awaited]
        if unheard and not result.ok:
            result = replace(result, text="It has asked a person a question.")
        text = f"{state.name}: {event}. {result.text}"
        records.append(run_store.new_record(text, now, agent=state.agent, **facts))
        with run_store.open_writer(scope, now) as writer:
            before = run = run_state.read(scope)
            if before and before.turn == started_from.turn and unheard:
                run = transitions.with_fields(pipeline, before, result.fields)
                run = questions.start(replace(run, turn=new_id()), unheard)
                if before.status == PAUSED:
                    run = replace(run, status=PAUSED, reason=before.reason)
                run_store.commit(writer, scope, run, records, now)
            elif before and before.turn == started_from.turn:
                narrative = result.text if state.agent and result.ok else ""
                run = transitions.apply_result(pipeline, before, result, new_id(), now)
                run = run_store.finish_if_ended(scope, pipeline, run, records, now, narrative)
                run_store.commit(writer, scope, run, records, now)
            else:
                event = "dropped"
                if before:
                    run_store.commit(writer, scope, None, records, now)
        if any(question.answer for question in unheard):  # It came as the step ended.
            questions.resume_if_answered(scope, now)
            run = run_state.read(scope)
        log = log_path(scope.memory.repo, started_from)
        log = log if os.path.exists(log) else ""
        tick = TickResult(scope.name, event, result.text, state.name, run, log)
        if run and before and run.status != before.status and tick.needs_a_person:
            run_store.notify_person(scope, run, now)
        return tick

    def _run_step(self, scope: Scope, pipeline: Pipeline, run: RunState) -> TickResult:
        repo, step = scope.memory.repo, StepRunner(scope, pipeline, run)
        step_claims.write(repo, step.claim)
        self._seals.add(step.claim.seal)
        try:
            result = step.execute(self.run_agent, self.clock())
        finally:
            self._seals.discard(step.claim.seal)
        if self._stopping.is_set() and not result.ok:
            step_claims.end_processes(step.claim.seal)
            tick = TickResult(scope.name, "stopped", "It will run again.", run.state, run)
        else:
            tick = self._record_result(scope, pipeline, run, result)
        step_claims.remove(repo, scope.name)
        return tick

    def _pause_if_stalled(self, scope: Scope, run: RunState, hours: float) -> TickResult | None:
        if not transitions.is_stalled(run, hours, self.clock()):
            return None
        return self._pause(scope, run, f"There was no transition for {hours:g} hours.")

    def _tick(self, scope: Scope, *, locked: bool) -> TickResult:
        repo = scope.memory.repo
        abandoned = step_claims.read(repo, scope.name) if locked else None
        if abandoned and not step_claims.end_processes(abandoned.seal):
            raise Refusal("A process of the last step is still running, and cannot be ended.")
        if (run := _accepted_run(scope)).questions:
            questions.resume_if_answered(scope, self.clock())
            run = _accepted_run(scope)
        if run.status != RUNNING:
            return TickResult(scope.name, "waiting" if run.status == WAITING else "idle", run=run)
        # While the other worktree exists, only it may declare that the run has stalled.
        other = worktree_turns.other_owner(repo, run.turn)
        if other and not worktree_turns.is_gone(repo, other):
            return _elsewhere(scope, run, other)
        try:
            pipeline = _accepted_definition(repo, run.pipeline)
        except Refusal:
            if stalled := self._pause_if_stalled(scope, run, STALL_HOURS):
                return stalled
            raise
        if stalled := self._pause_if_stalled(scope, run, pipeline.stall_hours):
            return stalled
        if not locked:
            return TickResult(scope.name, "busy", "Another tick has this step.", run.state, run)
        if run.state not in pipeline.states or pipeline.states[run.state].end:
            return self._pause(scope, run, f"The definition has no step {run.state} any more.")
        if other := worktree_turns.claim(repo, run.turn, self.clock()):
            return _elsewhere(scope, run, other)
        if abandoned and abandoned.turn == run.turn:
            crashed = StepResult(False, _CRASHED, unfinished=True)
            tick = self._record_result(scope, pipeline, run, crashed)
            step_claims.remove(repo, scope.name)
            return tick
        return self._run_step(scope, pipeline, transitions.enter(pipeline, run, run.state))

    def tick(self, scope: Scope) -> TickResult:
        """An error is returned as a `blocked` result, so that it does not stop other runs."""
        try:
            with ExitStack() as stack:
                try:
                    stack.enter_context(step_claims.step_lock(scope.memory.repo, scope.name))
                    locked = True
                except Refusal:
                    locked = False
                return self._tick(scope, locked=locked)
        except Refusal as refusal:
            return TickResult(scope.name, "blocked", str(refusal))
        except OSError as error:
            return TickResult(scope.name, "blocked", describe_os_error(error))

    def _drive_one(
        self, scope: Scope, once: bool, on_tick: Callable[[TickResult], None]
    ) -> list[TickResult]:
        # Inside a step, waiting could deadlock: the busy tick may be the one that started us.
        waits_if_busy = not once and step_claims.VARIABLE not in os.environ
        ticks: list[TickResult] = []
        while not self._stopping.is_set():
            tick = self.tick(scope)
            if tick.event != "busy" or [tick] != ticks[-1:]:
                ticks.append(tick)
                on_tick(tick)
            if waits_if_busy and tick.event == "busy":
                self._stopping.wait(_POLL_SECONDS)
            elif once or not tick.can_continue:
                break
        return ticks

    def drive(
        self,
        scopes: Iterable[Scope],
        *,
        once: bool,
        parallel: int = PARALLEL,
        on_tick: Callable[[TickResult], None] = lambda tick: None,
    ) -> list[TickResult]:
        """Tick the runs in parallel, `once` each or for as long as each advances."""
        with ThreadPoolExecutor(parallel) as pool:
            futures = []
            try:
                for scope in scopes:
                    futures.append(pool.submit(self._drive_one, scope, once, on_tick))
                while wait(futures, 0.2).not_done:  # On Windows, Ctrl-C needs a timeout.
                    pass
            except BaseException:
                self._stopping.set()
                while wait(futures, 0.05).not_done:
                    for seal in list(self._seals):
                        step_claims.end_processes(seal)
                raise
        return [tick for future in futures for tick in future.result()]
