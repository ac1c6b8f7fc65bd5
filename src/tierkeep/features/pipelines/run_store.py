"""Writing to a run's scope: its baton and its records together, its report, and calls for help."""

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
def writing(scope: Scope, now: float) -> Iterator[Writer]:
    """A write of the baton, which must not make a running command's change to it stand."""
    repo = scope.memory.repo
    if open_calls.git_hooks_running(repo, wait=60):
        raise Refusal("Nothing was written: a commit is using the work tree. Try again.")
    trusted_writes.check_before_write(repo, now)
    with Writer(repo) as writer:
        yield writer


def record(text: str, now: float, agent: str = "", kind: str = "message", **facts: str) -> Record:
    return records.new(
        kind, sanitize(text, MAX_TEXT), Caller(agent), now, **{"role": ROLE, **facts}
    )


def commit(
    writer: Writer, scope: Scope, baton: RunState | None, said: Sequence[Record], now: float
) -> None:
    changes = [run_state.change(scope, baton)] if baton else []
    if said:
        changes.append(records.append_to(scope.memory, scope.folder, Caller(), list(said), now))
    writer.commit("scope", changes, now, **Caller().as_stamp(), scope=scope.name)


def _ending(baton: RunState) -> str:
    how = "succeeded" if baton.status == run_state.DONE else "failed"
    lines = [f"The pipeline {baton.pipeline} {how}, at `{baton.state}`. Steps: {baton.steps}."]
    lines += [f"- Subtask: {name}" for name in baton.subtasks]
    lines += [f"- {name}: {value}" for name, value in baton.fields.items()]
    lines += [f"\nThe last error was at {baton.last_error}"] * bool(baton.last_error)
    return "\n".join(lines)


def _write_report(scope: Scope, pattern: str, story: scope_report.ScopeHistory) -> str:
    """It replaces an earlier report of this scope, and no other file."""
    repo, text = scope.memory.repo, scope_report.report(scope.name, story).encode(errors="replace")
    stem, suffix = os.path.splitext(pattern.replace("{scope}", scope.name))
    for number in count(1):
        path = f"{stem}{f'-{number}' * (number > 1)}{suffix}"
        if repo.relative(repo.path(path)) is None:
            raise Refusal(f"{path} leads out of the repository")
        before = files.read(repo.path(path))
        if before is None or before.splitlines()[:1] == text.splitlines()[:1]:
            break
    files.write(repo.path(path), text)
    return path


def finish(
    scope: Scope, pipeline: Pipeline, baton: RunState, said: list[Record], now: float
) -> RunState:
    """At an end: adds it to `said`, as the summary unless an agent wrote one, and reports."""
    state = pipeline.states[baton.state]
    if not state.end:
        return baton
    earlier = scope.read()
    summary = scope_report.ScopeHistory(earlier).summary
    kind = SUMMARY if summary is None or summary.facts.get("role") == ROLE else "message"
    said.append(record(_ending(baton), now, kind=kind, stage=baton.state))
    if not state.report:
        return baton
    try:
        story = scope_report.ScopeHistory([*earlier, *said])
        return replace(baton, report=_write_report(scope, state.report, story))
    except (Refusal, OSError) as error:
        cause = describe_os_error(error) if isinstance(error, OSError) else error
        advice = f"`tierkeep scope report {quote(scope.name)}` prints it"
        return replace(baton, reason=f"The report was not written: {cause}. {advice}.")


def call_a_person(scope: Scope, baton: RunState, now: float) -> None:
    repo = scope.memory.repo
    subject = f"Pipeline {baton.pipeline} in {scope.name}: {baton.status} at {baton.state}"
    lines = [f"{subject}.", baton.reason, baton.last_error]
    if baton.status == run_state.PAUSED:
        lines.insert(2, f"To go on: tierkeep pipeline resume {quote(scope.name)}")
    facts = {"pipeline": baton.pipeline, "scope": scope.name, "state": baton.state}
    journal.log_event(repo, "pipeline", now, subject=subject, **facts)
    notifications.send(
        repo, scope.memory.policy, subject, "\n".join(filter(None, lines)), now, **facts
    )
