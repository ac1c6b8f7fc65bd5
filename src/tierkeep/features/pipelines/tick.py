"""A tick: at most one step, and so one transition, for each run."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from tierkeep.features.pipelines import (
    control,
    definitions,
    orphans,
    run_state,
    run_store,
    step_claims,
    transitions,
    worktree_turns,
)
from tierkeep.features.pipelines.model import STALL_HOURS, Pipeline, Result
from tierkeep.features.pipelines.run_state import FAILED, PAUSED, RUNNING, RunState
from tierkeep.features.pipelines.steps import Step, log_of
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
_LOOK_AGAIN = 1
_CRASHED = "The tick that ran this step died, so the step may be half done."


@dataclass(frozen=True)
class Tick:
    """`event` is success, failure, paused, idle, busy, elsewhere, blocked, dropped or stopped."""

    scope: str
    event: str
    text: str = ""
    step: str = ""
    baton: RunState | None = None
    log: str = ""

    @property
    def goes_on(self) -> bool:
        moved = self.event in ("success", "failure", "dropped")
        return moved and self.baton is not None and self.baton.status == RUNNING

    @property
    def needs_a_person(self) -> bool:
        baton = self.baton
        stuck = baton is not None and (baton.status in (PAUSED, FAILED) or bool(baton.reason))
        return stuck or self.event == "blocked"

    def as_json(self) -> dict[str, Any]:
        return {**vars(self), "baton": self.baton and self.baton.as_json()}


def due_runs(
    repo: Repo, policy: Policy, names: Iterable[str] = ()
) -> tuple[list[Scope], list[str]]:
    """The scopes that are named, or else all that are running, and the runs that cannot be read."""
    names, problems = list(names), list[str]()
    if not names:
        found, problems = control.runs(repo, policy)
        names = [name for name, baton in found.items() if baton.status == RUNNING]
    scopes = [control.scope_of(repo, policy, name) for name in names]
    return list({scope.name: scope for scope in scopes}.values()), problems


def _check_accepted(repo: Repo, path: str) -> None:
    """A change or a new file may be a script's."""
    check_pending_changes(repo, time.time())
    if current.load(repo).rule_for(path) and AcceptedFiles(repo).is_held(path):
        raise Refusal(
            f"{path} changed while an agent's command was running. Tick again when that has "
            "ended. `tierkeep approve` lists any change that waits for a person."
        )


def _definition(repo: Repo, name: str) -> Pipeline:
    path = definitions.path_of(repo, name)
    data = definitions.read(repo, path)
    with Writer(repo):  # or another session's hook could move the baseline between two looks
        _check_accepted(repo, path)
    if data != definitions.read(repo, path):
        raise Refusal(f"{path} changed as it was read. Tick again.")
    return definitions.parse(repo, path, data)


def _baton(scope: Scope) -> RunState:
    with Writer(scope.memory.repo):
        baton = run_state.require(scope)
        _check_accepted(scope.memory.repo, run_state.newest(scope) or "")
    return baton


def _elsewhere(scope: Scope, baton: RunState, tree: str) -> Tick:
    name = quote(scope.name)
    text = (
        f"This step was taken in {worktree_turns.title(tree)}. "
        "Merge its baton, or to run the step here "
        f"too: tierkeep pipeline pause {name}, and then tierkeep pipeline resume {name}"
    )
    return Tick(scope.name, "elsewhere", text, baton.state)


