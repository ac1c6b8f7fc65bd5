"""The safety net, which keeps what a git tool discards and rolls back a step that fails.

A tool call runs inside `SafetyNet.step`. Before an action changes git or the work tree, it tells
the net what it can reach, and the net records all that could be lost. When the step ends, whatever
it discarded is kept and reported. If it fails, it is first rolled back from the same record.
"""

from __future__ import annotations

import os
import shutil
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from tierkeep.approvals import escalation
from tierkeep.git import (
    discard_records,
    discard_reports,
    last_step,
    memory_stash,
    step_paths,
    step_rollback,
)
from tierkeep.git.client import Index, StatusEntry, copy_file, make_parent_folders
from tierkeep.git.discard_records import DiscardRecord
from tierkeep.git.last_step import Step, StepRecorder
from tierkeep.git.older_pack import PackInForce
from tierkeep.git.step_paths import Reach
from tierkeep.git.step_rollback import GitSnapshot
from tierkeep.memory.local import views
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
_EXTRA_FILES, _EXTRA_BYTES = 200, 16 << 20
# The folders of a worktree's local state that hold the only copy of something.
_LOCAL_STATE = ("aside", "per-clone", "undelivered", "waiting")


class Paused(Refusal):
    """A refusal that leaves the operation in progress, as a conflict does, with no rollback."""


