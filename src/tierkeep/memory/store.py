"""One agent's memory files on disk."""

from __future__ import annotations

import os
import stat

from tierkeep.memory import tiers
from tierkeep.memory.document import MARKER, Document
from tierkeep.policy import agents
from tierkeep.workspace import clock, files, text_files
from tierkeep.workspace.baseline import AcceptedFiles
from tierkeep.workspace.errors import Refusal, describe_os_error, newer_format
from tierkeep.workspace.repo import relative_to

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from tierkeep.memory.caller import Caller
    from tierkeep.policy.model import Policy
    from tierkeep.workspace.journal import FileWrite, Writer
    from tierkeep.workspace.repo import Repo

# Past these, reading a tier would take a hook too long.
MAX_TIER_BYTES = 2_000_000
MAX_TIER_LINES = 50_000


class StoredTier:
    """A tier as it was read. `data` is None where there is no file yet."""

    __slots__ = ("data", "document", "encoding", "is_held", "limit", "path")

    def __init__(
        self, memory: AgentMemory, tier: tiers.Tier, held: AcceptedFiles | None = None
    ) -> None:
        """With `held`, it is the last accepted copy and not the file."""
        self.path = memory.path(tier.file)
        self.limit = memory.policy.limits[tier.name]
        self.is_held = held is not None
        self.data = held.copy_of(self.path) if held else memory.read_file(self.path, MAX_TIER_BYTES)
        try:
            text, self.encoding = text_files.decode(self.data or b"")
        except ValueError as error:
            raise _unreadable(self.path, str(error)) from None
        if max(text.count("\n"), text.count("\r")) > MAX_TIER_LINES:
            raise _unreadable(self.path, f"it has more than {MAX_TIER_LINES:,} lines")
        self.document = Document(tier, text)

    @property
    def size(self) -> int:
        return len(self.data or b"")

    def check_writable(self) -> None:
        if self.document.is_newer:
            raise newer_format(self.path, self.document.format)
        if self.document.has_conflict():
            raise Refusal(
                f"{self.path} holds a merge conflict, so nothing was saved. "
                "A person must resolve it first."
            )

    def keeps_encoding(self, text: str) -> bool:
        return self.encoding.name == "utf-8" or self.encoding.round_trips(text)

    def encode(self, document: Document) -> bytes:
        """In the file's own encoding where that can hold the text, else in UTF-8."""
        text = document.text
        if self.keeps_encoding(text):
            return self.encoding.encode(text)
        return text_files.repair_stray_bytes(text).encode()


def _unreadable(path: str, reason: str) -> Refusal:
    return Refusal(f"{path} cannot be read: {reason}. It was left as it is, for a person to mend.")


def no_memory_error(repo: Repo, agent: str) -> Refusal:
    return Refusal(
        f"{agent} is of the kind {agents.kind_of(repo, agent)}, which has no memory. Put what "
        "matters in your answer, or in a scope with scope_record. To read an agent that has "
        'memory, call memory_load with {"agent": "NAME"}.'
    )


class AgentMemory:
    __slots__ = ("agent", "policy", "repo")

    def __init__(self, repo: Repo, policy: Policy, agent: str) -> None:
        self.repo = repo
        self.policy = policy
        self.agent = agent

    def path(self, name: str) -> str:
        """From the repository's root."""
        return f"{self.policy.memory_root}/{self.agent}/{name}"

    def resolve(self, path: str) -> str:
        """A link could otherwise put any file in a prompt, or let a save write anywhere."""
        real = os.path.realpath(self.repo.path(path))
        root = os.path.realpath(self.repo.path(self.policy.memory_root))
        if relative_to(real, root) is None:
            raise _unreadable(path, f"it is a link that leads out of {self.policy.memory_root}")
        return real

    def check_own(self, path: str) -> None:
        """Agents may share a file through a link, but write to no other's, nor unseen to core."""
        if not agents.has_memory(self.repo, self.agent):
            raise no_memory_error(self.repo, self.agent)
        place = relative_to(self.resolve(path), os.path.realpath(self.repo.path(self.path(""))))
        tier_files = [tier.file for tier in tiers.TIERS.values()]
        if place is None or (place in tier_files and self.path(place) != path):
            raise Refusal(
                f"Nothing was written: {path} is a link to another tier or another agent's "
                "memory. A person must make it a file of its own."
            )

    def commit(
        self,
        writer: Writer,
        kind: str,
        changes: list[FileWrite],
        caller: Caller,
        now: float,
        beside: Sequence[FileWrite] = (),
    ) -> None:
        """One write, if there is any change. Only those `beside` may be outside its own folder."""
        for change in changes:
            self.check_own(change.path)
        if changes or beside:
            writer.commit(kind, [*changes, *beside], now, **caller.as_stamp())

    def read_file(self, path: str, most: int | None = None) -> bytes | None:
        real = self.resolve(path)
        try:
            status = os.stat(real)
        except FileNotFoundError:
            return None
        except OSError as error:  # a loop of links, or a folder that is a file or is closed to us
            raise _unreadable(path, error.strerror or str(error)) from error
        if not stat.S_ISREG(status.st_mode):
            raise _unreadable(path, "it is not a file")
        if most and status.st_size > most:
            raise Refusal(
                f"{path} cannot be read: it is larger than {most:,} bytes. It was left as it is, "
                "for a person to move its older part to another file."
            )
        try:
            return files.read(real)
        except OSError as error:
            raise _unreadable(path, describe_os_error(error)) from error

    def read(self, tier: tiers.Tier) -> StoredTier:
        return StoredTier(self, tier)

    def held_core(self) -> AcceptedFiles | None:
        """Where to get core from, if the file has a change that no person has accepted."""
        path = self.path(tiers.CORE.file)
        accepted = AcceptedFiles(self.repo)
        return accepted if accepted.is_held(path) and self.policy.rule_for(path) else None

    def in_force(self, tier: tiers.Tier) -> StoredTier:
        """A tier as an agent is to be given it."""
        held = self.held_core() if tier is tiers.CORE else None
        return StoredTier(self, tier, held) if held else self.read(tier)

    def blank(self, tier: tiers.Tier, now: float) -> str:
        return tiers.template(tier, self.agent, clock.stamp(now), MARKER)


def agents_with_memory(repo: Repo, policy: Policy) -> list[str]:
    """Every agent that has a file or a memory folder, but for the kinds that have no memory."""
    without = {agent.name for agent in agents.load_all(repo) if not agent.has_memory}
    return [name for name in known_agents(repo, policy) if name not in without]


def known_agents(repo: Repo, policy: Policy) -> list[str]:
    root = repo.path(policy.memory_root)
    folders = [name for name in files.list_dir(root) if os.path.isdir(os.path.join(root, name))]
    return sorted({agents.DEFAULT, *agents.paths(repo), *filter(agents.is_name, folders)})


def for_agent(repo: Repo, policy: Policy, agent: str) -> AgentMemory:
    """The memory of an agent that exists."""
    memory = AgentMemory(repo, policy, agent)
    if agent == agents.DEFAULT or agents.find_by_name(repo, agent):
        return memory
    if agents.is_name(agent) and os.path.isdir(repo.path(memory.path(""))):
        return memory
    from tierkeep.workspace.suggestions import suggestion
    from tierkeep.workspace.text.sanitizer import one_line

    every = known_agents(repo, policy)
    listed = ", ".join(every[:30]) + (", and more" if len(every) > 30 else "")
    raise Refusal(
        f"There is no agent '{one_line(agent, 60)}'. The agents are: {listed}."
        f"{suggestion(agent, every)} A person adds one with `tierkeep agent new NAME`."
    )
