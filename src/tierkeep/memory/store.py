"""Reads one agent's memory files, and checks that a write stays inside its own folder."""

from __future__ import annotations

import os
import stat

from tierkeep.hosts.constants import INSTRUCTION_FILES
from tierkeep.memory import file_names, tiers
from tierkeep.memory.document import MARKER, Document
from tierkeep.policy import agents
from tierkeep.workspace import clock, files, text_files
from tierkeep.workspace.baseline import AcceptedFiles
from tierkeep.workspace.errors import Refusal, describe_os_error, newer_format
from tierkeep.workspace.repo import relative_to

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from tierkeep.memory.caller import Caller
    from tierkeep.memory.instruction_files import InstructionFiles
    from tierkeep.policy.model import Policy
    from tierkeep.workspace.journal import FileWrite, Writer
    from tierkeep.workspace.repo import Repo

# A hook would take too long to read a tier that is larger than this.
MAX_TIER_BYTES = 2_000_000
MAX_TIER_LINES = 50_000
# Under `Repo.local_path`, this folder is laid out like the memory root.
LOCAL_FOLDER = "memory"


class StoredTier:
    """A tier as it was read. `data` is None where there is no file yet."""

    def __init__(
        self, memory: AgentMemory, tier: tiers.Tier, held: AcceptedFiles | None = None
    ) -> None:
        """With `held`, read the last accepted copy instead of the file."""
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
        self.document = memory.parse(tier, text)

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
        """Use the file's own encoding if it can represent the text, and UTF-8 otherwise."""
        text = document.text
        if self.keeps_encoding(text):
            return self.encoding.encode(text)
        return text_files.repair_stray_bytes(text).encode()


def _unreadable(path: str, reason: str) -> Refusal:
    return Refusal(f"{path} cannot be read: {reason}. It was left as it is, for a person to fix.")


def no_memory_error(repo: Repo, agent: str) -> Refusal:
    return Refusal(
        f"{agent} is of the kind {agents.kind_of(repo, agent)}, which has no memory. Put what "
        "matters in your answer, or in a scope with scope_record. To read an agent that has "
        'memory, call memory_load with {"agent": "NAME"}.'
    )


