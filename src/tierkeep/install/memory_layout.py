"""Chooses between local and tracked memory, and moves memory when a person changes that."""

from __future__ import annotations

import os
import shutil
from typing import Literal

from tierkeep.install.plan import InstallPlan
from tierkeep.memory import file_names, refresh, tiers
from tierkeep.memory.document import Document
from tierkeep.memory.local import exclude, from_history, views
from tierkeep.memory.merge import file_merge
from tierkeep.memory.notes import outbox
from tierkeep.memory.notes.note import Note
from tierkeep.memory.notes.queue import NoteQueue
from tierkeep.memory.store import LOCAL_FOLDER, AgentMemory
from tierkeep.policy import agents, current, layout
from tierkeep.policy.model import Policy
from tierkeep.workspace import baseline, files, processes, text_files
from tierkeep.workspace.digests import new_id
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import FileWrite, Writer
from tierkeep.workspace.repo import ENGINE, Repo

Choice = Literal["local", "tracked"] | None


def _tracked_views(repo: Repo, policy: Policy) -> list[str]:
    """The files in git's index that are views under this policy."""
    names = processes.git_listing(
        repo.root, "ls-files", "-z", "--", f":(literal){policy.memory_root}"
    )
    return list(filter(policy.is_view, names))


def _has_tiers(repo: Repo, policy: Policy) -> bool:
    folders = [
        f"{policy.memory_root}/{name}" for name in files.list_dir(repo.path(policy.memory_root))
    ]
    names = (tiers.WORKING.file, tiers.LONG_TERM.file)
    return any(
        os.path.exists(repo.path(f"{folder}/{name}")) for folder in folders for name in names
    )


class LayoutChange:
    """Decides the layout, and tells `policy` and the manifest. `apply` then moves the files."""

    def __init__(self, plan: InstallPlan, policy: Policy, choice: Choice, *, team: bool) -> None:
        self._repo, self._report, self._policy = plan.repo, plan.report, policy
        self._is_migration = choice == "local"
        self._leaves_local = choice == "tracked" and os.path.exists(layout.marker_path(plan.repo))
        declared = layout.declared(plan.repo)
        is_local = choice == "local" or (choice is None and self._is_local(declared, team))
        policy.local_memory = policy.checkout_is_local = is_local
        policy.per_clone = [agent for agent in policy.per_clone if not policy.is_local(agent)]
        self._untracked = _tracked_views(plan.repo, policy) if self._is_migration else []
        if self._untracked and (conflicted := self._conflicted()):
            raise Refusal(
                f"Nothing was written: {conflicted} has a merge conflict. Resolve it first."
            )
        if self._untracked:
            plan.manifest.memory = layout.MIGRATED
        else:
            plan.manifest.memory = (declared or layout.LOCAL) if is_local else ""
        plan.report.memory = "local" if is_local else "tracked"

    def _is_local(self, declared: str, team: bool) -> bool:
        """A repository keeps its layout. Only one with no pack and no memory gets the default."""
        repo = self._repo
        if declared:
            return True
        if os.path.exists(layout.marker_path(repo)):  # It was uninstalled, or this commit is old.
            self._policy.local_memory = True
            return not _tracked_views(repo, self._policy)
        return not (team or os.path.exists(repo.path(ENGINE)) or _has_tiers(repo, self._policy))

    def _conflicted(self) -> str:
        arguments = ("diff", "--name-only", "--diff-filter=U", "-z", "--", *self._untracked)
        return next(iter(processes.git_listing(self._repo.root, *arguments)), "")

    def apply(self, now: float) -> None:
        repo, policy = self._repo, self._policy
        if self._leaves_local:
            self._report.created += _move_to_work_tree(repo, policy, [""], now)
            files.remove(layout.marker_path(repo))
            for block in (exclude.VIEWS, exclude.COPIES):
                exclude.update(repo, policy.memory_root, (), block)
        if not policy.local_memory:
            return
        self._report.created += _move_to_work_tree(repo, policy, policy.tracked_agents, now)
        _remove_copies(repo, policy)
        if self._untracked:
            argv = ["git", "update-index", "--force-remove", "--", *self._untracked]
            if (done := processes.run(argv, cwd=repo.root)).returncode:
                raise Refusal(f"Memory could not be taken out of git. {processes.error_tail(done)}")
            self._report.untracked += self._untracked
        if self._is_migration:
            self._report.notes = _migrate(repo, policy, now)
        refresh.refresh_all(repo, policy, now)


def _queue_durable_entries(memory: AgentMemory, tiers_by_path: dict[str, bytes]) -> NoteQueue:
    """Queue notes for the agent's tiers among these, and for the default agent MEMORY.md too."""
    queue = NoteQueue(memory)
    for path, data in tiers_by_path.items():
        parts, tier = memory.policy.below_root(path), file_merge.tier_of(path)
        owner = agents.DEFAULT if parts == [file_names.PROJECT] else parts[0]
        if tier and owner == memory.agent:
            try:
                entries = Document(tier, text_files.decode(data)[0]).entries
            except ValueError:
                continue  # `tierkeep check` reports it.
            for entry in entries:
                queue.put(entry)
    return queue


