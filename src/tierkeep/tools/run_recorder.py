"""Builds the run record of a save, with the files that git shows as changed and the CI workflow."""

from __future__ import annotations

import os

from tierkeep.guard.protected_files import is_by_product
from tierkeep.memory import runs
from tierkeep.workspace import invoker, merge_driver, processes, session_state
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.memory.arguments import SaveArguments
    from tierkeep.memory.caller import Caller
    from tierkeep.memory.store import AgentMemory
    from tierkeep.workspace.journal import FileWrite

_GIT_SECONDS = 3


def _changed_files(memory: AgentMemory) -> list[str]:
    if not memory.repo.git_dir:
        return []
    repo, outside = memory.repo, f":(exclude,literal,top){memory.policy.memory_root}"
    listing = ("status", "--porcelain", "-z", "-uall", "--no-renames", "--", outside)
    names = [row[3:] for row in processes.git_listing(repo.root, *listing, timeout=_GIT_SECONDS)]
    return [name for name in names if not is_by_product(name)]


class RunRecorder:
    """Create this before taking the write lock, because it runs git, which may be slow."""

    def __init__(
        self, memory: AgentMemory, caller: Caller, touched: list[str] | None = None
    ) -> None:
        self.memory = memory
        self.caller = caller
        self.touched = _changed_files(memory) if touched is None else touched
        self.workflow = invoker.workflow(os.environ)
        if self.workflow is None and caller.session:  # a server may not have Copilot's variables
            self.workflow = invoker.workflow(
                session_state.snapshot(memory.repo, caller.session).workflow_variables
            )

    def changes(self, asked: SaveArguments, now: float) -> list[FileWrite]:
        return runs.record(self.memory, self.caller, asked, self.touched, self.workflow, now)

    def update_derived_files(self) -> None:
        memory = self.memory
        try:
            merge_driver.register_driver(memory.repo)
            # Without that .gitignore, the derived files would show up as untracked.
            if os.path.exists(memory.repo.path(f"{memory.policy.memory_root}/.gitignore")):
                for name in ["", *(self.workflow or ())[:1]]:
                    runs.derive_last_session(memory, runs.folder_of(memory, name))
        except (OSError, Refusal):
            pass  # The save has succeeded, and these files can be derived again.
