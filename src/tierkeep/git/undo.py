"""Takes a git step back. It reverses only what that step changed, and only if that still stands."""

from __future__ import annotations

import os
from collections.abc import Iterator

from tierkeep.git import last_step, step_rollback, worktrees
from tierkeep.git.client import SUBMODULE, Index
from tierkeep.git.context import GitContext
from tierkeep.git.last_step import AFTER, BEFORE, Step
from tierkeep.git.step_paths import Reach, occupants
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import common_dir_of
from tierkeep.workspace.text.sanitizer import list_names, one_line

_REASON = "Tierkeep: undo"


def _settings(context: GitContext, path: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for row in context.list_z("config", "--file", path, "--list", "-z"):
        key, has_value, value = row.partition("\n")
        found.setdefault(key, []).append(value if has_value else "true")
    return found


def _entry(index: Index, name: str) -> tuple[list[str], bool, bool]:
    return index.get(name), name in index.assumed_unchanged, name in index.skipped


class Undo:
    def __init__(self, context: GitContext, step: Step) -> None:
        self._context = context
        self._step = step
        before, after = (
            context.index({"GIT_INDEX_FILE": step.path(side, "index")}) for side in (BEFORE, AFTER)
        )
        before.intended.update(step.intended)
        self._before, self._after = before, after
        names = {*before.entries, *after.entries}
        self._staged = sorted(name for name in names if _entry(before, name) != _entry(after, name))
        # These files changed along with the index, and agreed with it before and after.
        listed = {*step.files, *step.untouched}
        self._checked_out = [
            name
            for name in (self._staged if step.writes_files else ())
            if name not in listed and before.get(name) != after.get(name)
            if not any(entry.startswith(SUBMODULE) for entry in before.get(name) + after.get(name))
        ]
        self._settings: dict[str, tuple[list[str], list[str]]] = {}
        if step.differs("config"):
            old, new = (_settings(context, step.path(side, "config")) for side in (BEFORE, AFTER))
            pairs = {key: (old.get(key, []), new.get(key, [])) for key in {**old, **new}}
            self._settings = {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}
        self._moves_head = step.branch[0] != step.branch[1] or step.head[0] != step.head[1]

    @property
    def reach(self) -> Reach:
        return Reach(
            checkout=self._checked_out, copy=[*self._step.files], stage=self._staged, refs=["HEAD"]
        )

    def changed_since(self) -> Iterator[str]:
        """Each thing that the step changed, and that has been changed again."""
        context, step = self._context, self._step
        refs = last_step.read_refs(context)
        yield from (name for name, (_, new) in step.refs.items() if refs.get(name, "") != new)
        if self._moves_head or self._staged or step.files:
            if last_step.read_position(context) != (step.branch[1], step.head[1]):
                yield "HEAD"
            if (
                last_step.operation_state(context.git_dir).keys()
                != last_step.operation_state(step.path(AFTER)).keys()
            ):
                yield "the merge or rebase in progress"
        if step.stashes and last_step.read_stashes(context, refs) != step.stashes[1]:
            yield "the stash"
        if self._settings:
            now = _settings(context, f"{common_dir_of(context.git_dir)}/config")
            yield from (key for key, (_, new) in self._settings.items() if now.get(key, []) != new)
        index = context.index()
        yield from (n for n in self._staged if _entry(index, n) != _entry(self._after, n))
        yield from (
            n for n, digest in step.files.items() if last_step.digest_of(context, n) != digest
        )
        edited = {change.name for change in context.status() if change.code[1] != " "}
        yield from (n for n in self._checked_out if n in edited and not context.is_memory(n))

    def in_use_elsewhere(self) -> list[str]:
        """The branches that it would move or check out, and that another worktree has."""
        step, root = self._step, self._context.repo.root
        own = {root, *[os.path.realpath(os.path.join(root, folder)) for folder in step.worktrees]}
        taken = [
            f"refs/heads/{b}" for r, b in worktrees.list_all(self._context).items() if r not in own
        ]
        wanted = [*step.refs, *([step.branch[0]] if self._moves_head else [])]
        return [
            name.removeprefix("refs/heads/")
            for name in {*wanted}
            if name in taken and name != step.branch[1]
        ]

    def _restore_files(self) -> None:
        context, step = self._context, self._step
        names = [name for name in [*step.files, *self._checked_out] if name not in step.not_copied]
        for name in names:
            context.remove(name)
        copied = [name for name in names if os.path.lexists(step.path("files", name))]
        clean = [*step.was_clean, *[n for n in self._checked_out if self._before.blob(n)]]
        in_the_way = [name for name in [*copied, *clean] if occupants(context, name)]
        for name in set(copied).difference(in_the_way):
            context.copy_in(step.path("files", name), name)
        context.check_out(set(clean).difference(in_the_way))
        context.intend_to_add(set(step.intended).intersection(self._staged))
        if left := [*step.not_copied, *in_the_way]:
            context.notes.append(f"These could not be put back: {list_names(left)}.")

    def _restore_refs(self) -> None:
        context, step = self._context, self._step
        lines = []
        for name, (old, _) in step.refs.items():
            if old.startswith("refs/"):
                context.run("symbolic-ref", name, old)
            else:
                lines.append(f"update {name} {old}\n" if old else f"delete {name}\n")
        # A ref may come back where the step made a folder of refs, so those go first.
        for batch in (
            [line for line in lines if line.startswith(verb)] for verb in ("delete", "update")
        ):
            if batch:
                context.run(
                    "update-ref",
                    "-m",
                    _REASON,
                    "--no-deref",
                    "--stdin",
                    stdin=os.fsencode("".join(batch)),
                )
        # Git reads this wording for `switch -`, and for where HEAD is detached.
        to, now = (
            b.removeprefix("refs/heads/") or c for b, c in zip(step.branch, step.head, strict=True)
        )
        reason = f"checkout: moving from {now} to {to}"
        if step.branch[0] and step.branch[0] != step.branch[1]:
            context.run("symbolic-ref", "-m", reason, "HEAD", step.branch[0])
        elif not step.branch[0] and self._moves_head:
            context.run("update-ref", "-m", reason, "--no-deref", "HEAD", step.head[0])

    def _restore_stash(self) -> None:
        old, new = map(list, self._step.stashes or ([], []))
        while old and new and old[-1] == new[-1]:
            del old[-1], new[-1]
        for _ in new:
            self._context.run("stash", "drop", "--quiet")
        for commit, message in reversed(old):
            self._context.run("stash", "store", f"--message={message}", commit)

    def apply(self) -> None:
        """Hold the write lock, and have the safety net record `reach` first."""
        context, step = self._context, self._step
        context.restore_entries(self._before, self._staged)
        self._restore_files()
        self._restore_refs()
        self._restore_stash()
        for key, (old, _) in self._settings.items():
            context.try_run("config", "--local", "--unset-all", "--", key)
            for value in old:
                context.run("config", "--local", "--add", "--", key, value)
        if self._moves_head or step.changed_operation:
            step_rollback.copy_operation(step.path(BEFORE), context.git_dir)


def undo(context: GitContext, step: Step) -> None:
    """`context` is that of the work tree that the step changed."""
    plan, what = Undo(context, step), f"the last step, {one_line(step.action)},"
    if changed := list(dict.fromkeys(plan.changed_since())):
        raise Refusal(
            f"Nothing was undone: {what} changed {list_names(changed)}, which has changed again "
            "since. Use git's own commands, or the `undo` under that step's `kept`."
        )
    if inside := [name for name in step.not_copied if os.path.isdir(context.repo.path(name))]:
        raise Refusal(
            f"Nothing was undone: {what} changed the repository {list_names(inside)}. Use git's "
            "own commands: `submodule update`, or `switch -` with that folder as `cwd`."
        )
    if taken := plan.in_use_elsewhere():
        raise Refusal(f"Nothing was undone: another worktree is on {list_names(taken)} now.")
    folders = {os.path.join(context.repo.root, name): pair for name, pair in step.worktrees.items()}
    context.net.record(Reach())
    for folder in [folder for folder, (old, _) in folders.items() if not old]:
        worktrees.remove(context, folder)
    with context.net.changing(
        plan.reach, carry_memory=bool(plan.reach.checkout or plan.reach.copy)
    ):
        plan.apply()
        for folder, (old, _) in folders.items():
            if old:
                context.run(
                    "worktree", "add", "--quiet", "--", folder, old.removeprefix("refs/heads/")
                )
                context.notes.append(
                    "The worktree is back. Its uncommitted changes are under the removal's `kept`."
                )
