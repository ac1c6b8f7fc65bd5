"""Runs `git push`. A dry run first shows what it would send, whatever the spelling or settings."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from tierkeep.git import authorship, push, push_checks, script_triggers
from tierkeep.git.command import objections
from tierkeep.git.command.parser import GitCommand
from tierkeep.git.context import GitContext
from tierkeep.guard.violation import Violation
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.processes import Completed
from tierkeep.workspace.text.sanitizer import one_line

_FORCE_OPTIONS = ("-f", "--force", "--force-with-lease", "--force-if-includes")
# The dry run sets these itself.
_OUTPUT_OPTIONS = ("-q", "--quiet", "--porcelain", "--no-porcelain", "--no-dry-run")
_FORCED, _DELETED, _REJECTED, _UNCHANGED = "+", "-", "!", "="


class Update(NamedTuple):
    """A line of `git push --porcelain`."""

    flag: str
    source: str
    target: str
    summary: str

    @property
    def old(self) -> str:
        return self.summary.partition("..")[0]


def _options(command: GitCommand, without: tuple[str, ...]) -> list[str]:
    words = []
    for name, value in command.options.given:
        if name not in without:
            words += (
                [f"{name}={value}"] if value and name[1] == "-" else [name, *filter(None, [value])]
            )
    return words


def _remote(context: GitContext, command: GitCommand) -> str:
    if given := command.action or command.options.value("--repo"):
        return given
    branch = context.branch()
    settings = (f"branch.{branch}.pushRemote", "remote.pushDefault", f"branch.{branch}.remote")
    return next(filter(None, map(context.config, settings)), "origin")


def _updates(outcome: Completed) -> list[Update]:
    rows = [line.split("\t") for line in outcome.stdout.decode(errors="replace").split("\n")]
    found = [Update(row[0], *row[1].rpartition(":")[::2], row[2]) for row in rows if len(row) == 3]
    return [update for update in found if update.flag != _UNCHANGED]


def _check(
    context: GitContext, command: GitCommand, remote: str, update: Update
) -> Violation | None:
    """Raise Refusal for what nobody may allow, and return what a person must."""
    branch = update.target.removeprefix(push.HEADS)
    if "refs/tierkeep/" in update.source or update.target.startswith("refs/tierkeep/"):
        raise Refusal("Nothing was pushed: refs/tierkeep holds discarded work, which stays here.")
    if update.target.startswith(push.HEADS) and context.policy.protects_branch(branch):
        raise push.protected_refusal(context, context.branch() or branch, branch, remote)
    if update.flag == _REJECTED:
        return None
    if update.flag == _DELETED:
        return objections.ask(command, f"deletes {one_line(update.target)} on the remote")
    if commit := context.find_commit(update.source):
        if context.query(
            "rev-list", "-1", commit, "--not", "--branches", "--tags", "--remotes", "HEAD", "--"
        ):
            raise Refusal(
                "Nothing was pushed: that commit is on no branch. Start one from it first."
            )
        push_checks.check(context, remote, commit)
    if not (commit and update.target.startswith(push.HEADS)):
        return objections.ask(
            command, f"pushes {one_line(update.target)}, which may set off a release"
        )
    if update.flag == _FORCED:
        push_checks.require_seen(context, update.source, f"{remote}/{branch}", update.old)
        if authorship.overwrites_others(context, f"{remote}/{branch}", update.old, commit):
            return objections.ask(command, "overwrites commits that somebody else wrote")
    return None


def run(
    context: GitContext,
    command: GitCommand,
    execute: Callable[[GitCommand], Completed],
    approve: Callable[[list[Violation]], None],
) -> Completed:
    """`approve` raises Refusal unless a person has agreed to this call."""
    operands, remote = command.options.operands, _remote(context, command)
    asking = [*_options(command, _OUTPUT_OPTIONS), "--dry-run", "--porcelain", "--no-verify"]
    outcome = execute(replace(command, args=[*asking, "--", *operands]))
    if not (updates := _updates(outcome)) and outcome.returncode:
        return outcome
    approve([*filter(None, [_check(context, command, remote, update) for update in updates])])
    if any(update.flag == _FORCED for update in updates):
        # The lease is on the very commits that were checked, in case somebody pushes meanwhile.
        leases = [f"--force-with-lease={u.target}:{u.old}" for u in updates if u.flag == _FORCED]
        specs = [*operands[:1], *[spec.removeprefix("+") for spec in operands[1:]]]
        command = replace(command, args=[*_options(command, _FORCE_OPTIONS), *leases, "--", *specs])
    sent = [update for update in updates if update.flag not in (_REJECTED, _DELETED)]
    events = [script_triggers.before_push(context, remote, u.source, u.target) for u in sent]
    outcome = execute(command)
    if any(update.flag != _REJECTED for update in updates):
        context.net.cannot_undo("a push")
    for event in [] if outcome.returncode else events:
        script_triggers.after_push(context, event)
    return outcome
