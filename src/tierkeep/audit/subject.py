"""What is audited: one agent's files, or the shared ones, each read once."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from tierkeep.memory import events, file_names, store, tiers
from tierkeep.memory.document import Document
from tierkeep.policy.model import Policy
from tierkeep.workspace import text_files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo


def _plain(text: str) -> str:
    return text_files.repair_stray_bytes(text).replace("\r\n", "\n").replace("\r", "\n")


class AuditTarget:
    """`agent` is empty for the files that all agents share, which have no tiers and no log."""

    def __init__(
        self, repo: Repo, policy: Policy, agent: str, now: float, *, scheduled: bool = False
    ) -> None:
        self.memory = store.AgentMemory(repo, policy, agent)
        self.agent = agent
        self.now = now
        self.scheduled = scheduled
        self.tiers: dict[str, store.StoredTier] = {}
        self.unreadable: dict[str, str] = {}
        self.absent: list[str] = []
        self.budgets: dict[str, tuple[int, int]] = {}  # a shared file's size, and its budget
        self.log_size = 0
        self._others: dict[str, str] = {}
        if not agent:
            for name, budget in ((file_names.PROJECT, "project"), (file_names.USER, "user")):
                path = f"{policy.memory_root}/{name}"
                self.budgets[path] = self._read(path, store.MAX_TIER_BYTES), policy.limits[budget]
            return
        for tier in tiers.TIERS.values():
            try:
                stored = self.memory.read(tier)
            except Refusal as refusal:
                self.unreadable[self.memory.path(tier.file)] = str(refusal)
                continue
            if stored.data is None:
                self.absent.append(stored.path)
            else:
                self.tiers[tier.name] = stored
        self.log_size = self._read(self.log_path, events.MAX_BYTES)

    def _read(self, path: str, most: int) -> int:
        try:
            data = self.memory.read_file(path, most)
            if data is not None:
                self._others[path] = _plain(text_files.decode(data)[0])
                return len(data)
            if self.agent:
                self.absent.append(path)
        except Refusal as refusal:
            self.unreadable[path] = str(refusal)
        except ValueError as error:
            self.unreadable[path] = f"{path} cannot be read: {error}."
        return 0

    @property
    def log_path(self) -> str:
        return self.memory.path(events.FILE)

    @property
    def log(self) -> str:
        return self._others.get(self.log_path, "")

    @cached_property
    def texts(self) -> dict[str, str]:
        """Every readable file by its path, with plain line ends."""
        return {s.path: _plain(s.document.text) for s in self.tiers.values()} | self._others

    def documents(self) -> Iterator[tuple[str, Document]]:
        return ((stored.path, stored.document) for stored in self.tiers.values())
