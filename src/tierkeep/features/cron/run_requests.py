"""What one run of a job asks of an agent or a command."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from tierkeep.features.cron.due_runs import Run
from tierkeep.features.cron.jobs import CronJob
from tierkeep.features.unattended.agent_run import RunRequest, RunResult

_USUAL = "Do your regular scheduled work, as your instructions describe it."


@dataclass(frozen=True)
class CommandRequest:
    """`words` that are one text go to the shell."""

    words: str | list[str]
    seconds: float
    env: Mapping[str, str]
    log: str


RunCommand = Callable[[CommandRequest], RunResult]


def order_for(job: CronJob, run: Run, log: str) -> CommandRequest | RunRequest:
    due = job.schedule.stamp(run["due"])
    env = {"TIERKEEP_JOB": job.id, "TIERKEEP_DUE": due, "TIERKEEP_ATTEMPT": str(run["attempt"])}
    if job.agent is None:
        return CommandRequest(job.command or "", job.timeout, env, log)
    again = f" This is attempt {run['attempt']}, so part of it may be done." * (run["attempt"] > 1)
    # Ours comes first, so that a prompt that starts with a slash is no command to the host.
    prompt = (
        f"This is the scheduled job `{job.id}`, due at {due}. Nobody is watching.{again}"
        f"\n\n{job.prompt or _USUAL}"
    )
    return RunRequest(job.agent, prompt, job.model, job.timeout, job.permissions, env, True, log)