def _migrate(repo: Repo, policy: Policy, now: float) -> list[str]:
    """Fill local memory from the tiers that have just left the index. Returns the notes written."""
    memories = refresh.all_memories(repo, policy)
    commit = from_history.last_tracking_commit(repo, policy.memory_root)[0]
    if commit != "HEAD":
        return []  # Nothing has left the index.
    with Writer(repo, local=True) as writer:
        from_history.fill(memories, writer, commit, now)
        paths = {path for memory in memories for path in views.paths(memory)}
        stored = {path: memories[0].read_file(path) or b"" for path in sorted(paths)}
        for memory in memories:
            if writes := _queue_durable_entries(memory, stored).writes():
                writer.commit(outbox.KIND, writes, now, agent=memory.agent)
    return [one.item.note.path for one in outbox.write_out(memories[0], now)[0]]


def preview(repo: Repo, policy: Policy) -> tuple[list[str], list[Note]]:
    """Return the files that a migration would take out of git, and the notes it would write."""
    if not os.path.exists(repo.path(current.SOURCE)):
        return [], []
    policy.local_memory = True
    memories = refresh.all_memories(repo, policy)
    if not (untracked := _tracked_views(repo, policy)):
        return [], []
    stored = {write.path: write.after for write in from_history.planned(memories, "HEAD")}
    queues = [_queue_durable_entries(memory, stored) for memory in memories]
    return untracked, [item.note for queue in queues for item in queue.waiting]


def _stored_files(repo: Repo, below: str) -> list[str]:
    """The names of local memory's files in an agent's folder, or for '' all of them."""
    top = repo.local_path(LOCAL_FOLDER)
    return sorted(
        os.path.relpath(os.path.join(folder, name), top).replace(os.sep, "/")
        for folder, _, names in os.walk(os.path.join(top, below))
        for name in names
        if name != file_names.LAST_SESSION
    )


def _move_to_work_tree(repo: Repo, policy: Policy, folders: list[str], now: float) -> list[str]:
    """Move local memory to where git tracks it, adding it to any tier that is there already."""
    moved = []
    for below in [name for name in folders if _stored_files(repo, name)]:
        with Writer(repo, local=True) as writer:
            writes = []
            for name in _stored_files(repo, below):
                path, stored = (
                    f"{policy.memory_root}/{name}",
                    repo.local_path(f"{LOCAL_FOLDER}/{name}"),
                )
                before, base = (
                    files.read(repo.path(path)),
                    files.read(views.base_path(repo, [name])),
                )
                after = file_merge.merge(path, base, before, files.read(stored)) or files.read(
                    stored
                )
                moved.append(path)
                if after and after != before:
                    writes.append(FileWrite(path, before, after))
            if writes:
                writer.commit("carry", writes, now)
            # It is kept, but out of the way, so that going back to local memory starts from git.
            source = os.path.normpath(repo.local_path(f"{LOCAL_FOLDER}/{below}"))
            os.renames(source, repo.local_path(f"moved/{new_id()}/{below or LOCAL_FOLDER}"))
            shutil.rmtree(views.base_path(repo, [below]), ignore_errors=True)
    return moved


def _remove_copies(repo: Repo, policy: Policy) -> None:
    """Delete the copies of local records that `uninstall` left, unless they have been added to."""
    exclude.update(repo, policy.memory_root, (), exclude.COPIES)
    others = ("ls-files", "--others", "-z", "--", f":(literal){policy.memory_root}")
    for path in processes.git_listing(repo.root, *others):
        stored = repo.local_path("/".join([LOCAL_FOLDER, *policy.below_root(path)]))
        is_record = os.path.isfile(stored) and not policy.is_view(path)
        if is_record and (files.read(stored) or b"").startswith(files.read(repo.path(path)) or b""):
            baseline.record_trusted_write(repo, path, None)
            files.remove(repo.path(path))


def copy_to_work_tree(repo: Repo, policy: Policy, now: float) -> None:
    """For `uninstall`: show all of local memory as plain files, which git goes on ignoring."""
    if not policy.local_memory:
        return
    refresh.refresh_all(repo, policy, now)
    names = [n for n in _stored_files(repo, "") if not policy.is_view(f"{policy.memory_root}/{n}")]
    folders = sorted({"/" + exclude.escape("/".join(name.split("/")[:2])) for name in names})
    exclude.update(repo, policy.memory_root, folders, exclude.COPIES)
    for name in names:
        data = files.read(repo.local_path(f"{LOCAL_FOLDER}/{name}")) or b""
        baseline.write(repo, f"{policy.memory_root}/{name}", data)
