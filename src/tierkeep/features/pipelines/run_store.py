"""Writes a run's state, records and report, and notifies a person when the run needs one."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

from tierkeep.approvals import notifications
from tierkeep.features.pipelines import run_state
from tierkeep.features.pipelines.model import Pipeline
from tierkeep.features.pipelines.run_state import RunState
from tierkeep.guard.rollback import trusted_writes
from tierkeep.memory import records, scope_report
from tierkeep.memory.caller import Caller
from tierkeep.memory.records import Record
from tierkeep.memory.scopes import SUMMARY, Scope
from tierkeep.workspace import files, journal, open_calls
from tierkeep.workspace.errors import Refusal, describe_os_error
from tierkeep.workspace.journal import Writer
from tierkeep.workspace.repo import quote
from tierkeep.workspace.text.sanitizer import sanitize

ROLE = "pipeline"
MAX_TEXT = 21_000


@contextmanager
def open_writer(scope: Scope, now: float) -> Iterator[Writer]:
    """Check for tampering first, or our write would accept a command's change to the run state."""
    repo = scope.memory.repo
    if open_calls.git_hooks_running(repo, wait=60):
        raise Refusal("Nothing was written: a commit is using the work tree. Try again.")
    trusted_writes.check_before_write(repo, now)
    with Writer(repo) as writer:
        yield writer


def new_record(
    text: str, now: float, agent: str = "", kind: str = "message", **facts: str
) -> Record:
    return records.new(
        kind, sanitize(text, MAX_TEXT), Caller(agent), now, **{"role": ROLE, **facts}
    )


def commit(
    writer: Writer,
    scope: Scope,
    run: RunState | None,
    new_records: Sequence[Record],
    now: float,
    caller: Caller | None = None,
) -> None:
    changes = [run_state.file_write(scope, run)] if run else []
    if new_records:
        changes.append(
            records.append_to(scope.memory, scope.folder, Caller(), list(new_records), now)
        )
    writer.commit("scope", changes, now, **(caller or Caller()).as_stamp(), scope=scope.name)


def _final_summary(run: RunState, narrative: str) -> str:
    outcome = "succeeded" if run.status == run_state.DONE else "failed"
    lines = [f"The pipeline {run.pipeline} {outcome}, at `{run.state}`. Steps: {run.steps}."]
    lines += [f"- Subtask: {name}" for name in run.subtasks]
    lines += [f"- {name}: {value}" for name, value in run.fields.items()]
    if run.last_error:
        lines.append(f"\nThe last error was at {run.last_error}")
    return "\n\n".join(filter(None, [narrative, "\n".join(lines)]))


def _write_report(scope: Scope, pattern: str, history: scope_report.ScopeHistory) -> str:
    """It replaces an earlier report of this scope, and no other file."""
    repo, text = (
        scope.memory.repo,
        scope_report.report(scope.name, history).encode(errors="replace"),
    )
    stem, suffix = os.path.splitext(pattern.replace("{scope}", scope.name))
    for number in count(1):
        path = f"{stem}-{number}{suffix}" if number > 1 else f"{stem}{suffix}"
        if repo.relative(repo.path(path)) is None:
            raise Refusal(f"{path} leads out of the repository")
        before = files.read(repo.path(path))
        if before is None or before.splitlines()[:1] == text.splitlines()[:1]:
            break
    files.write(repo.path(path), text)
    return path


def finish_if_ended(
    scope: Scope,
    pipeline: Pipeline,
    run: RunState,
    new_records: list[Record],
    now: float,
    narrative: str = "",
) -> RunState:
    """At an end state, append a closing record to `new_records` and write the report.

    That record becomes the scope's summary, unless an agent has written one. It opens with
    `narrative`, the last step's own words.
    """
    state = pipeline.states[run.state]
    if not state.end:
        return run
    earlier = scope.read()
    summary = scope_report.ScopeHistory(earlier).summary
    kind = SUMMARY if summary is None or summary.facts.get("role") == ROLE else "message"
    new_records.append(new_record(_final_summary(run, narrative), now, kind=kind, stage=run.state))
    if not state.report:
        return run
    try:
        history = scope_report.ScopeHistory([*earlier, *new_records])
        return replace(run, report=_write_report(scope, state.report, history))
    except (Refusal, OSError) as error:
        cause = describe_os_error(error) if isinstance(error, OSError) else error
        advice = f"`tierkeep scope report {quote(scope.name)}` prints it"
        return replace(run, reason=f"The report was not written: {cause}. {advice}.")


def notify_person(scope: Scope, run: RunState, now: float) -> None:
    repo = scope.memory.repo
    subject = f"Pipeline {run.pipeline} in {scope.name}: {run.status} at {run.state}"
    lines = [f"{subject}.", run.reason, run.last_error]
    if run.status == run_state.PAUSED:
        lines.insert(2, f"To go on: tierkeep pipeline resume {quote(scope.name)}")
    facts = {"pipeline": run.pipeline, "scope": scope.name, "state": run.state}
    journal.log_event(repo, "pipeline", now, subject=subject, **facts)
    text = "\n".join(filter(None, lines))
    notifications.send(repo, scope.memory.policy, subject, text, now, **facts)
