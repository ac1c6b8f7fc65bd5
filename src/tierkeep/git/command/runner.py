"""Runs one dev_git call, and says what it did. To follow a call, start at `run`."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable
from dataclasses import replace

from tierkeep.git import commit_checks, memory_stash, script_triggers, undo, worktrees
from tierkeep.git.command import commits, objections, pushes, reach, verification
from tierkeep.git.command.parser import GitCommand
from tierkeep.git.context import GitContext, GitResult, capped_list
from tierkeep.git.last_step import Step
from tierkeep.git.safety_net import Paused
from tierkeep.guard.violation import Violation
from tierkeep.workspace import processes
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import Writer
from tierkeep.workspace.processes import Completed
from tierkeep.workspace.text.sanitizer import one_line, sanitize

# This raises Refusal if one of the violations is final, or if no person has agreed to the call.
Approve = Callable[[list[Violation]], None]

MAX_OUTPUT = 10_000
_MAX_LISTED = 20
# The commands of a to-do list must be judged, so an editor may not add any.
_NO_NEW_COMMANDS = """if grep -Eq '^[[:space:]]*(x|exec)[[:space:]]' "$1"
then echo 'Give commands with --exec.' >&2; exit 1; fi"""


def execute(command: GitCommand) -> Completed:
    """Run git with the person's own configuration. It cannot open an editor or ask for anything."""
    env = {"LANGUAGE": "C", **command.editors}
    if (editor := env.get("GIT_SEQUENCE_EDITOR")) and not command.options.has("-x --exec"):
        script = f'{editor} "$1" || exit\n{_NO_NEW_COMMANDS}'
        env["GIT_SEQUENCE_EDITOR"] = shlex.join(["sh", "-c", script, "sh"])
    return processes.run(
        [command.git.program, "-c", "color.ui=false", *command.words],
        name=f"git {command.verb}",
        cwd=command.folder,
        stdin=command.stdin,
        extra_env=env,
        no_prompts=True,
        timeout=processes.UNATTENDED_SECONDS,
    )


def _joined(first: Completed | None, second: Completed) -> Completed:
    earlier = f"{first.text}\n".encode() if first and first.text else b""
    return Completed(second.returncode, earlier + second.stdout, second.stderr)