class Ticker:
    def __init__(self, run_agent: RunAgent, clock: Callable[[], float] = time.time) -> None:
        self.run_agent = run_agent
        self.clock = clock
        self._stopping = threading.Event()
        self._seals: set[str] = set()

    def _pause(self, scope: Scope, baton: RunState, reason: str) -> Tick:
        paused = control.pause(scope, reason, self.clock(), turn=baton.turn)
        return Tick(scope.name, "paused" if paused.status == PAUSED else "idle", baton=paused)

    def _record_result(
        self, scope: Scope, pipeline: Pipeline, began: RunState, result: Result
    ) -> Tick:
        """A person may have paused, moved or cancelled the run meanwhile."""
        now, state = self.clock(), pipeline.states[began.state]
        event = "success" if result.ok else "failure"
        facts = {"role": state.role, "stage": state.stage, "subtask": began.subtask}
        text = f"{state.name}: {event}. {result.text}"
        said = [run_store.record(text, now, agent=state.agent, **facts)]
        with run_store.writing(scope, now) as writer:
            before = baton = run_state.read(scope)
            if before and before.turn == began.turn:
                baton = transitions.after(pipeline, before, result, new_id(), now)
                baton = run_store.finish(scope, pipeline, baton, said, now)
                run_store.commit(writer, scope, baton, said, now)
            else:
                event = "dropped"
                if before:
                    run_store.commit(writer, scope, None, said, now)
        log = log_of(scope.memory.repo, began)
        tick = Tick(scope.name, event, result.text, state.name, baton, log * os.path.exists(log))
        if baton and before and baton.status != before.status and tick.needs_a_person:
            run_store.call_a_person(scope, baton, now)
        return tick

    def _step(self, scope: Scope, pipeline: Pipeline, baton: RunState) -> Tick:
        repo, step = scope.memory.repo, Step(scope, pipeline, baton)
        step_claims.write(repo, step.claim)
        self._seals.add(step.claim.seal)
        try:
            result = step.run(self.run_agent, self.clock())
        finally:
            self._seals.discard(step.claim.seal)
        if self._stopping.is_set() and not result.ok:
            orphans.end(step.claim.seal)
            tick = Tick(scope.name, "stopped", "It will run again.", baton.state, baton)
        else:
            tick = self._record_result(scope, pipeline, baton, result)
        step_claims.drop(repo, scope.name)
        return tick

    def _stalled(self, scope: Scope, baton: RunState, hours: float) -> Tick | None:
        if not transitions.is_stalled(baton, hours, self.clock()):
            return None
        return self._pause(scope, baton, f"There was no transition for {hours:g} hours.")

    def _tick(self, scope: Scope, *, locked: bool) -> Tick:
        repo = scope.memory.repo
        left = step_claims.read(repo, scope.name) if locked else None
        if left and not orphans.end(left.seal):
            raise Refusal("A process of the last step is still running, and cannot be ended.")
        baton = _baton(scope)
        if baton.status != RUNNING:
            return Tick(scope.name, "idle", baton=baton)
        # While that work tree is there, it is the one to say that the run has stalled.
        if (other := worktree_turns.taker(repo, baton.turn)) and not worktree_turns.is_gone(
            repo, other
        ):
            return _elsewhere(scope, baton, other)
        try:
            pipeline = _definition(repo, baton.pipeline)
        except Refusal:
            if stalled := self._stalled(scope, baton, STALL_HOURS):
                return stalled
            raise
        if stalled := self._stalled(scope, baton, pipeline.stall_hours):
            return stalled
        if not locked:
            return Tick(scope.name, "busy", "Another tick has this step.", baton.state, baton)
        if baton.state not in pipeline.states or pipeline.states[baton.state].end:
            return self._pause(scope, baton, f"The definition has no step {baton.state} any more.")
        if other := worktree_turns.claim(repo, baton.turn, self.clock()):
            return _elsewhere(scope, baton, other)
        if left and left.turn == baton.turn:
            tick = self._record_result(
                scope, pipeline, baton, Result(False, _CRASHED, unfinished=True)
            )
            step_claims.drop(repo, scope.name)
            return tick
        return self._step(scope, pipeline, transitions.enter(pipeline, baton, baton.state))

    def tick(self, scope: Scope) -> Tick:
        """What stops one run is reported, and never raised."""
        try:
            with ExitStack() as held:
                try:
                    held.enter_context(step_claims.step_lock(scope.memory.repo, scope.name))
                    locked = True
                except Refusal:
                    locked = False
                return self._tick(scope, locked=locked)
        except Refusal as refusal:
            return Tick(scope.name, "blocked", str(refusal))
        except OSError as error:
            return Tick(scope.name, "blocked", describe_os_error(error))

    def _follow(self, scope: Scope, once: bool, tell: Callable[[Tick], None]) -> list[Tick]:
        # Within a step, the tick that is waited for could be the one that waits for us.
        patient = not once and step_claims.VARIABLE not in os.environ
        ticks: list[Tick] = []
        while not self._stopping.is_set():
            tick = self.tick(scope)
            if tick.event != "busy" or [tick] != ticks[-1:]:
                ticks.append(tick)
                tell(tick)
            if patient and tick.event == "busy":
                self._stopping.wait(_LOOK_AGAIN)
            elif once or not tick.goes_on:
                break
        return ticks

    def drive(
        self,
        scopes: Iterable[Scope],
        *,
        once: bool,
        parallel: int = PARALLEL,
        tell: Callable[[Tick], None] = lambda tick: None,
    ) -> list[Tick]:
        """Tick runs side by side: `once` each, or for as long as each moves."""
        with ThreadPoolExecutor(parallel) as pool:
            futures = []
            try:
                for scope in scopes:
                    futures.append(pool.submit(self._follow, scope, once, tell))
                while wait(futures, 0.2).not_done:  # an endless wait hears no Ctrl-C on Windows
                    pass
            except BaseException:
                self._stopping.set()
                while wait(futures, 0.05).not_done:
                    for seal in list(self._seals):
                        orphans.end(seal)
                raise
        return [tick for future in futures for tick in future.result()]
