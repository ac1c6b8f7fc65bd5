"""The one safety net under every git tool.

A tool call runs inside `SafetyNet.step`. Before an action changes git or the work tree, it tells
the net what it can reach, and the net records all that could be lost. When the step ends, whatever
it discarded is kept and reported. If it fails, it is first rolled back from the same record.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from tierkeep.approvals import escalation
from tierkeep.git import discards, losses, memory_stash, step_reach, step_rollback
from tierkeep.git.client import Index, copy_file
from tierkeep.git.discards import DiscardRecord
from tierkeep.git.step_reach import Reach
from tierkeep.git.step_rollback import GitSnapshot
from tierkeep.guard.rollback.trusted_writes import TrustedChanges
from tierkeep.workspace import files
from tierkeep.workspace.digests import id_of, new_id
from tierkeep.workspace.errors import Refusal, describe_os_error
from tierkeep.workspace.repo import common_dir_of, git_dir_of, work_trees
from tierkeep.workspace.text.sanitizer import list_names

if TYPE_CHECKING:
    from tierkeep.git.context import GitContext
    from tierkeep.workspace.journal import Writer

# Changed files outside a step's reach are copied too, since a git hook or a check can touch any
# file. Only so much is spent on that, or a large untracked folder would slow every step.
_SPARE_FILES, _SPARE_BYTES = 200, 16 << 20
# The folders of a worktree's local state that hold the only copy of something.
_LOCAL_STATE = ("aside", "per-clone", "undelivered", "waiting")


class Paused(Refusal):
    """A refusal after which the step stays under way, as it does at a conflict."""


class SafetyNet:
    def __init__(self, tree: GitContext) -> None:
        self._tree = tree
        self._record = DiscardRecord("", "", "")
        # What the step may change, as it was when the step first reached for it.
        self._before: GitSnapshot | None = None
        self._index = Index()
        self._ignored: list[str] = []
        self._moves_head = False
        self._stages: set[str] = set()
        # The same as the step last left it, if it has changed anything.
        self._after: GitSnapshot | None = None
        # What somebody else changed between two parts of the step.
        self._edited: set[str] = set()
        self._head_was_moved = False
        # For the tool's result.
        self._notes: list[str] = []
        self.kept: list[losses.RecoveryItem] = []

    @contextmanager
    def step(self, action: str) -> Iterator[None]:
        """Hold the clone's git lock around this."""
        tree = self._tree
        name = f"{int(tree.now * 1000):014}-{new_id()}"
        worktree = os.path.relpath(tree.git_dir, common_dir_of(tree.git_dir))
        folder = tree.repo.shared_state_path(discards.RECORDING, name)
        self._record = DiscardRecord(name, action, worktree, folder=folder)
        self._record.refs = losses.every_ref(tree)  # now, since even a fetch can drop commits
        try:
            yield
        except Exception as error:
            if self._after and not isinstance(error, Paused):
                self._try_roll_back()
            self._finish()
            extra = {"kept": self.kept, "notes": self._notes}
            if not isinstance(error, Refusal | OSError) or not any(extra.values()):
                raise
            refusal = error if isinstance(error, Refusal) else Refusal(describe_os_error(error))
            refusal.details.update({key: value for key, value in extra.items() if value})
            raise refusal from None
        self._finish()
        tree.notes += self._notes

    @contextmanager
    def changing(self, scope: Reach, *, carry_memory: bool = False) -> Iterator[Writer]:
        """Record, then hold the write lock while the caller changes git or the work tree.

        With `carry_memory`, git finds no uncommitted memory in its way meanwhile.
        """
        tree = self._tree
        with TrustedChanges(tree.repo, tree.now) as writer:
            if carry_memory:
                memory_stash.resolve_conflicts(tree, writer)
            self.record(scope)
            try:
                with memory_stash.stashed_memory(tree, writer, enabled=carry_memory):
                    start = tree.head()
                    try:
                        yield writer
                    except Exception:
                        # A git command that fails leaves HEAD alone, unless it stops half-way.
                        self._head_was_moved |= not tree.under_way() and tree.head() != start
                        self.claim()
                        # Doing this before memory is merged back leaves memory exactly as it was.
                        self._roll_back()
                        raise
                    self._return_displaced(scope.checkout)
            finally:
                if self._before:
                    self.claim()

    def record(self, scope: Reach) -> None:
        """Record what could be lost. A step with several parts calls this before each of them."""
        tree, record = self._tree, self._record
        is_first = self._before is None
        before = self._before = self._before or self._read_state()
        self._notice_other_changes()

        refs = [*scope.refs]
        if "HEAD" in refs:
            self._moves_head = True
            refs += [f"refs/heads/{before.branch}"] if before.branch else []
        if new := [ref for ref in refs if ref not in before.refs]:
            found = tree.resolve(new)
            before.refs.update({ref: found.get(ref) for ref in new})
        self._stages.update(scope.stage)
        record.named += scope.replace

        if scope.worktree:
            self._record_git_dir(scope.worktree)
        is_doomed = scope.worktree == tree.git_dir
        # Git deletes a worktree whole or not at all, so its files need no rollback.
        reached = discards.files_under(tree.repo.root) if is_doomed else self._watch(before, scope)
        changed = set(record.changed)
        at_risk = [n for n in reached if n in changed or not self._index.vouches_for(n)]
        at_risk += self._with_unstored_parts(set(reached).difference(at_risk))
        if is_doomed:
            at_risk.remove(".git")
        elif scope.checkout:
            record.displaced += [name for name in at_risk if not self._index.get(name)]

        at_risk = self._within_limit(at_risk)
        record.save()
        if is_first:
            step_rollback.copy_operation(tree.git_dir, record.path("operation"))
            spares = changed | self._index.assumed_unchanged
            self._copy_spares(spares.difference(at_risk, record.given_up))
        for name in at_risk:
            self._copy(name, link=is_doomed)

    def _with_unstored_parts(self, names: set[str]) -> list[str]:
        """Files that git calls unchanged because a filter, such as nbstripout, hides the rest."""
        tree = self._tree
        return [
            name
            for name in sorted(tree.filtered(names))
            if os.path.isfile(path := tree.repo.path(name))
            and files.read(path) != tree.content(name, self._index.blob(name))
        ]

    def record_reflog(self, branch: str) -> None:
        """A branch's reflog goes with it, and may be all that leads to its earlier versions."""
        commits = [commit for commit, _ in self._tree.reflog(f"refs/heads/{branch}")]
        self._record.refs += [
            [f"refs/logs/{branch}, an earlier version", commit] for commit in commits
        ]

    def claim(self) -> None:
        """Note that the way things stand now is the step's doing, to be taken back if it fails."""
        assert self._before, "record() comes first"
        self._after = GitSnapshot.read(self._tree, self._before.refs, self._before.files)

    def exempt(self, names: Iterable[str], *, stash: str | None = None) -> None:
        """The step stores these files elsewhere, so a change to them is no loss."""
        names = list(names)
        self._record.exempt += names
        self._record.stash = stash or self._record.stash
        self._stages.update(names)

    def restore_files(self, names: Iterable[str]) -> None:
        """Give files the content that they had before the step. Hold the write lock."""
        for name in names:
            if os.path.lexists(copy := self._record.path("files", name)):
                self._tree.place(copy, name)

    def finish_interrupted(self) -> list[losses.RecoveryItem]:
        """Keep what was discarded by any step that was killed. Hold the clone's git lock."""
        tree, net = self._tree, SafetyNet(self._tree)
        for record in list(discards.newest_first(tree.repo, discards.RECORDING)):
            git_dir = os.path.normpath(os.path.join(common_dir_of(tree.git_dir), record.worktree))
            root = work_trees(tree.repo).get(git_dir)
            record.named = []
            net._record_losses(tree.at(root) if root and git_dir_of(root) else None, record)
        if net.kept:
            tree.notes.append("An earlier step was cut short. `kept_earlier` is what it discarded.")
        tree.notes += net._notes
        return net.kept

    def _read_state(self) -> GitSnapshot:
        tree, record = self._tree, self._record
        state, self._index = GitSnapshot.read(tree, []), tree.index()
        changes = tree.changes(ignored=True)
        self._ignored = [change.name for change in changes if change.ignored]
        self._index.intended.update(change.name for change in changes if change.code == " A")
        record.head = state.refs["HEAD"]
        record.refs += [["HEAD", record.head]] if record.head else []
        record.refs += map(list, step_reach.commits_in_progress(tree))
        record.changed = [c.name for c in changes if c.code[1] not in " !"]
        record.deleted = [
            name for name in record.changed if not step_rollback.signature(tree, name)
        ]
        record.staged = tree.staged() if any(change.staged for change in changes) else {}
        return state

    def _watch(self, before: GitSnapshot, scope: Reach) -> set[str]:
        """Add the paths that a step can write to `before`, and return the files in its way."""
        tree = self._tree
        paths = {
            *scope.checkout,
            *scope.replace,
            *step_reach.relocated(scope.checkout, self._ignored),
        }
        occupants = {name for path in paths for name in step_reach.occupants(tree, path)}
        names = occupants.union(path.rstrip("/") for path in paths).difference(before.files)
        before.files.update({name: step_rollback.signature(tree, name) for name in names})
        return names & occupants

    def _record_git_dir(self, git_dir: str) -> None:
        """A worktree's own git directory goes with it: its HEAD, that HEAD's log and our state."""
        tree, record = self._tree, self._record
        record.removes = f"worktrees/{os.path.basename(git_dir)}"
        head = f"{record.removes}/HEAD"
        commits = [*tree.resolve([head]).values(), *(commit for commit, _ in tree.reflog(head))]
        record.refs += [[head, commit] for commit in commits]
        for name in _LOCAL_STATE:
            if any(discards.files_under(folder := os.path.join(git_dir, "tierkeep", name))):
                shutil.copytree(folder, record.path("state", name), symlinks=True)

    def _within_limit(self, names: list[str]) -> list[str]:
        """The files to copy. If that cannot be all of them, a person must agree first."""
        tree, record = self._tree, self._record
        sizes = {name: discards.size_of(tree.repo.path(name)) for name in names}
        if (total := sum(sizes.values())) <= discards.STEP_BYTES:
            return names
        # What lies in a small folder is likelier to be made by hand than what lies in a huge one.
        folders: dict[str, int] = {}
        for name, size in sizes.items():
            folders[name.partition("/")[0]] = folders.get(name.partition("/")[0], 0) + size
        room, kept, too_much = discards.STEP_BYTES, [], []
        for name in sorted(names, key=lambda n: (folders[n.partition("/")[0]], sizes[n], n)):
            if sizes[name] <= room:
                room -= sizes[name]
                kept.append(name)
            else:
                too_much.append(name)
        too_much.sort(key=lambda name: (-sizes[name], name))

        escalation.require_approval(
            tree.home,
            tree.policy,
            tree.agent,
            ["discard", record.action, record.worktree, id_of(*sorted(too_much))],
            tree.now,
            summary=(
                f"{record.action} in {tree.repo.root}, which can destroy {total >> 20:,} MiB that "
                f"git does not have. Only {discards.STEP_BYTES >> 20} MiB can be kept, which "
                f"leaves no copy of {list_names(too_much)}"
            ),
            fallback=escalation.FALLBACK,
            detail="\n".join(too_much[:100]),
        )
        record.given_up += too_much
        return kept

    def _copy(self, name: str, *, link: bool = False) -> None:
        """A hard link costs nothing, but it will only do for a file that is about to be deleted.

        A nested repository's HEAD is copied all the same, which also makes its empty folders.
        """
        source, target = self._tree.repo.path(name), self._record.path("files", name)
        if link and not os.path.islink(source) and os.path.basename(name) != "HEAD":
            with suppress(OSError):  # such as when the worktree is on another disk
                os.makedirs(os.path.dirname(target), exist_ok=True)
                os.link(source, target)
                return
        copy_file(source, target)

    def _copy_spares(self, names: Iterable[str]) -> None:
        tree, room, count = self._tree, _SPARE_BYTES, 0
        for name in sorted(names, key=lambda n: (not self._index.get(n), n.count("/"), n)):
            if count == _SPARE_FILES:
                break
            if tree.is_memory(name) or not step_rollback.signature(tree, name):
                continue  # the journal has every version of memory
            with suppress(OSError):
                if (size := discards.size_of(tree.repo.path(name))) <= room:
                    self._copy(name)
                    room, count = room - size, count + 1

    def _notice_other_changes(self) -> None:
        """Checks and git's hooks run between the parts of a step, and a person may work then."""
        if self._after:
            now = GitSnapshot.read(self._tree, [], self._after.files)
            self._head_was_moved |= now.position != self._after.position
            self._edited.update(n for n, was in self._after.files.items() if now.files[n] != was)
            self._edited.difference_update(self._record.exempt)  # memory is merged, not replaced

    def _try_roll_back(self) -> None:
        tree = self._tree
        try:
            with TrustedChanges(tree.repo, tree.now) as writer:
                self._notice_other_changes()
                rewrites_files = bool(self._moves_head and self._before and self._before.files)
                with memory_stash.stashed_memory(tree, writer, enabled=rewrites_files):
                    self._roll_back()
        except (Refusal, OSError) as error:
            self._notes.append(f"This could not be taken back in full. Call dev_status. {error}")

    def _roll_back(self) -> None:
        tree, record, before, after = self._tree, self._record, self._before, self._after
        assert before and after
        expected = after if self._moves_head else before
        if self._head_was_moved or after.position != expected.position:
            if self._moves_head or before.files:
                self._notes.append("HEAD was moved meanwhile, so nothing was taken back.")
                self._before = self._after = None
                return
        elif self._moves_head:
            step_rollback.restore_head(tree, record, before, after)
            if abandoned := after.refs["HEAD"]:
                record.refs.append(["HEAD", abandoned])
        step_rollback.restore_refs(tree, before, after)
        if before.files or self._stages:
            others = step_rollback.restore_index(tree, self._index, {*before.files, *self._stages})
            names = {*before.files, *others} - self._edited
            left = step_rollback.restore_files(tree, record, before, self._index, names)
            if edited := sorted(self._edited.union(left).difference(record.exempt)):
                self._notes.append(
                    f"Edited meanwhile, and so left as they are: {list_names(edited)}."
                )
        record.named = []
        watched = [name for name in record.given_up if name in before.files]
        record.given_up = [
            n for n in watched if before.files[n] != step_rollback.signature(tree, n)
        ]
        self._before = self._after = None

    def _return_displaced(self, paths: Iterable[str]) -> None:
        """Put back each untracked or ignored file that had to make way, once its place is free.

        That may be some steps later, such as when a rebase that stopped is finished.
        """
        tree, before = self._tree, self._before
        assert before
        vacated = {n for n in paths if self._index.get(n) and before.files.get(n)}
        vacated = {name for name in vacated if not step_rollback.signature(tree, name)}
        earlier = discards.newest_first(tree.repo) if vacated else ()
        for record in (self._record, *earlier):
            if record.worktree != self._record.worktree:
                continue
            waiting = record.displaced
            if record is not self._record:
                waiting = [name for name in waiting if _are_related(name, vacated)]
            free = [name for name in waiting if not step_reach.occupants(tree, name)]
            free = [name for name in free if os.path.lexists(record.path("files", name))]
            for name in free:
                tree.place(record.path("files", name), name)
            if free and record is not self._record:
                record.displaced = sorted(set(record.displaced).difference(free))
                record.save()
                self._notes.append(
                    f"Back in place, as before the {record.action}: {list_names(free)}."
                )

    def _finish(self) -> None:
        tree = self._tree
        self._record_losses(tree if os.path.isdir(tree.git_dir) else None, self._record)
        with suppress(Refusal, OSError):  # the next step tries again
            discards.expire(tree.at(tree.home.root), tree.now)

    def _record_losses(self, worktree: GitContext | None, record: DiscardRecord) -> None:
        """`worktree` is the one that the record is of, unless it has been removed."""
        tree, notes = worktree or self._tree.at(self._tree.home.root), self._notes
        try:
            losses.trim_to_lost(tree, record, is_removed=worktree is None)
        except (Refusal, OSError) as error:
            # The step itself is over, so this must not look like its failure.
            notes.append(
                f"Copies of what the {record.action} may have discarded are in {record.folder}, "
                f"but could not be sorted out. The next call tries again. {error}"
            )
            return
        self.kept += losses.items(tree, record, worktree or self._tree)
        notes += losses.notes(tree, record)
        if worktree is None and record.copies():
            notes.append(
                "To restore them with `undo`, first add the worktree again, at the same path."
            )


def _are_related(name: str, others: set[str]) -> bool:
    """Whether a path is one of the others, lies under one, or has one under it."""
    parts = name.split("/")
    if any("/".join(parts[:count]) in others for count in range(1, len(parts) + 1)):
        return True
    return any(other.startswith(f"{name}/") for other in others)
