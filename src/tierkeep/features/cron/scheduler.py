"""One scheduler: it claims what is due, starts what waits as slots come free, and records it."""

from __future__ import annotations

import contextlib
import errno
import os
import queue
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from tierkeep.features.cron import alerts, due_runs, history, jobs, source
from tierkeep.features.cron.cron_file import FILE
from tierkeep.features.cron.due_runs import Run
from tierkeep.features.cron.jobs import CronJob, Table
from tierkeep.features.cron.run_requests import CommandRequest, RunCommand, order_for
from tierkeep.features.cron.store import CronStore, State
from tierkeep.features.unattended.agent_run import RunAgent, RunResult
from tierkeep.workspace import clock, files
from tierkeep.workspace.digests import digest, new_id
from tierkeep.workspace.errors import Refusal, describe_os_error
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line

# A run that waits for a worktree that is gone is given up after this.
_ORPHANED = 7 * clock.DAY
_QUIET = ("ok", "missed", "dropped")
_DIED = "Its scheduler died. It is not run again, since part of it may be done."


@dataclass
class Scheduler:
    """It runs the jobs that it `takes`, while `ready`. It tells `report` and `warn` how it goes.

    `salvage` gets the agent and the log of a run whose scheduler died before it could save.
    """

    repo: Repo
    run_agent: RunAgent
    run_command: RunCommand
    now: Callable[[], float] = time.time
    stop: threading.Event = field(default_factory=threading.Event)
    takes: Callable[[CronJob], bool] = lambda job: True
    ready: Callable[[], bool] = lambda: True
    report: Callable[[history.Entry], None] = lambda entry: None
    warn: Callable[[str], None] = lambda text: None
    salvage: Callable[[str, str], None] = lambda agent, log: None
    pause: float = 1

    def __post_init__(self) -> None:
        self.store, self.owner = CronStore(self.repo), new_id()
        self.table = Table()
        self._source = ""
        self._signature: list[int] | None = None
        self._warned: list[str] = []
        self._going: dict[str, CronJob] = {}
        # The runs that it sees through before a tick returns, and the only ones for `run`.
        self._awaited: set[str] = set()
        self._only: str | None = None
        self._ended: queue.SimpleQueue[tuple[str, RunResult]] = queue.SimpleQueue()
        self._unrecorded: dict[str, RunResult] = {}
        self._news: list[history.Entry] = []

    def tick(self, *, claims: bool = True) -> None:
        """Run what is due and what waits. What finds no slot is left to those who hold them."""
        self.load()
        self._work(lambda: bool(self._going or self._awaited), claims=claims)

    def run(self, name: str) -> None:
        """Run one job now, enabled or not, beside its schedule."""
        self.load()
        run = due_runs.new_run(self.table.job(name).id, self.now(), self.store.tree)
        self._only, self._awaited = run["run"], {run["run"]}
        with self.store.presence(f"{self.owner}-asks"):
            with self.store.transaction() as state:
                state["runs"].append({**run, "asker": f"{self.owner}-asks"})
            self._work(lambda: bool(self._awaited), claims=False)

    def serve(self) -> None:
        """Until it is told to stop."""
        self._work(lambda: True, claims=True, lasting=True)

    def load(self) -> None:
        signature = files.signature(os.path.realpath(self.repo.path(FILE)))
        if signature == self._signature:
            return
        data, doubted = source.trusted(self.repo, self.now())
        self._signature = None if doubted else signature
        try:
            if data is None:
                self.table, self._source = Table(), ""
                absent = f"There is no {FILE}. `tierkeep cron init` starts one."
                raise Refusal(source.UNVERIFIED_MESSAGE if doubted else absent)
            if digest(data) != self._source:
                self.table, self._source = jobs.parse(data), digest(data)
        except Refusal as refusal:
            self._complain([str(refusal)], tells=data is not None, aloud=False)
            raise
        self._complain(self.table.faults + [source.UNVERIFIED_MESSAGE] * doubted, tells=not doubted)

    def _complain(self, faults: list[str], *, tells: bool, aloud: bool = True) -> None:
        """Each is said once, though a tick comes every minute."""
        if aloud:
            self._say(faults)
        if tells:
            with self.store.transaction() as state:
                told = state["told"]
                new = [fault for fault in faults if fault not in told.get(self.store.tree, ())]
                told[self.store.tree] = faults
            if new:
                self._alert(f"{FILE} has a fault", " ".join(new), loud=True)

    def _say(self, faults: list[str]) -> None:
        for fault in faults:
            if fault not in self._warned:
                self.warn(fault)
        self._warned = faults

    def _alert(self, subject: str, cause: str, *, loud: bool, **facts: str) -> None:
        alerts.send(self.repo, subject, cause, self.now(), loud=loud, **facts)

    def _work(self, goes_on: Callable[[], bool], *, claims: bool, lasting: bool = False) -> None:
        with self.store.presence(self.owner):
            self._turn(claims, survives=lasting)
            while self._going or (goes_on() and not self.stop.is_set()):
                with contextlib.suppress(queue.Empty):
                    self._unrecorded.update([self._ended.get(timeout=self.pause)])
                if not self._turn(lasting, survives=True) and self.stop.is_set():
                    self._going = {
                        k: j for k, j in self._going.items() if k not in self._unrecorded
                    }

    def _turn(self, claims: bool, *, survives: bool) -> bool:
        """A bad edit leaves the last good table in force, and a full disk is tried again."""
        try:
            self.load()
        except (Refusal, OSError) as error:
            self._say([str(error)])
        try:
            self._step(claims)
        except (Refusal, OSError) as error:
            if not survives:
                raise
            self._say([str(error)])
            return False
        return True

    def _step(self, claims: bool) -> None:
        self._news = []
        with self.store.transaction() as state:
            now = self.now()
            self._reap_finished(state, now)
            started = []
            if self._source and not self.stop.is_set() and self.ready():
                if claims:
                    self._claim(state, now)
                started = self._claim_ready(state, now)
        for name in self._unrecorded:
            del self._going[name]
        self._unrecorded.clear()
        self._awaited &= {
            run["run"]
            for run in state["runs"]
            if run["job"] in self.table.jobs and run.get("owner", self.owner) == self.owner
        }
        for entry in self._news:  # before the job's next run loads its memory
            self._salvage(entry)
        for run in started:
            job = self._going[run["run"]] = self.table.jobs[run["job"]]
            self._awaited.add(run["run"])
            threading.Thread(target=self._perform, args=(job, run)).start()
        for entry in self._news:
            self.announce(entry)

    def _salvage(self, entry: history.Entry) -> None:
        job = self.table.jobs.get(entry["job"])
        if entry["cause"] == _DIED and job and job.agent:
            with contextlib.suppress(Refusal, OSError):  # the runs just taken must still start
                self.salvage(job.agent, history.log_of(self.store, entry))

    def announce(self, entry: history.Entry) -> None:
        self.report(entry)
        if entry["status"] != "ok":
            loud = entry["status"] not in _QUIET and not entry["retried"]
            subject = f"Scheduled job {entry['job']}: {entry['status']}"
            self._alert(subject, entry["cause"], loud=loud, job=entry["job"])

    def _claim(self, state: State, now: float) -> None:
        ours = [job for job in self.table.enabled.values() if self.takes(job)]
        for job, last, cause in due_runs.claim(state, self.store.tree, self.table, ours, now):
            self.record(due_runs.new_run(job.id, last, self.store.tree), "missed", cause)
        whole = len(ours) == len(self.table.enabled) and not self.table.faults
        if whole or state["sources"].get(self.store.tree) != self._source:
            state["sources"][self.store.tree] = self._source if whole else ""

    def record(self, run: Run, status: str, cause: str, *, retried: bool = False) -> history.Entry:
        """Hold the store's lock."""
        entry = {name: run.get(name) for name in ("run", "job", "due", "attempt", "started")}
        entry.update(status=status, cause=one_line(cause, 600), ended=self.now(), retried=retried)
        try:
            history.add(self.store, entry, self.table.keep)
        except OSError as error:
            if error.errno == errno.ENOSPC:
                raise  # which may pass, so the turn is tried again
            self.warn(
                f"The outcome of {run['job']} is not in its history. {describe_os_error(error)}"
            )
        self._news.append(entry)
        return entry

    def _reap_finished(self, state: State, now: float) -> None:
        """Take out the runs that have ended, or that never will."""
        left = []
        for run in state["runs"]:
            if run["run"] in self._unrecorded:
                left += self._finish(run, self._unrecorded[run["run"]], now)
            elif "owner" in run and not self.store.is_present(run["owner"]):
                self.record(run, "interrupted", _DIED)
            elif "owner" not in run and (cause := self._why_dropped(run, now)):
                self.record(run, "dropped", cause)
            else:
                left.append(run)
        state["runs"] = left

    def _why_dropped(self, run: Run, now: float) -> str:
        if "asker" in run:
            return (
                "" if self.store.is_present(run["asker"]) else "`cron run` ended while it waited."
            )
        if not self._source or run["job"] in self.table.broken or run["job"] in self.table.enabled:
            return ""
        ours = run["tree"] == self.store.tree or now - run["due"] > _ORPHANED
        return "The job was removed or disabled while it waited." if ours else ""

    def _finish(self, run: Run, outcome: RunResult, now: float) -> list[Run]:
        """Returns its next attempt, if it has one."""
        job = self._going[run["run"]]
        status = "interrupted" if self.stop.is_set() and outcome.status != "ok" else outcome.status
        again = status in ("failed", "timed-out") and run["attempt"] <= job.retries
        self.record(run, status, outcome.cause, retried=again)
        waiting = {name: value for name, value in run.items() if name not in ("owner", "started")}
        after = now + job.retry_delay
        return [{**waiting, "attempt": run["attempt"] + 1, "after": after}] * again

    def _may_start(self, run: Run, now: float) -> bool:
        job = self.table.jobs.get(run["job"])
        if job is None or "owner" in run or not self.takes(job):
            return False
        if now < run["after"] <= now + clock.DAY:  # further off, the clock has been set back
            return False
        return run["run"] == self._only if self._only or "asker" in run else job.enabled

    def _claim_ready(self, state: State, now: float) -> list[Run]:
        free = self.table.parallel - sum("owner" in run for run in state["runs"])
        ready = [run for run in state["runs"] if self._may_start(run, now)]
        taken = sorted(ready, key=lambda run: run["due"])[: max(free, 0)]
        for run in taken:
            run.update(owner=self.owner, started=now)
        return taken

    def _perform(self, job: CronJob, run: Run) -> None:
        try:
            order = order_for(job, run, history.log_of(self.store, run))
            outcome = (
                self.run_command(order)
                if isinstance(order, CommandRequest)
                else self.run_agent(order)
            )
        except Exception as error:  # or its slot would be held for ever
            outcome = RunResult("failed", cause=f"It could not be run: {error!r}")
        self._ended.put((run["run"], outcome))
