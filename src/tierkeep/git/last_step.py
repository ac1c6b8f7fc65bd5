"""Records what the last git step changed, for `undo.py` to take back.

The record is a folder in the session's local state:

    step.json     the fields of `Step`, and the format's version as `v`
    before/       the index, the configuration and git's files for an operation in progress
    after/        the same, as the step left them
    files/        what the files that it changed held before, unless the index has that
"""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass, field

from tierkeep.git import step_paths, step_rollback
from tierkeep.git.client import GitClient, Index, StatusEntry, copy_file, make_parent_folders
from tierkeep.git.discard_records import DiscardRecord, files_under
from tierkeep.workspace import files, formats, jsontext
from tierkeep.workspace.repo import Repo, common_dir_of, work_trees

FOLDER = "last-step"
BEFORE, AFTER = "before", "after"
STASH = "refs/stash"


@dataclass
class Step:
    """A pair has the state before and after. A ref or a file that does not exist is empty."""

    action: str
    # The work tree that it changed, relative to the session's own.
    root: str
    # What it was, if it cannot be taken back.
    irreversible: str = ""
    # HEAD's branch, and its commit.
    branch: list[str] = field(default_factory=list)
    head: list[str] = field(default_factory=list)
    # The refs that it changed. A symbolic one has the name of its target.
    refs: dict[str, list[str]] = field(default_factory=dict)
    # The stash's commits with their messages, newest first, if it changed.
    stashes: list[list[list[str]]] = field(default_factory=list)
    # The linked worktrees that it added or removed: their folders, and a branch or commit.
    worktrees: dict[str, list[str]] = field(default_factory=dict)
    # The files that it changed and that differ from the index before or after, with a digest of
    # each as it left them. Those that it changed along with the index need no entry.
    files: dict[str, str] = field(default_factory=dict)
    # Those of `files` that the index held before, and those that it has overwritten with no copy.
    was_clean: list[str] = field(default_factory=list)
    not_copied: list[str] = field(default_factory=list)
    # Files that differ from the index before or after, and that it did not change.
    untouched: list[str] = field(default_factory=list)
    intended: list[str] = field(default_factory=list)
    writes_files: bool = False
    # Where the record is now. This is not stored.
    folder: str = ""

    def path(self, *parts: str) -> str:
        return os.path.join(self.folder, *parts)

    def differs(self, name: str) -> bool:
        return files.read(self.path(BEFORE, name)) != files.read(self.path(AFTER, name))

    @property
    def changed_operation(self) -> bool:
        return operation_state(self.path(BEFORE)) != operation_state(self.path(AFTER))


def operation_state(folder: str) -> dict[str, bytes | None]:
    """The content of git's files for an operation in progress."""
    tops = [
        os.path.join(folder, name) for name in step_rollback.OPERATION_FILES if name != "ORIG_HEAD"
    ]
    paths = [os.path.join(top, name) for top in tops for name in files_under(top)]
    return {
        path[len(folder) :]: files.read(path) for path in [*filter(os.path.isfile, tops), *paths]
    }


def digest_of(git: GitClient, name: str) -> str:
    """Of a working file's content, and of whether it is a link or can be run."""
    if not git.is_file(name):
        return ""
    path = git.repo.path(name)
    if os.path.islink(path):
        return f"link {os.readlink(path)}"
    import hashlib

    content = hashlib.sha256(b"x" if os.access(path, os.X_OK) else b"-")
    with open(path, "rb") as file:
        while chunk := file.read(1 << 20):
            content.update(chunk)
    return content.hexdigest()


def read_refs(git: GitClient) -> dict[str, str]:
    """Every ref with its own object, which for an annotated tag is not the commit."""
    rows = git.query("for-each-ref", "--format=%(refname) %(symref) %(objectname)").splitlines()
    return {name: target or value for name, target, value in (row.split(" ") for row in rows)}


def read_stashes(git: GitClient, refs: dict[str, str]) -> list[list[str]]:
    return [*map(list, git.reflog(STASH))] if STASH in refs else []


def read_position(git: GitClient) -> tuple[str, str]:
    """HEAD's branch and commit."""
    branch = git.branch()
    return f"refs/heads/{branch}" if branch else "", git.head() or ""


def _read_worktrees(repo: Repo) -> dict[str, str]:
    linked = [*work_trees(repo).items()][1:]
    heads = {root: os.fsdecode(files.read(f"{git_dir}/HEAD") or b"") for git_dir, root in linked}
    return {
        os.path.relpath(r, repo.root): h.strip().removeprefix("ref: ") for r, h in heads.items()
    }


def _link(source: str, target: str) -> None:
    """Git replaces its index and configuration and never rewrites them, so a link is a copy."""
    make_parent_folders(target)
    try:
        os.link(source, target, follow_symlinks=False)
    except FileNotFoundError:
        return
    except (OSError, NotImplementedError):
        copy_file(source, target)