class SafetyNet:
    def __init__(self, context: GitContext) -> None:
        self._context = context
        self._record = DiscardRecord("", "", "")
        # The state of what the step may change, from before it first changed it.
        self._before: GitSnapshot | None = None
        self._index = Index()
        self._ignored: list[str] = []
        self._moves_head = False
        self._stages: set[str] = set()
        # The same state as of the last checkpoint, if the step has changed anything.
        self._after: GitSnapshot | None = None
        # Files that somebody else changed between two parts of the step.
        self._edited: set[str] = set()
        self._head_was_moved = False
        # What `undo` needs. The recorder is made before the first change.
        self._is_undoable = True
        self._recorder: StepRecorder | None = None
        self._is_recorded = False
        self._writes_files = False
        self.returned: set[str] = set()  # Displaced files that this step has put back.
        # These two go into the tool's result.
        self._notes: list[str] = []
        self.kept: list[discard_reports.RecoveryItem] = []

    @contextmanager
    def step(self, action: str, *, is_undoable: bool = True) -> Iterator[None]:
        """Run one tool call under the net. The caller must hold the clone's git lock."""
        context, self._is_undoable = self._context, is_undoable
        name = f"{int(context.now * 1000):014}-{new_id()}"
        worktree = os.path.relpath(context.git_dir, common_dir_of(context.git_dir))
        folder = context.repo.shared_state_path(discard_records.RECORDING, name)
        self._record = DiscardRecord(name, action, worktree, folder=folder)
        self._record.refs = discard_reports.all_refs(
            context
        )  # now, since even a fetch can drop commits
        try:
            yield
        except Exception as error:
            if self._after and not isinstance(error, Paused):
                self._try_roll_back()
            if not isinstance(error, Paused):
                self.forget()
            self._finish()
            extra = {"kept": self.kept, "notes": self._notes}
            if not isinstance(error, Refusal | OSError) or not any(extra.values()):
                raise
            refusal = error if isinstance(error, Refusal) else Refusal(describe_os_error(error))
            refusal.details.update({key: value for key, value in extra.items() if value})
            raise refusal from None
        self._finish()
        context.notes += self._notes

    @contextmanager
    def changing(self, reach: Reach, *, carry_memory: bool = False) -> Iterator[Writer]:
        """Record, then hold the write lock while the caller changes git or the work tree.

        With `carry_memory`, uncommitted memory is stashed meanwhile, and merged back afterwards.
        """
        context = self._context
        with context.write_lock() as writer:
            if carry_memory:
                memory_stash.resolve_conflicts(context, writer)
            self.record(reach)
            pack = self._pack_in_force()
            try:
                with memory_stash.stashed_memory(context, writer, enabled=carry_memory):
                    start = context.head()
                    try:
                        yield writer
                    except Paused:
                        raise
                    except Exception:
                        # A git command that fails leaves HEAD alone, unless it stops half-way.
                        if not context.in_progress() and context.head() != start:
                            self._head_was_moved = True
                        self.checkpoint()
                        # Doing this before memory is merged back leaves memory exactly as it was.
                        self._roll_back()
                        raise
                    self.restore_displaced(reach.checkout)
            finally:
                if self._before:
                    self.checkpoint()
                if pack and pack.keep_if_older():
                    self._notes.append(
                        "This commit has an older policy. The newer one stays in force."
                    )

    def _pack_in_force(self) -> PackInForce | None:
        context, recorder = self._context, self._recorder
        if context.is_nested or not (recorder and self._moves_head):
            return None
        return PackInForce(context, context.policy, recorder.position[1], recorder.refs)

    def status(self) -> list[StatusEntry]:
        """The status with ignored files. The first one in a step is what `undo` goes back to."""
        context = self._context
        if self._recorder or not self._is_undoable:
            return context.status(ignored=True)
        listed: list[Index] = []  # Both take time in a large repository, so they run at once.
        thread = threading.Thread(target=lambda: listed.append(context.index()))
        thread.start()
        changes = context.status(ignored=True)
        thread.join()
        index = listed[0] if listed else context.index()
        self._recorder = StepRecorder(context, context.home, self._record.action, changes, index)
        return changes

    @property
    def recorder(self) -> StepRecorder:
        assert self._recorder, "status() or record() comes first"
        return self._recorder

    def finish_recording(self, *, writes_files: bool) -> StepRecorder:
        """Work out what the step has changed. It must change nothing more."""
        context = self._context
        carried = set(filter(context.is_memory, self._record.exempt))
        # A view of local memory is written again after every step.
        carried.update(filter(context.policy.is_view, [c.name for c in self.recorder.changes]))
        self.recorder.finish(self._record, carried, writes_files=writes_files)
        self._is_recorded = True
        return self.recorder

    def finished_step(self) -> Step:
        if not self._is_recorded:
            self.finish_recording(writes_files=self._writes_files)
        return self.recorder.step

    def forget(self) -> None:
        """Leave the step before this one as the one that `undo` takes back."""
        if self._recorder:
            self._recorder.discard()
        self._recorder, self._is_undoable = None, False

    def cannot_undo(self, what: str) -> None:
        self.forget()
        last_step.store(self._context.home, Step(self._record.action, ".", irreversible=what))

    def record(self, reach: Reach) -> None:
        """Record what could be lost. A step with several parts calls this before each of them."""
        context, record = self._context, self._record
        is_first = self._before is None
        before = self._before = self._before or self._read_state()
        self._detect_other_changes()

        refs = [*reach.refs]
        if "HEAD" in refs:
            self._moves_head = True
            if before.branch:
                refs.append(f"refs/heads/{before.branch}")
        if new := [ref for ref in refs if ref not in before.refs]:
            found = context.object_ids(new)
            before.refs.update({ref: found.get(ref) for ref in new})
        self._stages.update(reach.stage)
        record.named += reach.replace
        self._writes_files |= bool(reach.checkout or reach.replace or reach.copy)

        if reach.worktree:
            self._record_git_dir(reach.worktree)
        is_removed = reach.worktree == context.git_dir
        # Git deletes a worktree whole or not at all, so its files need no rollback.
        root = context.repo.root
        reached = discard_records.files_under(root) if is_removed else self._watch(before, reach)
        changed = set(record.changed)
        at_risk = [n for n in reached if n in changed or not self._index.detects_changes(n)]
        at_risk += self._with_unstored_parts(set(reached).difference(at_risk))
        inside = {name for path in reach.copy for name in step_paths.occupants(context, path)}
        at_risk += sorted(inside.difference(at_risk, record.copies()))
        shown = [views.View(context.memory(), n) for n in at_risk if context.policy.is_view(n)]
        copies = [view.path for view in shown if not (view.problem or view.is_edited())]
        at_risk = [name for name in at_risk if name not in copies]
        if is_removed:
            at_risk.remove(".git")
        elif reach.checkout:
            record.displaced += [
                name for name in at_risk if name in reached and not self._index.get(name)
            ]

        at_risk = self._within_limit(at_risk)
        record.save()
        if is_first:
            step_rollback.copy_operation(context.git_dir, record.path("operation"))
            extras = changed | self._index.assumed_unchanged
            self._copy_extras(extras.difference(at_risk, record.given_up))
        for name in at_risk:
            self._copy(name, link=is_removed)

    def _with_unstored_parts(self, names: set[str]) -> list[str]:
        """Files that git calls unchanged because a filter, such as nbstripout, hides the rest."""
        context = self._context
        return [
            name
            for name in sorted(context.filtered(names))
            if os.path.isfile(path := context.repo.path(name))
            and files.read(path) != context.read_blob(name, self._index.blob(name))
        ]

    def record_reflog(self, branch: str) -> None:
        """Git deletes a branch's reflog with it, which may be the only way to earlier versions."""
        for commit, _ in self._context.reflog(f"refs/heads/{branch}"):
            self._record.refs.append([f"refs/logs/{branch}, an earlier version", commit])

    def checkpoint(self) -> None:
        """Record the present state as the step's own work, to be rolled back if the step fails."""
        assert self._before, "record() comes first"
        self._after = GitSnapshot.read(self._context, self._before.refs, self._before.files)

    def exempt(self, names: Iterable[str], *, stash: str | None = None) -> None:
        """Note that the step stores these files elsewhere, so a change to them is no loss."""
        names = list(names)
        self._record.exempt += names
        self._record.stash = stash or self._record.stash
        self._stages.update(names)

    def restore_files(self, names: Iterable[str]) -> None:
        """Give files the content that they had before the step. Hold the write lock."""
        for name in names:
            if os.path.lexists(copy := self._record.path("files", name)):
                self._context.copy_in(copy, name)

    def finish_interrupted(self) -> list[discard_reports.RecoveryItem]:
        """Keep what was discarded by any step that was killed. Hold the clone's git lock."""
        context, net = self._context, SafetyNet(self._context)
        common_dir, notes = common_dir_of(context.git_dir), context.notes
        for record in list(discard_records.newest_first(context.repo, discard_records.RECORDING)):
            git_dir = os.path.normpath(os.path.join(common_dir, record.worktree))
            root = work_trees(context.repo).get(git_dir)
            worktree = context.for_worktree(root) if root and git_dir_of(root) else None
            record.named = []
            net._record_losses(worktree, record)
        if net.kept:
            notes.append("An earlier step was cut short. `kept_earlier` is what it discarded.")
        notes += net._notes
        return net.kept

    def _read_state(self) -> GitSnapshot:
        context, record = self._context, self._record
        state = GitSnapshot.read(context, [])
        changes = self._recorder.changes if self._recorder else self.status()
        self._index = self._recorder.index if self._recorder else context.index()
        self._ignored = [change.name for change in changes if change.ignored]
        self._index.intended.update(change.name for change in changes if change.code == " A")
        record.head = state.refs["HEAD"]
        if record.head:
            record.refs.append(["HEAD", record.head])
        record.refs += map(list, step_paths.commits_in_progress(context))
        record.changed = [c.name for c in changes if c.code[1] not in " !"]
        record.deleted = [name for name in record.changed if not context.is_file(name)]
        record.staged = context.staged_entries() if any(change.staged for change in changes) else {}
        return state

    def _watch(self, before: GitSnapshot, reach: Reach) -> set[str]:
        """Add the paths that a step can write to `before`, and return the files in its way."""
        context = self._context
        relocated = step_paths.relocated(reach.checkout, self._ignored)
        paths = {*reach.checkout, *reach.replace, *relocated}
        occupants = {name for path in paths for name in step_paths.occupants(context, path)}
        names = occupants.union(path.rstrip("/") for path in paths).difference(before.files)
        before.files.update({name: context.signature(name) for name in names})
        return names & occupants

    def _record_git_dir(self, git_dir: str) -> None:
        """Record what is deleted with a worktree's git directory: HEAD, its log and our state."""
        context, record = self._context, self._record
        record.removes = f"worktrees/{os.path.basename(git_dir)}"
        head = f"{record.removes}/HEAD"
        record.refs += [[head, commit] for commit in context.object_ids([head]).values()]
        record.refs += [[head, commit] for commit, _ in context.reflog(head)]
        for name in _LOCAL_STATE:
            if any(discard_records.files_under(folder := os.path.join(git_dir, "tierkeep", name))):
                shutil.copytree(folder, record.path("state", name), symlinks=True)

    def _within_limit(self, names: list[str]) -> list[str]:
        """Return the files to copy. If some must be left out, a person must approve first."""
        context, record = self._context, self._record
        sizes = {name: discard_records.size_of(context.repo.path(name)) for name in names}
        if (total := sum(sizes.values())) <= discard_records.STEP_BYTES:
            return names
        # Prefer files in small folders, which are likelier to be made by hand than generated.
        folders: Counter[str] = Counter()
        for name, size in sizes.items():
            folders[name.partition("/")[0]] += size
        room, kept, left_out = discard_records.STEP_BYTES, [], []
        for name in sorted(names, key=lambda n: (folders[n.partition("/")[0]], sizes[n], n)):
            if sizes[name] <= room:
                room -= sizes[name]
                kept.append(name)
            else:
                left_out.append(name)
        left_out.sort(key=lambda name: (-sizes[name], name))

        escalation.require_approval(
            context.home,
            context.policy,
            context.agent,
            ["discard", record.action, record.worktree, id_of(*sorted(left_out))],
            context.now,
            summary=(
                f"{record.action} in {context.repo.root}, which can destroy {total >> 20:,} MiB "
                f"that git does not have. Only {discard_records.STEP_BYTES >> 20} MiB can be "
                f"kept, which leaves no copy of {list_names(left_out)}"
            ),
            fallback=escalation.FALLBACK,
            detail="\n".join(left_out[:100]),
        )
        record.given_up += left_out
        return kept

    def _copy(self, name: str, *, link: bool = False) -> None:
        """A hard link costs nothing, but is safe only for a file that is about to be deleted."""
        source, target = self._context.repo.path(name), self._record.path("files", name)
        if link and not os.path.islink(source):
            with suppress(OSError):  # such as when the worktree is on another disk
                make_parent_folders(target)
                os.link(source, target)
                return
        copy_file(source, target)

    def _copy_extras(self, names: Iterable[str]) -> None:
        context, room, count = self._context, _EXTRA_BYTES, 0
        for name in sorted(names, key=lambda n: (not self._index.get(n), n.count("/"), n)):
            if count == _EXTRA_FILES:
                break
            if context.is_memory(name) or not context.is_file(name):
                continue  # the journal has every version of memory
            with suppress(OSError):
                if (size := discard_records.size_of(context.repo.path(name))) <= room:
                    self._copy(name)
                    room, count = room - size, count + 1

    def _detect_other_changes(self) -> None:
        """Checks and git's hooks run between the parts of a step, and a person may work then."""
        if self._after:
            now = GitSnapshot.read(self._context, [], self._after.files)
            self._head_was_moved |= now.position != self._after.position
            self._edited.update(n for n, was in self._after.files.items() if now.files[n] != was)
            self._edited.difference_update(self._record.exempt)  # memory is merged, not replaced

    def _try_roll_back(self) -> None:
        context = self._context
        try:
            with context.write_lock() as writer:
                self._detect_other_changes()
                rewrites_files = bool(self._moves_head and self._before and self._before.files)
                with memory_stash.stashed_memory(context, writer, enabled=rewrites_files):
                    self._roll_back()
        except (Refusal, OSError) as error:
            self._notes.append(f"This could not be rolled back in full. See `git status`. {error}")

    def _roll_back(self) -> None:
        context, record, before, after = self._context, self._record, self._before, self._after
        assert before and after
        expected = after if self._moves_head else before
        if self._head_was_moved or after.position != expected.position:
            if self._moves_head or before.files:
                self._notes.append("HEAD was moved meanwhile, so nothing was rolled back.")
                self._before = self._after = None
                return
        elif self._moves_head:
            step_rollback.restore_head(context, record, before, after)
            if abandoned := after.refs["HEAD"]:
                record.refs.append(["HEAD", abandoned])
        step_rollback.restore_refs(context, before, after)
        if before.files or self._stages:
            staged = {*before.files, *self._stages}
            others = step_rollback.restore_index(context, self._index, staged)
            names = {*before.files, *others} - self._edited
            left = step_rollback.restore_files(context, record, before, self._index, names)
            if edited := sorted(self._edited.union(left).difference(record.exempt)):
                self._notes.append(f"Edited meanwhile, so left as they are: {list_names(edited)}.")
        record.named = []
        watched = [name for name in record.given_up if name in before.files]
        record.given_up = [n for n in watched if before.files[n] != context.signature(n)]
        self._before = self._after = None

    def restore_displaced(self, paths: Iterable[str]) -> None:
        """Restore each untracked or ignored file that a checkout displaced, once its path is free.

        That may be some steps later, such as when a rebase that stopped is finished.
        """
        context, before = self._context, self._before
        assert before
        vacated = {n for n in paths if self._index.get(n) and before.files.get(n)}
        vacated = {name for name in vacated if not context.is_file(name)}
        earlier = discard_records.newest_first(context.repo) if vacated else ()
        for record in (self._record, *earlier):
            if record.worktree != self._record.worktree:
                continue
            waiting = record.displaced
            if record is not self._record:
                waiting = [name for name in waiting if _are_related(name, vacated)]
            free = [name for name in waiting if not step_paths.occupants(context, name)]
            free = [name for name in free if os.path.lexists(record.path("files", name))]
            self.returned.update(free)
            for name in free:
                context.copy_in(record.path("files", name), name)
            if free and record is not self._record:
                record.displaced = sorted(set(record.displaced).difference(free))
                record.save()
                self._notes.append(f"Restored, as before the {record.action}: {list_names(free)}.")

    def _finish(self) -> None:
        context = self._context
        if self._recorder:
            try:
                self.finished_step()
                self._recorder.keep()
            except (Refusal, OSError):  # The step itself is over, so this must not fail it.
                with suppress(OSError):
                    self.cannot_undo("one that could not be recorded")
        self._record_losses(context if os.path.isdir(context.git_dir) else None, self._record)
        with suppress(Refusal, OSError):  # the next step tries again
            discard_records.expire(context.for_home(), context.now)

    def _record_losses(self, worktree: GitContext | None, record: DiscardRecord) -> None:
        """`worktree` is the record's own worktree, or None if that has been removed."""
        context, notes = worktree or self._context.for_home(), self._notes
        try:
            discard_reports.trim_to_lost(context, record, is_removed=worktree is None)
        except (Refusal, OSError) as error:
            # The step itself is over, so this must not look like its failure.
            notes.append(
                f"Copies of what the {record.action} may have discarded are in {record.folder}, "
                f"but could not be sorted out. The next call tries again. {error}"
            )
            return
        self.kept += discard_reports.recovery_items(context, record, worktree or self._context)
        notes += discard_reports.recovery_notes(context, record)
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
