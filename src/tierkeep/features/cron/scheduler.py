"""The scheduler, which claims due runs, starts them as slots come free, and records outcomes."""

from __future__ import annotations

import contextlib
import errno
import os
import queue
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from tierkeep.approvals import notifications
from tierkeep.features.cron import due_runs, jobs
from tierkeep.features.cron.command_jobs import CommandRequest, RunCommand
from tierkeep.features.cron.cron_file import FILE
from tierkeep.features.cron.jobs import CronJob, JobTable
from tierkeep.features.cron.store import CronState, CronStore, HistoryEntry, QueuedRun
from tierkeep.features.unattended.agent_run import RunAgent, RunRequest, RunResult
from tierkeep.guard.rollback.trusted_writes import check_pending_changes
from tierkeep.policy import current
from tierkeep.workspace import clock, files, journal
from tierkeep.workspace.baseline import AcceptedFiles
from tierkeep.workspace.digests import digest, new_id
from tierkeep.workspace.errors import Refusal, describe_os_error
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line

# A run that waits for a worktree that is gone is dropped after this long.
_ORPHAN_SECONDS = 7 * clock.DAY
_QUIET_STATUSES = ("ok", "missed", "dropped")
_NO_NEWS = "NO_NEWS"
_DEFAULT_PROMPT = "Do your regular scheduled work, as your instructions describe it."
_SCHEDULER_DIED = "Its scheduler died. It is not run again, since part of it may be done."
_UNVERIFIED = (
    f"{FILE} changed while an agent's call was open or cut short, so the version before stays in "
    "force until that is judged. `tierkeep approve` lists the change if it waits for a person."
)


def _read_accepted(repo: Repo, now: float) -> tuple[bytes | None, bool]:
    """The last accepted content of cron.json, and whether the file has an unverified change."""
    if current.load(repo).rule_for(FILE) is None:
        return jobs.read_file(repo), False
    with journal.Writer(repo):  # The lock stops a rollback between the read and the check.
        data = jobs.read_file(repo)
        if AcceptedFiles(repo).is_held(FILE):
            check_pending_changes(repo, now)  # This resolves the change, or asks a person about it.
        accepted = AcceptedFiles(repo)
        return (accepted.copy_of(FILE), True) if accepted.is_held(FILE) else (data, False)


