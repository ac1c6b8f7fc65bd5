"""The audit's types: the files to check, a finding, a check, and the registry of checks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from tierkeep.memory import events, file_names, store, tiers
from tierkeep.memory.document import Document
from tierkeep.memory.notes import default_branch, note
from tierkeep.policy.model import Policy
from tierkeep.workspace import text_files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo

Severity = Literal["high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = ("high", "medium", "low")


def _normalize(text: str) -> str:
    return text_files.repair_stray_bytes(text).replace("\r\n", "\n").replace("\r", "\n")


class AuditTarget:
    """One agent's files, each read once. If `agent` is empty, the files that all share."""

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
        self.budgets: dict[str, tuple[int, int]] = {}  # A shared file's size and budget.
        self.log_size = 0
        self.notes: dict[str, note.Note] = {}
        self._other_texts: dict[str, str] = {}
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
        if policy.local_memory:
            self._read_notes()

    def _read_notes(self) -> None:
        """Read the work tree's notes, which are what a pull request adds and a person edits."""
        repo, policy = self.memory.repo, self.memory.policy
        for path in default_branch.in_work_tree(repo, policy, self.agent)[0]:
            try:
                data = self.memory.read_file(path, note.MAX_BYTES) or b""
                self._other_texts[path] = _normalize(text_files.decode(data)[0])
                if found := note.parse(path, self.agent, data):
                    self.notes[path] = found
            except Refusal as refusal:
                self.unreadable[path] = str(refusal)
            except ValueError as error:
                self.unreadable[path] = f"{path} cannot be read: {error}."

    def _read(self, path: str, max_bytes: int) -> int:
        try:
            data = self.memory.read_file(path, max_bytes)
            if data is not None:
                self._other_texts[path] = _normalize(text_files.decode(data)[0])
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
        return self._other_texts.get(self.log_path, "")

    @cached_property
    def texts(self) -> dict[str, str]:
        """The text of every readable file by its path, with LF line endings."""
        return {
            s.path: _normalize(s.document.text) for s in self.tiers.values()
        } | self._other_texts

    def documents(self) -> Iterator[tuple[str, Document]]:
        return ((stored.path, stored.document) for stored in self.tiers.values())


@dataclass(frozen=True)
class Finding:
    """`message` names the file. `line` counts from 1, and is 0 for a whole file."""

    path: str
    message: str
    line: int = 0
    entry: str = ""


def finding_at(path: str, predicate: str, line: int = 0, entry: str = "") -> Finding:
    place = f"{path}, line {line}," if line else path
    return Finding(path, f"{place} {predicate}", line, entry)


CheckFn = Callable[[AuditTarget], Iterable[Finding]]
# Fixes what it safely can, and returns a sentence for each thing that it did.
FixFn = Callable[[AuditTarget], list[str]]


@dataclass(frozen=True)
class AuditCheck:
    """`in_ci` is how `tierkeep check` reports a finding. Such a check must not use the clock."""

    name: str
    severity: Severity
    advice: str
    run: CheckFn
    fix: FixFn | None
    in_ci: Literal["problem", "note"] | None


CHECKS: dict[str, AuditCheck] = {}


def check(
    name: str,
    severity: Severity,
    advice: str,
    *,
    fix: FixFn | None = None,
    in_ci: Literal["problem", "note"] | None = None,
) -> Callable[[CheckFn], CheckFn]:
    """Register the decorated function as a check."""

    def register(function: CheckFn) -> CheckFn:
        if name in CHECKS:
            raise ValueError(f"There are two checks called {name}.")
        CHECKS[name] = AuditCheck(name, severity, advice, function, fix, in_ci)
        return function

    return register
