"""Keeps a work tree's views of local memory up to date, and merges a person's edits of them.

A view is an ignored copy of a tier at its usual path. The work tree also keeps the view as it was
last written, its base. A view that differs from its base has been edited, and those differences are
merged into local memory. So deleting a view, by whatever means, loses nothing.
"""

from __future__ import annotations

import os

from tierkeep.memory import tiers
from tierkeep.memory.document import Document
from tierkeep.memory.store import MAX_TIER_BYTES
from tierkeep.policy.model import AGENT_VIEWS, SHARED_VIEWS
from tierkeep.workspace import baseline, files, journal, text_files
from tierkeep.workspace.errors import Refusal, describe_os_error
from tierkeep.workspace.journal import FileWrite

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.memory.store import AgentMemory
    from tierkeep.workspace.journal import Writer
    from tierkeep.workspace.repo import Repo

# The journal's kind for a hand edit that was merged.
EDIT = "edit"
_MAX_LOG_BYTES = 40_000_000


class View:
    """`data` is None if the view is missing, and `stored` if local memory has no such file."""

    def __init__(self, memory: AgentMemory, path: str) -> None:
        self.memory = memory
        self.path = path
        self.file = memory.repo.path(path)
        self._base_file = base_path(memory.repo, memory.policy.below_root(path))
        self.stored = memory.read_file(path)
        self.base = files.read(self._base_file)
        self.data: bytes | None = None
        self.problem = ""
        limit = _MAX_LOG_BYTES if path.endswith(".log") else MAX_TIER_BYTES
        if signature := files.signature(self.file):
            if os.path.islink(self.file) or not os.path.isfile(self.file):
                self.problem = "it is a link or a folder"
            elif signature[3] > limit:
                self.problem = f"it is larger than {limit:,} bytes"
            else:
                self.data = files.read(self.file)

    @property
    def is_current(self) -> bool:
        return not self.problem and self.data == self.stored == self.base

    def is_edited(self) -> bool:
        """An empty file does not count, since an editor may be half-way through writing it."""
        if self.data == files.read(f"{self._base_file}.next") and self.data:
            self.base = self.data  # The last update was cut short after it wrote the view.
        return bool(self.data and self.data.strip()) and self.data not in (self.base, self.stored)

    def set_base(self, data: bytes | None) -> None:
        if data is None:
            files.remove(self._base_file)
        else:
            files.write(self._base_file, data, durable=False)

    def update(self) -> None:
        """Make the view the same as local memory, unless it has been edited again meanwhile."""
        if self.data == self.stored:
            self.set_base(self.stored)
        elif files.read(self.file) == self.data:
            baseline.record_trusted_write(self.memory.repo, self.path, self.stored)
            if self.stored is None:  # The write that created it was undone.
                files.remove(self.file)
                self.set_base(None)
                return
            files.write(f"{self._base_file}.next", self.stored, durable=False)
            _replace_view(self.memory.repo, self.file, self.stored)
            files.rename(f"{self._base_file}.next", self._base_file)


def _replace_view(repo: Repo, file: str, data: bytes) -> None:
    """Stage it under the git directory, where a kill leaves nothing for `git status` to show."""
    staged = base_path(repo, [".staged"])
    files.write_new(staged, data, like=file, durable=False)
    os.makedirs(os.path.dirname(file), exist_ok=True)
    try:
        files.rename(staged, file)
    except OSError:  # The git directory is on another disk.
        files.write(file, data, durable=False)


def base_path(repo: Repo, parts: list[str]) -> str:
    return repo.state_path("views", *parts)


def paths(memory: AgentMemory) -> list[str]:
    """The views of the agent's own files, and of those that all agents share."""
    own = [memory.path(name) for name in AGENT_VIEWS] if memory.agent and memory.is_local else []
    return own + [f"{memory.policy.memory_root}/{name}" for name in SHARED_VIEWS]


def outdated(memory: AgentMemory) -> list[View]:
    views = [View(memory, path) for path in paths(memory)]
    return [view for view in views if not view.is_current]


def _tracked(repo: Repo, views: list[View]) -> list[View]:
    """The views whose paths are in the index, as on a commit from before the migration."""
    from tierkeep.workspace import git_objects

    # If the memory root is behind a link, git knows the files by their real paths.
    by_name = {repo.relative(view.file): view for view in views}
    names = [f":(literal){name}" for name in by_name if name]
    if not (names and repo.git_dir):
        return []
    listing = git_objects.output(repo, "ls-files", "-z", "--", *names)
    if listing is None:
        return views
    return [by_name[name] for name in os.fsdecode(listing).split("\0") if name in by_name]