@dataclass
class Scheduler:
    """Runs the jobs that `accepts` selects, whenever `is_ready` returns true.

    `report` gets each outcome, and `warn` each error. `recover_run` gets the agent and the log of
    a run whose scheduler died before the run could be saved to memory.
    """

    repo: Repo
    run_agent: RunAgent
    run_command: RunCommand
    now: Callable[[], float] = time.time
    stop: threading.Event = field(default_factory=threading.Event)
    accepts: Callable[[CronJob], bool] = lambda job: True
    is_ready: Callable[[], bool] = lambda: True
    report: Callable[[HistoryEntry], None] = lambda entry: None
    warn: Callable[[str], None] = lambda text: None
    recover_run: Callable[[str, str], None] = lambda agent, log: None
    poll_seconds: float = 1

    def __post_init__(self) -> None:
        self.store, self.owner = CronStore(self.repo), new_id()
        self.table = JobTable()
        self._file_digest = ""
        self._file_signature: list[int] | None = None
        self._warned: list[str] = []
        self._running: dict[str, CronJob] = {}
        self._awaited: set[str] = set()  # A tick returns only when these runs are over.
        self._only_run: str | None = None  # `run` starts this run and no other.
        self._results: queue.SimpleQueue[tuple[str, RunResult]] = queue.SimpleQueue()
        self._unrecorded: dict[str, RunResult] = {}
        self._unannounced: list[HistoryEntry] = []

    def tick(self, *, claims: bool = True) -> None:
        """Run what is due or waiting. Runs that get no slot are left to the other schedulers."""
        self.load()
        self._loop(lambda: bool(self._running or self._awaited), claims=claims)

    def run(self, name: str) -> None:
        """Run one job now, enabled or not, in addition to its schedule."""
        self.load()
        run = due_runs.new_run(self.table.job(name).id, self.now(), self.store.tree)
        run["asker"] = f"{self.owner}-asks"
        self._only_run, self._awaited = run["run"], {run["run"]}
        with self.store.liveness_lock(run["asker"]):
            with self.store.transaction() as state:
                state["runs"].append(run)
            self._loop(lambda: bool(self._awaited), claims=False)

    def serve(self) -> None:
        """Run jobs as they come due, until `stop` is set."""
        self._loop(lambda: True, claims=True, serving=True)

    def load(self) -> None:
        """Read cron.json into `table`, if the file has changed."""
        signature = files.signature(os.path.realpath(self.repo.path(FILE)))
        if signature == self._file_signature:
            return
        data, is_unverified = _read_accepted(self.repo, self.now())
        self._file_signature = None if is_unverified else signature
        if data is None:
            self.table, self._file_digest = JobTable(), ""
            absent = f"There is no {FILE}. `tierkeep cron init` starts one."
            raise Refusal(_UNVERIFIED if is_unverified else absent)
        try:
            if digest(data) != self._file_digest:
                self.table, self._file_digest = jobs.parse(data), digest(data)
        except Refusal as refusal:
            self._alert_once([str(refusal)])
            raise
        if is_unverified:
            self._warn_once([*self.table.errors, _UNVERIFIED])
        else:
            self._warn_once(self.table.errors)
            self._alert_once(self.table.errors)

    def _warn_once(self, errors: list[str]) -> None:
        for error in errors:
            if error not in self._warned:
                self.warn(error)
        self._warned = errors

    def _alert_once(self, errors: list[str]) -> None:
        """The errors are kept in the state, since a new process may tick every minute."""
        with self.store.transaction() as state:
            new = [error for error in errors if error not in state["told"].get(self.store.tree, ())]
            state["told"][self.store.tree] = errors
        if new:
            self._alert(f"{FILE} has an error", " ".join(new), notify=True)

    def _alert(self, subject: str, cause: str, *, notify: bool, **facts: str) -> None:
        """Write to the audit log and, with `notify`, run the notify command."""
        repo, now = self.repo, self.now()
        journal.log_event(
            repo, "cron", now, subject=one_line(subject), cause=one_line(cause, 600), **facts
        )
        if notify:
            text = f"{subject}. {cause}"
            notifications.send(repo, current.load(repo), subject, text, now, **facts)

    def _loop(self, has_work: Callable[[], bool], *, claims: bool, serving: bool = False) -> None:
        with self.store.liveness_lock(self.owner):
            self._try_step(claims, raises=not serving)
            while self._running or (has_work() and not self.stop.is_set()):
                with contextlib.suppress(queue.Empty):
                    self._unrecorded.update([self._results.get(timeout=self.poll_seconds)])
                if not self._try_step(claims=serving, raises=False) and self.stop.is_set():
                    for run_id in self._unrecorded:  # Give up on recording these, so as to stop.
                        self._running.pop(run_id, None)

    def _try_step(self, claims: bool, *, raises: bool) -> bool:
        """A bad edit leaves the last good table in force, and a full disk is tried again."""
        try:
            self.load()
        except (Refusal, OSError) as error:
            self._warn_once([str(error)])
        try:
            self._step(claims)
        except (Refusal, OSError) as error:
            if raises:
                raise
            self._warn_once([str(error)])
            return False
        return True

    def _step(self, claims: bool) -> None:
        self._unannounced = []
        with self.store.transaction() as state:
            now = self.now()
            self._reap_finished(state, now)
            started = []
            if self._file_digest and not self.stop.is_set() and self.is_ready():
                if claims:
                    self._queue_due_runs(state, now)
                started = self._fill_slots(state, now)
        for run_id in self._unrecorded:
            del self._running[run_id]
        self._unrecorded.clear()
        self._awaited &= {
            run["run"]
            for run in state["runs"]
            if run["job"] in self.table.jobs and run.get("owner", self.owner) == self.owner
        }
        for entry in self._unannounced:  # This must happen before the job's next run loads memory.
            self._recover_if_killed(entry)
        for run in started:
            job = self._running[run["run"]] = self.table.jobs[run["job"]]
            self._awaited.add(run["run"])
            threading.Thread(target=self._run_in_thread, args=(job, run)).start()
        for entry in self._unannounced:
            self.announce(entry)

    def _recover_if_killed(self, entry: HistoryEntry) -> None:
        job = self.table.jobs.get(entry["job"])
        if entry["cause"] == _SCHEDULER_DIED and job and job.agent:
            with contextlib.suppress(Refusal, OSError):  # The runs just claimed must still start.
                self.recover_run(job.agent, self.store.log_path(entry))

    def announce(self, entry: HistoryEntry) -> None:
        self.report(entry)
        if entry["status"] != "ok":
            notify = entry["status"] not in _QUIET_STATUSES and not entry["retried"]
            subject = f"Scheduled job {entry['job']}: {entry['status']}"
            self._alert(subject, entry["cause"], notify=notify, job=entry["job"])

    def _queue_due_runs(self, state: CronState, now: float) -> None:
        tree, ours = self.store.tree, list(filter(self.accepts, self.table.enabled.values()))
        for job, last, cause in due_runs.claim(state, tree, self.table, ours, now):
            self.record(due_runs.new_run(job.id, last, tree), "missed", cause)
        # `CronStore.is_idle` may rely on this worktree's view only if it covers every job.
        if len(ours) == len(self.table.enabled) and not self.table.errors:
            state["sources"][tree] = self._file_digest
        elif state["sources"].get(tree) != self._file_digest:
            state["sources"][tree] = ""

    def record(
        self, run: QueuedRun, status: str, cause: str, *, retried: bool = False
    ) -> HistoryEntry:
        """Add an outcome to the job's history. Call this in a transaction of the store."""
        entry: HistoryEntry = {
            "run": run["run"],
            "job": run["job"],
            "due": run["due"],
            "attempt": run["attempt"],
            "started": run.get("started"),
            "status": status,
            "cause": one_line(cause, 600),
            "ended": self.now(),
            "retried": retried,
        }
        try:
            self.store.add_to_history(entry, self.table.keep)
        except OSError as error:
            if error.errno == errno.ENOSPC:
                raise  # Space may come free, so the whole step is tried again.
            reason = describe_os_error(error)
            self.warn(f"The outcome of {run['job']} is not in its history. {reason}")
        self._unannounced.append(entry)
        return entry

    def _reap_finished(self, state: CronState, now: float) -> None:
        """Record and remove the runs that have ended, and those that never will."""
        remaining = []
        for run in state["runs"]:
            if run["run"] in self._unrecorded:
                if retry := self._finish(run, self._unrecorded[run["run"]], now):
                    remaining.append(retry)
            elif "owner" in run and not self.store.is_alive(run["owner"]):
                self.record(run, "interrupted", _SCHEDULER_DIED)
            elif "owner" not in run and (cause := self._why_dropped(run, now)):
                self.record(run, "dropped", cause)
            else:
                remaining.append(run)
        state["runs"] = remaining

    def _why_dropped(self, run: QueuedRun, now: float) -> str:
        if "asker" in run:
            return "" if self.store.is_alive(run["asker"]) else "`cron run` ended while it waited."
        is_wanted = run["job"] in self.table.invalid_ids or run["job"] in self.table.enabled
        if is_wanted or not self._file_digest:
            return ""
        is_ours = run["tree"] == self.store.tree or now - run["due"] > _ORPHAN_SECONDS
        return "The job was removed or disabled while it waited." if is_ours else ""

    def _finish(self, run: QueuedRun, result: RunResult, now: float) -> QueuedRun | None:
        """Record a run's result, and return its next attempt if it has one."""
        job = self._running[run["run"]]
        status = "interrupted" if self.stop.is_set() and result.status != "ok" else result.status
        retried = status in ("failed", "timed-out") and run["attempt"] <= job.retries
        self.record(run, status, result.cause, retried=retried)
        if not retried:
            return None
        run.pop("owner", None)
        run.pop("started", None)
        return {**run, "attempt": run["attempt"] + 1, "after": now + job.retry_delay}

    def _may_start(self, run: QueuedRun, now: float) -> bool:
        job = self.table.jobs.get(run["job"])
        if job is None or "owner" in run or not self.accepts(job):
            return False
        if now < run["after"] <= now + clock.DAY:  # A longer wait means the clock was set back.
            return False
        return run["run"] == self._only_run if self._only_run or "asker" in run else job.enabled

    def _fill_slots(self, state: CronState, now: float) -> list[QueuedRun]:
        """Become the owner of as many waiting runs as there are free slots, oldest first."""
        free = self.table.parallel - sum("owner" in run for run in state["runs"])
        ready = [run for run in state["runs"] if self._may_start(run, now)]
        started = sorted(ready, key=lambda run: run["due"])[: max(free, 0)]
        for run in started:
            run.update({"owner": self.owner, "started": now})
        return started

    def _run_in_thread(self, job: CronJob, run: QueuedRun) -> None:
        try:
            result = self._run_job(job, run)
        except Exception as error:  # Without a result, the run would hold its slot for ever.
            result = RunResult("failed", cause=f"It could not be run: {error!r}")
        self._results.put((run["run"], result))

    def _run_job(self, job: CronJob, run: QueuedRun) -> RunResult:
        due, attempt, log = job.schedule.stamp(run["due"]), run["attempt"], self.store.log_path(run)
        env = {"TIERKEEP_JOB": job.id, "TIERKEEP_DUE": due, "TIERKEEP_ATTEMPT": str(attempt)}
        if job.agent is None:
            return self.run_command(CommandRequest(job.command or "", job.timeout, env, log))
        # Our text comes first, or the host would take a prompt that starts with / for a command.
        prompt = f"This is the scheduled job `{job.id}`, due at {due}. Nobody is watching."
        if attempt > 1:
            prompt += f" This is attempt {attempt}, so part of it may be done."
        if job.notify:
            prompt += f" Your answer is sent to a person. If you have no news, answer {_NO_NEWS}."
        prompt += f"\n\n{job.prompt or _DEFAULT_PROMPT}"
        result = self.run_agent(
            RunRequest(job.agent, prompt, job.model, job.timeout, job.permissions, env, True, log)
        )
        if (
            job.notify
            and result.status == "ok"
            and result.reply.strip(" \n.*`") not in ("", _NO_NEWS)
        ):
            self._send_answer(job, result.reply)
        return result

    def _send_answer(self, job: CronJob, text: str) -> None:
        repo, subject, is_urgent = self.repo, f"Scheduled job {job.id}", job.notify == "urgent"
        facts = {"job": job.id, "agent": job.agent or "", "kind": "answer"}
        if not notifications.send(
            repo, current.load(repo), subject, text, self.now(), is_urgent, **facts
        ):
            self.warn(f"The answer of {job.id} was not sent. Is `approvals.notify` in the policy?")