def report_output(outcome: Completed) -> GitResult:
    data = outcome.stdout + outcome.stderr
    cut = max(len(data) - MAX_OUTPUT, 0)
    pieces = [data[: MAX_OUTPUT * 2 // 3], data[-MAX_OUTPUT // 3 :]] if cut else [data]
    texts = []
    for at, piece in enumerate(pieces):
        # A line of progress is overwritten after each carriage return.
        lines = (
            piece.decode(errors="replace").replace("\r\n", "\n").replace("\x1b[K", "").split("\n")
        )
        if cut and len(lines) > 1:  # Half a line could be half a credential, which is not redacted.
            lines = lines[1:] if at else lines[:-1]
        texts.append(
            sanitize("\n".join([line.rpartition("\r")[2] for line in lines]).rstrip(), MAX_OUTPUT)
        )
    result: GitResult = {
        "exit_code": outcome.returncode,
        "output": f"\n[About {cut:,} bytes were cut here.]\n".join(texts),
    }
    return {**result, "cut": True} if cut else result


def _changed_files(context: GitContext, step: Step) -> list[str]:
    old, new = step.head
    moved = context.diff_names(old, new) if old and new and old != new else []
    return sorted({*step.files, *moved})


def report_changes(context: GitContext, step: Step) -> GitResult:
    """Fields that would be empty are left out."""
    refs = {
        one_line(ref): [old[:12] or None, new[:12] or None]
        for ref, (old, new) in sorted(step.refs.items())[:_MAX_LISTED]
    }
    changed: GitResult = {"refs": refs, "more_refs": max(len(step.refs) - _MAX_LISTED, 0)}
    changed |= capped_list("files", _changed_files(context, step), _MAX_LISTED)
    result: GitResult = {
        "branch": one_line(step.branch[1].removeprefix("refs/heads/")) or None,
        "commit": step.head[1] or None,
    }
    if changed := {key: value for key, value in changed.items() if value}:
        result["changed"] = changed
    if operation := context.in_progress():
        result |= {"stopped": operation, **capped_list("conflicts", context.conflicts())}
    return result


def _resolve_memory(
    context: GitContext, command: GitCommand, writer: Writer, outcome: Completed
) -> Completed:
    """Memory merges entry by entry, so an operation that has stopped only over that goes on."""
    while (
        outcome.returncode
        and memory_stash.resolve_conflicts(context, writer)
        and not context.conflicts()
    ):
        if not (operation := context.in_progress()) or command.options.has("--no-commit"):
            return Completed(0, outcome.stdout, b"The conflicts were in memory, and are resolved.")
        words = (
            ["commit", "--no-edit", "--no-verify", "--cleanup=strip"]
            if operation == "merge"
            else [operation, "--continue"]
        )
        outcome = execute(replace(command, verb=words[0], args=words[1:]))
    return outcome


def _keep_memory_in_revert(context: GitContext, head: str) -> None:
    """What was learned stays true when the code is taken back."""
    names = context.diff_names("--cached", head)
    if memory := [n for n in names if context.is_memory(n) and not context.policy.is_note(n)]:
        context.run("restore", f"--source={head}", "--staged", "--worktree", "--", *memory)
        if context.head() != head and not context.in_progress():
            same = ("--no-edit", "--no-verify", "--cleanup=verbatim", "--allow-empty")
            context.run("commit", "--amend", *same)
        context.notes.append("Memory is never reverted, so it was left as it is.")


def _take_back(context: GitContext, step: Step) -> None:
    """Undo a step that was refused. Whatever somebody wrote meanwhile is kept, as in any step."""
    inner = context.for_worktree(context.repo.root)
    plan = undo.Undo(inner, step)
    with inner.net.step(f"refused {step.action}", is_undoable=False):
        inner.net.record(plan.reach)
        plan.apply()
        for folder in [folder for folder, (old, _) in step.worktrees.items() if not old]:
            inner.run("worktree", "remove", "--force", "--", folder)
    context.net.forget()


def _verify(
    context: GitContext,
    command: GitCommand,
    sources: list[str],
    ran_commands: bool,
    approve: Approve,
) -> GitResult:
    """If the step has done what it may not, take it back and raise Refusal. Hold the write lock."""
    recorder = context.net.finish_recording(writes_files=reach.writes_files(command))
    check = verification.Verification(
        context, command, recorder, sources, ran_commands=ran_commands
    )
    try:
        new = check.new_commits()
        approve(check.violations(new))
        others = [recorder.step.head[0], *sources] if command.verb in reach.REPLAYS else []
        return verification.run_gates(context, new, others)()
    except Refusal as refusal:
        _take_back(context, recorder.step)
        raise Paused(f"{refusal}\nThe step was taken back.", **refusal.details) from None


def _fetch_before_pull(command: GitCommand) -> Completed:
    """The safety net must know what is coming, and the network must not hold the write lock."""
    passed = [f"{name}={value}" for name, value in command.options.given if name == "--depth"]
    return execute(replace(command, verb="fetch", args=[*passed, "--", *command.options.operands]))


def _run_step(
    context: GitContext, command: GitCommand, approve: Approve
) -> tuple[Completed, GitResult]:
    fetched = _fetch_before_pull(command) if command.verb == "pull" else None
    if fetched and fetched.returncode:
        return fetched, {}
    if command.verb in ("revert", "am"):
        commit_checks.run_commands(context)
    changes, sources = context.net.status(), reach.sources(context, command)
    ran_commands, head = objections.runs_commands(command), context.net.recorder.position[1]
    has_memory = any(not c.ignored and context.is_memory(c.name) for c in changes)
    carries = reach.writes_files(command) and has_memory and command.verb not in ("mv", "rm")
    reached = reach.of(context, command, changes, sources, execute)
    with context.net.changing(reached, carry_memory=carries) as writer:
        outcome = execute(command)
        if command.verb in (*reach.REPLAYS, "revert"):
            outcome = _resolve_memory(context, command, writer, outcome)
        if command.verb == "revert" and head:
            _keep_memory_in_revert(context, head)
        if command.verb in ("add", "stage") and context.in_progress():
            # Staged memory would be part of the operation, and an abort would drop it.
            memory = [c.name for c in changes if context.is_memory(c.name) and not c.conflicted]
            context.restore_entries(context.net.recorder.index, memory)
        context.net.restore_displaced(reached.checkout)
        more = _verify(context, command, sources, ran_commands, approve)
    step = context.net.recorder.step
    if step.stashes and command.verb == "stash" and len(step.stashes[1]) > len(step.stashes[0]):
        stashed = {*step.files, *[change.name for change in changes if change.staged]}
        context.net.exempt(stashed - context.filtered(stashed), stash=step.stashes[1][0][0])
    if command.verb in ("revert", "am") and step.head[1] != head:
        script_triggers.after_commit(context)
    return _joined(fetched, outcome), more


def _run_worktree(
    context: GitContext, command: GitCommand, approve: Approve
) -> tuple[Completed, GitResult]:
    path = os.path.realpath(os.path.join(command.folder, command.options.operands[1]))
    if command.action == "remove":
        context.net.status()
        is_forced = command.options.has("-f --force")
        worktrees.remove(
            context, path if os.path.exists(path) else command.options.operands[1], force=is_forced
        )
        return Completed(0, b"", b""), {}
    worktrees.check_destination(context, path)
    outcome, more = _run_step(context, command, approve)
    if os.path.isdir(path):
        worktrees.exclude(context, path)
    return outcome, more


def _run_commit(
    context: GitContext, command: GitCommand, approve: Approve
) -> tuple[Completed, GitResult]:
    outcome, more = commits.commit(context, command, execute)
    # A git hook may have added to the commit since it was checked.
    step = context.net.finish_recording(writes_files=False).step
    is_new = step.head[0] != step.head[1] and not context.net.recorder.operation_commits
    if is_new and (problem := commit_checks.find_secret_between(context, *step.head)):
        with context.write_lock():
            _take_back(context, step)
        raise Paused(f"Nothing was committed: {problem}")
    return outcome, more


def run(context: GitContext, command: GitCommand, approve: Approve) -> GitResult:
    """Run a command that changes something, inside `context.net.step`."""
    if command.verb == "push":
        return report_output(pushes.run(context, command, execute, approve))
    committed, more = None, dict[str, object]()
    if command.options.has("--continue --resolved"):
        committed, more = commits.commit_resolution(context, command, execute)
    if committed and (
        committed.returncode or not (context.in_progress() or context.has_git_file("sequencer"))
    ):
        outcome = committed
    else:
        runner = _run_commit if command.verb == "commit" else _run_step
        if (
            command.verb == "worktree"
            and command.action in ("add", "remove")
            and command.options.operands[1:]
        ):
            runner = _run_worktree
        outcome, later = runner(context, command, approve)
        outcome, more = _joined(committed, outcome), more | later
    if outcome.returncode and b".lock': File exists" in outcome.stderr:
        context.notes.append("If no other git is running, only a person can delete that lock file.")
    return {
        **report_output(outcome),
        **report_changes(context, context.net.finished_step()),
        **more,
    }