class StepRecorder:
    """Make this before a step changes anything. `changes` is the status, with ignored files."""

    def __init__(
        self, git: GitClient, home: Repo, action: str, changes: list[StatusEntry], index: Index
    ) -> None:
        self._git = git
        self._home = home
        folder = home.state_path(f"{FOLDER}.new")
        shutil.rmtree(folder, ignore_errors=True)
        os.makedirs(folder, mode=0o700)  # It may hold secrets.
        self.step = Step(action, os.path.relpath(git.repo.root, home.root), folder=folder)
        self.step.intended = [change.name for change in changes if change.code == " A"]
        self.changes = changes
        self.index = index
        self.changes_after: list[StatusEntry] = []
        self.carried: set[str] = set()
        self.operation_commits = [commit for _, commit in step_paths.commits_in_progress(git)]
        self._staged = {c.name: git.signature(c.name) for c in changes if c.staged}
        self.refs = read_refs(git)
        self._stashes = read_stashes(git, self.refs)
        self.position = read_position(git)
        self._worktrees = _read_worktrees(git.repo)
        self._signatures = {c.name: git.signature(c.name) for c in changes if c.code[1] != " "}
        self._copy_state(BEFORE)
        self._began = files.changed_at(folder)

    def was_written(self, name: str) -> bool:
        """For a file that is staged, before or after the step."""
        git = self._git
        if name in self._staged:
            return self._staged[name] != git.signature(name)
        return not git.is_file(name) or files.changed_at(git.repo.path(name)) >= self._began

    def _copy_state(self, side: str) -> None:
        git_dir, folder = self._git.git_dir, self.step.path(side)
        shutil.rmtree(folder, ignore_errors=True)
        os.makedirs(folder)
        _link(f"{git_dir}/index", f"{folder}/index")
        copy_file(f"{common_dir_of(git_dir)}/config", f"{folder}/config")
        step_rollback.copy_operation(git_dir, folder)

    def _compare_files(self, record: DiscardRecord, carried: set[str]) -> None:
        git, step = self._git, self.step
        self.changes_after = git.status(ignored=True)
        after = {change.name: change for change in self.changes_after if change.code[1] != " "}
        copies = set(record.copies())
        folders = tuple(f"{c.name}/" for c in self.changes if c.ignored)
        step.files, step.was_clean, step.not_copied, step.untouched = {}, [], [], []
        tracked = self.index
        for name in sorted({*self._signatures, *after, *copies} - carried):
            if name in copies:
                is_same = record.matches(git, name)
            elif name in self._signatures:
                is_same = self._signatures[name] == git.signature(name)
            else:  # It is new to the status. The step wrote it, or only changed the index.
                existed = name.startswith(folders) or bool(tracked.get(name))
                is_old = git.is_file(name) and files.changed_at(git.repo.path(name)) < self._began
                is_same = (existed and is_old) or not (existed or git.is_file(name))
            if is_same:
                step.untouched.append(name)
                continue
            step.files[name] = digest_of(git, name)
            if name in copies:
                _link(record.path("files", name), step.path("files", name))
            elif self._signatures.get(name) or name.startswith(folders):
                step.not_copied.append(name)
            elif name not in self._signatures and tracked.get(name):
                step.was_clean.append(name)

    def finish(self, record: DiscardRecord, carried: set[str], *, writes_files: bool) -> Step:
        """Work out what has changed. `carried` is the memory that was kept out of git's way."""
        git, step, self.carried = self._git, self.step, carried
        refs, worktrees = read_refs(git), _read_worktrees(git.repo)
        stashes = read_stashes(git, refs)
        step.branch, step.head = map(list, zip(self.position, read_position(git), strict=True))
        pairs = {
            name: [self.refs.get(name, ""), refs.get(name, "")] for name in {*self.refs, *refs}
        }
        step.refs = {
            name: pair for name, pair in pairs.items() if name != STASH and pair[0] != pair[1]
        }
        step.stashes = [self._stashes, stashes] if stashes != self._stashes else []
        folders = self._worktrees.keys() ^ worktrees.keys()
        step.worktrees = {f: [self._worktrees.get(f, ""), worktrees.get(f, "")] for f in folders}
        if step.worktrees:  # These refs hold what was in a worktree that it removed.
            step.refs = {n: pair for n, pair in step.refs.items() if "/tierkeep/kept/" not in n}
        step.writes_files = writes_files
        self._copy_state(AFTER)
        shutil.rmtree(step.path("files"), ignore_errors=True)
        if writes_files:
            self._compare_files(record, carried)
        return step

    def discard(self) -> None:
        shutil.rmtree(self.step.folder, ignore_errors=True)

    def keep(self) -> None:
        """Make it the last step, unless it has changed nothing."""
        step, git = self.step, self._git
        moved = step.branch[0] != step.branch[1] or step.head[0] != step.head[1]
        changed = moved or step.refs or step.stashes or step.worktrees or step.files
        if not (changed or step.differs("config") or step.changed_operation):
            indexes = [{"GIT_INDEX_FILE": step.path(side, "index")} for side in (BEFORE, AFTER)]
            if (
                not step.differs("index")
                or git.index(indexes[0]).listing == git.index(indexes[1]).listing
            ):
                self.discard()
                return
        store(self._home, step)


def store(home: Repo, step: Step) -> None:
    step.folder = step.folder or home.state_path(f"{FOLDER}.new")
    stored = {name: value for name, value in asdict(step).items() if name != "folder"}
    formats.LAST_GIT_STEP.write(step.path("step.json"), stored, durable=False)
    shutil.rmtree(home.state_path(FOLDER), ignore_errors=True)
    files.rename(step.folder, home.state_path(FOLDER))
    step.folder = home.state_path(FOLDER)


def load(home: Repo) -> Step | None:
    stored = jsontext.read_object(home.state_path(FOLDER, "step.json"))
    if fields := formats.LAST_GIT_STEP.upgrade_or_none(stored):
        del fields[formats.LAST_GIT_STEP.key]
        with suppress(TypeError):
            return Step(**fields, folder=home.state_path(FOLDER))
    return None