def _is_undecided(repo: Repo, path: str) -> bool:
    """Whether a command that is still running may have made the change, which is then undone."""
    accepted = baseline.AcceptedFiles(repo)
    hold = accepted.baseline.holds.get(path)
    return not hold["reason"] if hold else accepted.is_held(path)


def with_additions(memory: AgentMemory, path: str, data: bytes, old: bytes, new: bytes) -> bytes:
    """Add to a tier the entries that `new` has and `old` lacks, unless they have been archived.

    This is for a version of unknown age, such as that of a branch which may have been squashed.
    """
    from tierkeep.memory import edits, file_names
    from tierkeep.memory.merge import file_merge

    if (tier := file_merge.tier_of(path)) is None:
        return data
    try:
        (text, encoding), (old_text, _), (new_text, _) = map(text_files.decode, (data, old, new))
    except ValueError:
        return data
    document, source = Document(tier, text), Document(tier, new_text)
    known = {entry.id for entry in (*document.entries, *Document(tier, old_text).entries)}
    added = [entry for entry in source.entries if entry.id not in known]
    parts = memory.policy.below_root(path)
    owner = parts[0] if parts[1:] else memory.agent
    folder = f"{memory.policy.memory_root}/{owner}/{file_names.ARCHIVE}"
    names = [name for name in memory.list_folder(folder) if name.endswith(".md")] if added else []
    archive = b"".join([memory.read_file(f"{folder}/{name}") or b"" for name in names])
    for entry in added:
        if f" entry={entry.id} ".encode() not in archive:
            document = edits.restore(document, source, entry)
    if encoding.round_trips(document.text):
        return encoding.encode(document.text)
    return text_files.repair_stray_bytes(document.text).encode()


def _last_updated(data: bytes | None) -> float | None:
    """Raises ValueError for what is not text."""
    return Document(tiers.LONG_TERM, text_files.decode(data or b"")[0]).updated


def _earlier_version(view: View, updated: float) -> bytes | None:
    """The version in the journal that has this time under Last Updated."""
    repo = view.memory.repo
    for line in reversed(journal.lines(repo)):
        for file in line.get("files", ()):
            if file["path"] == view.path and file.get("local") and file.get("after"):
                data = journal.read_blob(repo, file["after"])
                if (then := _last_updated(data)) and then <= updated:
                    return data if then == updated else None
    return None


def _merged(view: View, data: bytes) -> bytes:
    """An editor that had the file open during a save writes an edit of an earlier version."""
    from tierkeep.memory.merge import file_merge

    base, updated, stored = view.base, _last_updated(data), view.stored or b""
    is_tier = stored and not view.path.endswith(".log")
    if is_tier and updated and updated < (_last_updated(base or stored) or 0):
        base = _earlier_version(view, updated)
        if base is None:
            return with_additions(view.memory, view.path, stored, b"", data)
    return file_merge.merge(view.path, base, data, view.stored) or data


def _merge_edit(view: View, writer: Writer, now: float) -> None:
    from tierkeep.memory import outside_edits
    from tierkeep.workspace import git_objects

    memory, data = view.memory, view.data or b""
    if view.stored is not None and git_objects.has_content_of(memory.repo, view.path):
        # Git left an old commit's version here, which would bring back what was removed since.
        writer.record("checkout", [FileWrite(view.path, data, view.stored)], now)
        return
    merged = _merged(view, data)
    if merged != view.stored:
        change = FileWrite(view.path, view.stored, merged)
        writes = [*outside_edits.side_effects(memory, [change], now), *memory.locate([change])]
        writer.commit(EDIT, writes, now, agent=memory.agent, by="person")
    view.stored = merged
    view.set_base(data)


def sync(memory: AgentMemory, writer: Writer, now: float) -> list[str]:
    """Merge edits and update the views. Returns a warning for each view that had to be left."""
    views, warnings = outdated(memory), []
    tracked = _tracked(memory.repo, views) if views else []
    for view in views:
        if view in tracked:
            continue
        try:
            if not view.problem:
                if view.is_edited():
                    if _is_undecided(memory.repo, view.path):
                        continue
                    _merge_edit(view, writer, now)
                view.update()
        except OSError as error:
            view.problem = describe_os_error(error)
        except (ValueError, Refusal) as error:
            view.problem = str(error)
        if view.problem:
            warnings.append(
                f"Tierkeep: {view.path} is not in use, because {view.problem.rstrip('.')}. Memory "
                "itself is unharmed. Tell the person, who can fix that file or delete it."
            )
    return warnings
