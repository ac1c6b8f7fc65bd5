"""Judges a git command by what it has done: to protected files, to branches and to history."""

from __future__ import annotations

import os
from collections.abc import Iterator

from tierkeep.git import commit_checks
from tierkeep.git.client import Env, literal
from tierkeep.git.command import objections, reach
from tierkeep.git.command.parser import GitCommand
from tierkeep.git.context import GitContext
from tierkeep.git.last_step import BEFORE, Step, StepRecorder
from tierkeep.guard.violation import Violation
from tierkeep.workspace.baseline import AcceptedFiles
from tierkeep.workspace.text.sanitizer import list_names, one_line

_HEADS = "refs/heads/"
_WRITE_ONLY_THE_INDEX = ("apply", "update-index", "read-tree", "reset", "restore", "add")
# These verbs only point refs at commits that exist.
_MOVES = ("reset", "checkout", "switch", "branch", "tag", "worktree", "bisect", "fetch")


class Verification:
    """`sources` are the commits that the command named. It has run, and `step` is what it did."""

    def __init__(
        self,
        context: GitContext,
        command: GitCommand,
        recorder: StepRecorder,
        sources: list[str],
        *,
        ran_commands: bool,
    ) -> None:
        self._context = context
        self._command = command
        self._recorder = recorder
        self._step: Step = recorder.step
        self._sources = sources
        self._ran_commands = ran_commands
        # Git alone has made the commits, and from existing ones.
        self._only_replayed = command.verb in reach.REPLAYS and not ran_commands

    def _protects(self, name: str, reason: str) -> Violation | None:
        """The guard's verdict on a file. Where the guard would ask, a person may agree."""
        violation = self._context.violation_for(name)
        if violation is None:
            return None
        if violation.action == "ask":
            return objections.ask(self._command, f"changes {one_line(name)}, which is protected")
        return objections.refuse(self._command, f"{one_line(name)} is protected, and {reason}")

    def _was_committed(self, name: str) -> bool:
        """Whether some commit has what a file held before the step."""
        context, step = self._context, self._step
        if os.path.lexists(copy := step.path("files", name)):
            blob = context.query("hash-object", "--path", name, "--", copy)
        elif name in step.files and name not in step.was_clean:
            return name not in step.not_copied  # There was no file.
        else:
            blob = context.index({"GIT_INDEX_FILE": step.path(BEFORE, "index")}).blob(name) or ""
        history = ("log", "--branches", "--remotes", "--format=", "--raw", "--no-abbrev", "-m")
        return not blob or f" {blob} " in context.query(*history, "--", *literal([name]))

    def _files(self) -> Iterator[Violation | None]:
        context, step = self._context, self._step
        before = {change.name: change for change in self._recorder.changes}
        after = {change.name: change for change in self._recorder.changes_after}
        was_stopped = bool(self._recorder.operation_commits)
        # A staged file that went along with the index is in no list of the step's.
        staged = [
            name for name, change in [*before.items(), *after.items()]
            if step.writes_files and change.staged and not change.unstaged
            and name not in step.untouched and self._recorder.was_written(name)
        ]  # fmt: skip
        for name in dict.fromkeys([*step.files, *staged]):
            old, new = before.get(name), after.get(name)
            if (
                name in self._recorder.carried
                or name in context.net.returned
                or context.policy.is_view(name)
            ):
                continue
            if not context.is_protected_file(name):
                continue
            if context.policy.is_note(name) and not (new and context.is_file(name)):
                continue  # A note counts only once it is merged, so an agent may take one out.
            if old and old.conflicted and self._command.verb in ("checkout", "restore", "rm"):
                is_a_side = self._command.options.has("--ours --theirs -m --merge --conflict")
                if is_a_side or not context.is_file(name):
                    continue
            if new and not (self._only_replayed and (new.staged or new.conflicted)):
                yield self._protects(name, "this would change it. Leave it out, or ask the person.")
            elif old and not (old.ignored and context.is_file(name)):
                is_the_operations = was_stopped and (old.staged or old.conflicted)
                if not (is_the_operations or self._was_committed(name)):
                    how = f"the pathspec ':!{one_line(name)}' or clean's -e"
                    advice = f"Leave it out, as with {how}, or ask the person."
                    yield self._protects(
                        name, f"this would discard its uncommitted content. {advice}"
                    )

    def _index(self) -> Iterator[Violation | None]:
        """What is only staged is in no file, but a stash would make a commit of it."""
        context, before = self._context, self._recorder.index
        if self._command.verb not in _WRITE_ONLY_THE_INDEX:
            return
        names = list(filter(context.is_protected_file, context.diff_names("--cached")))
        now, on_disk = context.index() if names else before, context.hash_files(names)
        for name in names:
            if now.blob(name) not in (None, before.blob(name), on_disk.get(name)):
                yield self._protects(name, "this would stage another version of it.")

    def _refs(self) -> Iterator[Violation]:
        context, command = self._context, self._command
        for ref, (old, new) in self._step.refs.items():
            branch = one_line(ref.removeprefix(_HEADS))
            if ref.startswith(("refs/tierkeep/", "refs/replace/")):
                yield objections.refuse(command, f"{one_line(ref)} is not for an agent to change.")
            elif ref.startswith("refs/remotes/") and new and command.verb.endswith("-ref"):
                yield objections.ask(command, "changes the record of what a remote has")
            elif not (ref.startswith(_HEADS) and context.policy.protects_branch(branch)):
                continue
            elif not new:
                yield objections.refuse(
                    command, f"{branch} is a protected branch, so only a person deletes it."
                )
            elif not context.policy.commit_on_protected and context.query(
                "rev-list", "-1", new, "--not", "--remotes", *filter(None, [old]), "--"
            ):
                advice = f"Start a branch, and call again: {context.new_branch_call()}"
                yield objections.refuse(
                    command, f"The policy allows no commits on {branch}. {advice}"
                )
        if self._ran_commands and self._step.differs("config") and command.verb != "submodule":
            yield objections.ask(command, "ran a command that changed git's configuration")

    def new_commits(self) -> list[str]:
        """The commits that are now in a branch, a tag or HEAD, and that no check has seen."""
        step, refs = self._step, self._recorder.refs
        moved = [new for ref, (_, new) in step.refs.items() if not ref.startswith("refs/notes/")]
        if self._command.verb in ("fetch", "pull", "remote"):
            moved = [new for ref, (_, new) in step.refs.items() if ref.startswith(_HEADS)]
        tips = {*self._sources} if self._only_replayed else {*moved, step.head[1]}
        known = {
            value
            for ref, value in refs.items()
            if ref.startswith((_HEADS, "refs/tags/", "refs/remotes/"))
        }
        known |= {step.head[0], *self._recorder.operation_commits}
        if not (tips := {tip for tip in tips - known if tip.isalnum()}):
            return []
        known.update(reach.fetched_commits(self._context))
        if self._command.verb in ("fetch", "pull", "remote"):
            known.update(
                new for ref, (_, new) in step.refs.items() if ref.startswith("refs/remotes/")
            )
        lines = [*tips, *[f"^{commit}" for commit in known if commit.isalnum()]]
        stdin = "".join(f"{line}\n" for line in lines).encode()
        return self._context.output(
            "rev-list", "--topo-order", "--ignore-missing", "--stdin", stdin=stdin
        ).split()

    def _known_versions(self) -> list[str]:
        """The commits whose version of a protected file a new commit may have."""
        head, verb = self._step.head[0], self._command.verb
        if verb in _MOVES:
            return [
                head,
                *[new for ref, new in self._recorder.refs.items() if ref.startswith(_HEADS)],
            ]
        if verb not in reach.REPLAYS or self._only_replayed:
            return [head]
        tips = [*filter(None, [head, *self._recorder.operation_commits])]
        bases = [f"^{commit}" for commit in self._sources]
        return [*tips, *self._context.query("rev-list", "-500", *tips, *bases, "--").split()]

    def _commits(self, commits: list[str]) -> Iterator[Violation | None]:
        context = self._context
        if problem := commit_checks.find_secret(context, commits):
            yield objections.refuse(self._command, problem[0].upper() + problem[1:])
        stdin = "".join(f"{commit}\n" for commit in commits).encode()
        changes = context.raw_diff("--stdin", "--root", "-m", "--first-parent", stdin=stdin)
        changes = [c for c in changes if not (context.policy.is_note(c.name) and c.status == "D")]
        if not (
            protected := [change for change in changes if context.is_protected_file(change.name)]
        ):
            return
        versions = [*filter(None, self._known_versions())]
        for change in protected:
            blobs = context.object_ids([f"{commit}:{change.name}" for commit in versions])
            is_absent_too = change.status == "D" and len(blobs) < len(set(versions))
            if change.new_blob not in blobs.values() and not is_absent_too:
                reason = (
                    "a commit here changes it. Ask the person, or do the same without that file."
                )
                yield self._protects(change.name, reason)

    def violations(self, commits: list[str]) -> list[Violation]:
        """`commits` are the `new_commits`."""
        found = [
            *self._files(),
            *self._index(),
            *self._refs(),
            *(self._commits(commits) if commits else ()),
        ]
        return sorted(filter(None, found), key=lambda violation: not violation.final)


def run_gates(
    context: GitContext, commits: list[str], others: list[str]
) -> commit_checks.AfterCommit:
    """Pass new commits, newest first, through the policy's gates as one change."""
    if not (commits and commit_checks.has_gates(context)):
        return dict
    with context.temp_index(commits[0]) as env:
        parent = context.find_commit(f"{commits[-1]}^")
        checked = [commit for commit in others if commit and commit not in commits]
        return commit_checks.run_gates(
            context, env, parent, checked, parent or context.empty_tree()
        )


def unaccepted(context: GitContext, env: Env, others: list[str]) -> str:
    """Name the protected files that an index has in another version than the accepted one.

    That is the one in the work tree, unless a change to it is held.
    """
    names = [name for name in context.staged_names(env, others) if context.is_protected_file(name)]
    if not names:
        return ""
    accepted, index, on_disk = (
        AcceptedFiles(context.repo),
        context.index(env),
        context.hash_files(names),
    )
    is_held = [
        n for n in names if context.policy.needs_acceptance(n, context.fold) and accepted.is_held(n)
    ]
    differing = [name for name in names if index.blob(name) != on_disk.get(name)]
    return list_names(dict.fromkeys([*is_held, *differing]))