class AgentMemory:
    def __init__(self, repo: Repo, policy: Policy, agent: str) -> None:
        self.repo = repo
        self.policy = policy
        self.agent = agent
        # In a session, this tells whether the agent itself has changed a file, given its path.
        self.is_own_edit: Callable[[str], bool] | None = None
        self._parsed: dict[str, Document] = {}
        self._instruction_files: InstructionFiles | None = None
        self.instruction_names: tuple[str, ...] = INSTRUCTION_FILES  # A hook knows the host's own.

    def parse(self, tier: tiers.Tier, text: str) -> Document:
        """A session's start reads a tier twice, and parsing is most of what that costs."""
        if tier.name not in self._parsed or self._parsed[tier.name].text != text:
            self._parsed[tier.name] = Document(tier, text)
        return self._parsed[tier.name]

    def instruction_files(self) -> InstructionFiles:
        from tierkeep.memory.instruction_files import InstructionFiles

        self._instruction_files = self._instruction_files or InstructionFiles(
            self.repo, self.instruction_names
        )
        return self._instruction_files

    def path(self, name: str) -> str:
        """Return the path of one of the agent's files, relative to the repository's root."""
        return f"{self.policy.memory_root}/{self.agent}/{name}"

    @property
    def is_local(self) -> bool:
        return self.policy.is_local(self.agent)

    def _local_name(self, path: str) -> str:
        """The name of a view's file, a record or a folder of records in local memory. Else ''."""
        parts = self.policy.below_root(path) if self.policy.local_memory else []
        if not parts or parts[0] == file_names.SCOPES or ".." in parts:
            return ""
        is_record = parts[0] == file_names.WORKFLOWS or "".join(parts[1:2]) in file_names.RECORDS
        return "/".join([LOCAL_FOLDER, *parts]) if is_record or self.policy.is_view(path) else ""

    def locate(self, writes: Sequence[FileWrite]) -> list[FileWrite]:
        """Direct to local memory those of the writes that belong there, and return all of them."""
        for write in writes:
            if self.is_local or self.policy.is_view(write.path):
                write.local = write.local or self._local_name(write.path)
        return list(writes)

    def exists(self, path: str) -> bool:
        if self.policy.is_view(path):
            return os.path.lexists(self.resolve(path))
        return os.path.lexists(self.repo.path(path))

    def real_name(self, path: str) -> str:
        """A path at which a person can open a file. A record in local memory has no view."""
        if self.policy.is_view(path) or not (name := self._local_name(path)):
            return path
        stored = self.repo.local_path(name)
        return self.repo.relative(stored) or stored if os.path.exists(stored) else path

    def list_folder(self, path: str) -> list[str]:
        """List a folder of records, which may lie both in local memory and in the work tree."""
        names = files.list_dir(self._resolve_in_work_tree(path))
        if name := self._local_name(path):
            return sorted({*names, *files.list_dir(self.repo.local_path(name))})
        return names

    def resolve(self, path: str) -> str:
        """Return where a file of memory is on disk. A view stands for its file in local memory."""
        if name := self._local_name(path):
            stored = self.repo.local_path(name)
            if self.policy.is_view(path) or os.path.lexists(stored):
                return stored
        return self._resolve_in_work_tree(path)

    def _resolve_in_work_tree(self, path: str) -> str:
        """Follow links, but not out of the memory root: that could leak or overwrite any file."""
        real = os.path.realpath(self.repo.path(path))
        root = os.path.realpath(self.repo.path(self.policy.memory_root))
        if relative_to(real, root) is None:
            raise _unreadable(path, f"it is a link that leads out of {self.policy.memory_root}")
        return real

    def require_own_file(self, path: str) -> None:
        """Refuse a write that a link would send to another agent, or to another tier."""
        if not agents.has_memory(self.repo, self.agent):
            raise no_memory_error(self.repo, self.agent)
        if self.is_local and self._local_name(path):
            return
        relative = relative_to(self.resolve(path), os.path.realpath(self.repo.path(self.path(""))))
        tier_files = [tier.file for tier in tiers.TIERS.values()]
        if relative is None or (relative in tier_files and self.path(relative) != path):
            raise Refusal(
                f"Nothing was written: {path} is a link to another tier or another agent's "
                "memory. A person must make it a file of its own."
            )

    def commit(
        self,
        writer: Writer,
        kind: str,
        writes: list[FileWrite],
        caller: Caller,
        now: float,
        unchecked: Sequence[FileWrite] = (),
    ) -> None:
        """Commit the writes through the journal. Only `unchecked` ones may leave this folder."""
        for write in writes:
            if not write.local:
                self.require_own_file(write.path)
        if writes or unchecked:
            writer.commit(kind, self.locate([*writes, *unchecked]), now, **caller.as_stamp())

    def read_file(self, path: str, max_bytes: int | None = None) -> bytes | None:
        real = self.resolve(path)
        try:
            status = os.stat(real)
        except FileNotFoundError:
            return None
        except OSError as error:  # This may be a link loop, or a folder that is not accessible.
            raise _unreadable(path, error.strerror or str(error)) from error
        if not stat.S_ISREG(status.st_mode):
            raise _unreadable(path, "it is not a file")
        if max_bytes and status.st_size > max_bytes:
            raise Refusal(
                f"{path} cannot be read: it is larger than {max_bytes:,} bytes. It was left as "
                "it is, for a person to move its older part to another file."
            )
        try:
            return files.read(real)
        except OSError as error:
            raise _unreadable(path, describe_os_error(error)) from error

    def read(self, tier: tiers.Tier) -> StoredTier:
        return StoredTier(self, tier)

    def held_core(self) -> AcceptedFiles | None:
        """Return the accepted copies if core has a change that no person has accepted yet."""
        path = self.path(tiers.CORE.file)
        accepted = AcceptedFiles(self.repo)
        return accepted if accepted.is_held(path) and self.policy.rule_for(path) else None

    def read_accepted(self, tier: tiers.Tier) -> StoredTier:
        """Read a tier for an agent, leaving out any change to core that is not accepted yet."""
        held = self.held_core() if tier is tiers.CORE else None
        return StoredTier(self, tier, held) if held else self.read(tier)

    def blank(self, tier: tiers.Tier, now: float) -> str:
        return tiers.template(tier, self.agent, clock.stamp(now), MARKER)


def agents_with_memory(repo: Repo, policy: Policy) -> list[str]:
    """List the agents that have a file or a memory folder, except kinds without memory."""
    without = {agent.name for agent in agents.load_all(repo) if not agent.has_memory}
    return [name for name in known_agents(repo, policy) if name not in without]


def known_agents(repo: Repo, policy: Policy) -> list[str]:
    root = repo.path(policy.memory_root)
    folders = [name for name in files.list_dir(root) if os.path.isdir(os.path.join(root, name))]
    return sorted({agents.DEFAULT, *agents.paths(repo), *filter(agents.is_name, folders)})


def for_agent(repo: Repo, policy: Policy, agent: str) -> AgentMemory:
    """Return an agent's memory. Raises Refusal if there is no such agent."""
    memory = AgentMemory(repo, policy, agent)
    if agent == agents.DEFAULT or agents.find_by_name(repo, agent):
        return memory
    if agents.is_name(agent) and os.path.isdir(repo.path(memory.path(""))):
        return memory
    from tierkeep.workspace.suggestions import suggestion
    from tierkeep.workspace.text.sanitizer import one_line

    known = known_agents(repo, policy)
    listed = ", ".join(known[:30]) + (", and more" if len(known) > 30 else "")
    raise Refusal(
        f"There is no agent '{one_line(agent, 60)}'. The agents are: {listed}."
        f"{suggestion(agent, known)} A person adds one with `tierkeep agent new NAME`."
    )
