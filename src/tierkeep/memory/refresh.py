"""Brings memory up to date before it is read or written: hand edits, views and team notes."""

from __future__ import annotations

import os

from tierkeep.memory import store, tiers
from tierkeep.policy import agents, layout
from tierkeep.workspace import formats, journal
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.memory.store import AgentMemory
    from tierkeep.policy.model import Policy
    from tierkeep.workspace.repo import Repo

# A reader does not wait long for a writer. It reads what is stored, and the next one tries again.
_READER_WAIT = 2


class MemoryWriter(journal.Writer):
    """Holds the locks under which an agent's memory changes.

    With local memory, it first merges the edits of views, and updates the views at the end.
    """

    def __init__(self, memory: AgentMemory, now: float, wait: float = 60) -> None:
        super().__init__(memory.repo, wait, local=memory.policy.local_memory)
        self.warnings: list[str] = []
        self._memory = memory
        self._now = now

    def __enter__(self) -> MemoryWriter:
        super().__enter__()
        try:
            if self._memory.policy.local_memory:
                _start_using_local_memory(self._memory, self, self._now)
                self._sync_views()
        except BaseException:
            super().__exit__()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        try:
            # After a write that was cut short, the files are not yet what they will be.
            if self._memory.policy.local_memory and not any(error):
                self._sync_views()
        finally:
            super().__exit__()

    def _sync_views(self) -> None:
        from tierkeep.memory.local import exclude, views

        try:
            exclude.update(self.repo, self._memory.policy.memory_root)
            self.warnings = views.sync(self._memory, self, self._now)
        except (OSError, Refusal):
            pass  # Views are only copies, so this must not fail a save.


def _is_in_use(repo: Repo, policy: Policy) -> bool:
    marker = formats.LOCAL_LAYOUT.read(layout.marker_path(repo))
    return bool(marker.get("tracked") == policy.tracked_agents)


def _start_using_local_memory(memory: AgentMemory, writer: journal.Writer, now: float) -> None:
    """Mark the clone as local. After a migration, first take its memory from git."""
    repo, policy = memory.repo, memory.policy
    if _is_in_use(repo, policy):
        return
    if layout.declared(repo) == layout.MIGRATED:
        from tierkeep.memory.local import from_history
        from tierkeep.memory.notes import team_changes

        commit, migration = from_history.last_tracking_commit(repo, policy.memory_root)
        from_history.fill(all_memories(repo, policy), writer, commit, now)
        if migration and not os.path.exists(layout.marker_path(repo)):
            team_changes.mark_seen(repo, migration)
    formats.LOCAL_LAYOUT.write(layout.marker_path(repo), {"tracked": policy.tracked_agents})


def all_memories(repo: Repo, policy: Policy) -> list[AgentMemory]:
    names = sorted(store.agents_with_memory(repo, policy), key=lambda name: name != agents.DEFAULT)
    return [store.AgentMemory(repo, policy, name) for name in names]


def _lacks_tiers(memory: AgentMemory) -> bool:
    """Whether an agent that was set up has no local tiers yet, as in a new clone."""
    return (
        memory.is_local
        and not memory.exists(memory.path(tiers.WORKING.file))
        and memory.exists(memory.path(tiers.CORE.file))
        and agents.has_memory(memory.repo, memory.agent)
    )


def refresh(memory: AgentMemory, now: float) -> list[str]:
    """Refresh one agent's memory, and return warnings. Usually this only compares a few files."""
    repo, policy = memory.repo, memory.policy
    if policy.per_clone or os.path.exists(repo.state_path("per-clone")):
        from tierkeep.memory import per_clone

        per_clone.sync_backups(memory, now)
    if not policy.local_memory:
        return []
    from tierkeep.memory.local import views
    from tierkeep.memory.notes import team_changes

    warnings = []
    try:
        if os.path.exists(layout.private_marker(repo)):
            from tierkeep.memory.local import private_install

            warnings += private_install.follow(memory)
        if not _is_in_use(repo, policy) or views.outdated(memory):
            with MemoryWriter(memory, now, _READER_WAIT) as writer:
                warnings += writer.warnings
        if _lacks_tiers(memory):
            from tierkeep.memory import save

            save.create(memory, now, wait=_READER_WAIT)
        team_changes.apply(memory, now, _READER_WAIT)
    except (OSError, Refusal):
        pass  # The next call tries again.
    return warnings


def pop_notices(memory: AgentMemory) -> list[str]:
    """What the agent has not yet been told about the team's changes to its entries."""
    if not memory.policy.local_memory:
        return []
    from tierkeep.memory.notes import team_changes

    return team_changes.pop_notices(memory)


def refresh_all(repo: Repo, policy: Policy, now: float) -> None:
    """For a command that reads every agent's memory."""
    journal.recover(repo)
    for memory in all_memories(repo, policy) if policy.local_memory else ():
        refresh(memory, now)
