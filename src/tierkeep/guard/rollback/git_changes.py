"""What git did to the protected files between two checks."""

from __future__ import annotations

import io
import os
from collections.abc import Iterable
from functools import cached_property

from tierkeep.guard.rollback.git_state import GitState, head_log_since, run_git
from tierkeep.workspace import files
from tierkeep.workspace.line_changes import whole_file_hash
from tierkeep.workspace.repo import Repo, makes_a_commit


def _lines(items: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{item}\n" for item in items))


class GitChanges:
    """Git is asked only for what is needed, and only once."""

    def __init__(self, repo: Repo, old: GitState, new: GitState) -> None:
        self.repo = repo
        self.old = old
        self.new = new
        self._objects: dict[str, bytes | None] = {}
        self._ignored: dict[str, bool] = {}

    def _git(self, *arguments: str, stdin: bytes = b"") -> str:
        return os.fsdecode(run_git(self.repo, *arguments, stdin=stdin) or b"")

    @cached_property
    def _local_commits(self) -> set[str]:
        """The commits made in this work tree meanwhile, as opposed to those that were fetched."""
        old, new = self.old, self.new
        known = {old.head, old.stash, *old.branches.values()} - {""}
        here = [commit for name, commit in new.branches.items() if name not in new.elsewhere]
        tips = {new.head, new.stash, *here} - known - {""}
        if not tips or not old.ref_files:
            return set()
        fetch_head = files.read(f"{self.repo.git_dir}/FETCH_HEAD") or b""
        known.update(line.split()[0].decode() for line in fetch_head.splitlines() if line.strip())
        known.update(new.branches[name] for name in new.elsewhere)
        revisions = _lines([*tips, *(f"^{commit}" for commit in known)])
        options = ("--ignore-missing", "--stdin", "--not", "--remotes")
        unpublished = set(self._git("rev-list", *options, stdin=revisions).split())
        # Pushing a commit puts it on a remote's branch, but HEAD's log still shows who made it.
        steps = head_log_since(self.repo, old, new)
        return unpublished | {commit for _, commit, action in steps if makes_a_commit(action)}

    @cached_property
    def committed(self) -> dict[str, list[list[str]]]:
        """The files that the local commits changed.

        For each commit, a file has the ids of its objects in the parents, and then its new one.
        """
        if not self._local_commits:
            return {}
        # Of a merge, -c lists only the files that differ from every parent.
        options = ("--stdin", "-r", "-c", "--root", "--no-commit-id", "--no-renames", "-z")
        fields = self._git("diff-tree", *options, stdin=_lines(self._local_commits)).split("\0")
        found: dict[str, list[list[str]]] = {}
        for change, name in zip(fields[::2], fields[1::2], strict=False):
            modes_and_objects = change.split()[:-1]
            found.setdefault(name, []).append(modes_and_objects[len(modes_and_objects) // 2 :])
        return found

    @cached_property
    def _head_has_moved(self) -> bool:
        """Adding local commits does not count, since a script can commit whatever it likes."""
        old, new = self.old, self.new
        if not old.head or not new.head:
            return False
        if old.branch != new.branch or old.head == new.head:
            return old.branch != new.branch
        passed = self._git("rev-list", f"{old.head}...{new.head}").split()
        return not self._local_commits.issuperset(passed)

    @cached_property
    def _differing(self) -> set[str]:
        options = ("-r", "--name-only", "--no-renames", "-z")
        return set(self._git("diff-tree", *options, self.old.head, self.new.head).split("\0"))

    def read(self, objects: list[str]) -> list[bytes | None]:
        """Each object is an id, or `COMMIT:NAME`. One that git does not have gives None."""
        wanted = [one for one in dict.fromkeys(objects) if one not in self._objects]
        self._objects.update(dict.fromkeys(wanted))
        # Without a commit, `:NAME` would be the file in the index.
        wanted = [one for one in wanted if "\n" not in one and not one.startswith(":")]
        output = run_git(self.repo, "cat-file", "--batch", stdin=_lines(wanted)) if wanted else None
        stream = io.BytesIO(output or b"")
        for one in wanted if output else ():
            size = stream.readline().split()[-1]  # or the word "missing"
            if size.isdigit():
                self._objects[one] = stream.read(int(size) + 1)[:-1]
        return [self._objects[one] for one in objects]

    def prepare(self, names: list[str], *, to_compare: list[str]) -> None:
        """Ask about many files at once, which saves starting git for each."""
        self._read_ignored(names)
        heads = (self.old.head, self.new.head)
        self.read([f"{commit}:{name}" for name in to_compare for commit in heads])

    def _read_ignored(self, names: list[str]) -> None:
        if wanted := [name for name in names if name not in self._ignored]:
            paths = os.fsencode("".join(f"./{name}\0" for name in wanted))
            ignored = set(self._git("check-ignore", "--stdin", "-z", stdin=paths).split("\0"))
            self._ignored.update({name: f"./{name}" in ignored for name in wanted})

    def _is_as_in(self, commit: str, name: str, data: bytes | None) -> bool:
        return whole_file_hash(data) == whole_file_hash(self.read([f"{commit}:{name}"])[0])

    def ignores(self, name: str) -> bool:
        """Whether git ignores a file, and did not track it at the earlier check either."""
        self._read_ignored([name])
        return self._ignored[name] and self._is_as_in(self.old.head, name, None)

    def may_have_written(self, name: str, data: bytes | None) -> bool:
        """Whether HEAD or the stash has changed, or these bytes are in HEAD or the index."""
        if (self.old.head, self.old.stash) != (self.new.head, self.new.stash):
            return True
        staged = run_git(self.repo, "cat-file", "blob", f":0:{name}")
        return whole_file_hash(data) == whole_file_hash(staged) or self._is_as_in(
            self.new.head, name, data
        )

    def checked_out(self, name: str, data: bytes | None) -> bool:
        """Whether HEAD has moved, and the file is as HEAD has it. None stands for no file."""
        return (
            self._head_has_moved
            and self._is_as_in(self.new.head, name, data)
            and not self.ignores(name)
        )

    def brought(self, name: str) -> bool:
        """The same for a file that is not read, such as a workflow."""
        return self._head_has_moved and name in self._differing and name not in self.committed

    def displaced(self, name: str, before: bytes | None, data: bytes | None) -> bool:
        """Whether a file has become as HEAD has it, and what it held before was not committed."""
        return (
            before is not None
            and not self._is_as_in(self.old.head, name, before)
            and self._is_as_in(self.new.head, name, data)
        )
