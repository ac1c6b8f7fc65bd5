"""Which changes to files git accounts for, given its state at two checks.

A version of a file is a digest of its text, or "" for no file. None stands for a file whose text is
not read, such as `.env`.
"""

from __future__ import annotations

import io
import os
from collections.abc import Iterable
from functools import cached_property

from tierkeep.guard.second.git_state import GitState, ask_git, head_log_since
from tierkeep.guard.second.scan import Difference
from tierkeep.workspace import files
from tierkeep.workspace.baseline import LINK, version_of
from tierkeep.workspace.repo import Repo


def version_of_content(content: str | None, data: bytes | None) -> str | None:
    """The version of a file, from what the baseline knows of it."""
    if content and content.startswith(LINK):  # Git stores a link as its target.
        return version_of(os.fsencode(content.removeprefix(LINK)))
    return None if content and data is None else version_of(data)


def _makes_a_commit(action: str) -> bool:
    """`action` is how HEAD's log names a step, such as `commit (amend)` or `rebase (pick)`."""
    first_words = ("commit", "revert", "cherry-pick", "am")
    rebase_steps = ("(pick)", "(squash)", "(fixup)", "(reword)", "(edit)", "(continue)")
    return action.partition(" ")[0] in first_words or action.endswith(rebase_steps)


def _lines(items: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{item}\n" for item in items))


class GitChanges:
    """What git did between `old` and `new`. Git is asked only for what is needed, and only once."""

    def __init__(self, repo: Repo, old: GitState, new: GitState) -> None:
        self.repo = repo
        self.old = old
        self.new = new
        self._versions: dict[str, str | None] = {}
        self._ignored: dict[str, bool] = {}

    def _ask(self, *arguments: str, stdin: bytes = b"") -> str:
        return os.fsdecode(ask_git(self.repo, *arguments, stdin=stdin) or b"")

    def _reachable(self, tips: Iterable[str], but_not_from: Iterable[str], *more: str) -> set[str]:
        revisions = _lines([*tips, *(f"^{tip}" for tip in but_not_from)])
        return set(
            self._ask("rev-list", "--ignore-missing", "--stdin", *more, stdin=revisions).split()
        )

    @cached_property
    def local_commits(self) -> set[str]:
        """The commits made in this work tree meanwhile, as opposed to those that were fetched."""
        old, new = self.old, self.new
        known = {old.head, old.stash, *old.branches.values()} - {""}
        here = [commit for name, commit in new.branches.items() if name not in new.elsewhere]
        tips = {new.head, new.stash, *here} - known - {""}
        if not tips or not old.ref_files:
            return set()
        fetch_head = files.read(f"{self.repo.git_dir}/FETCH_HEAD") or b""
        fetched = [line.split()[0].decode() for line in fetch_head.splitlines() if line.strip()]
        elsewhere = [new.branches[name] for name in new.elsewhere]
        unpublished = self._reachable(tips, [*known, *fetched, *elsewhere], "--not", "--remotes")
        # Pushing a commit puts it on a remote's branch, but HEAD's log still shows who made it.
        steps = head_log_since(self.repo, old, new)
        return unpublished | {commit for _, commit, action in steps if _makes_a_commit(action)}

    @cached_property
    def committed(self) -> dict[str, list[str]]:
        """The files that the local commits changed, each with the git objects that it was given."""
        if not self.local_commits:
            return {}
        # Of a merge, -c lists only the files that differ from every parent.
        options = ("--stdin", "-r", "-c", "--root", "--no-commit-id", "--no-renames", "-z")
        fields = self._ask("diff-tree", *options, stdin=_lines(self.local_commits)).split("\0")
        found: dict[str, list[str]] = {}
        for change, name in zip(fields[::2], fields[1::2], strict=False):
            found.setdefault(name, []).append(change.split()[-2])
        return found

    @cached_property
    def head_has_moved(self) -> bool:
        """Adding local commits does not count, since a script can commit whatever it likes."""
        old, new = self.old, self.new
        if not old.head or not new.head:
            return False
        if old.branch != new.branch or old.head == new.head:
            return old.branch != new.branch
        passed = self._ask("rev-list", f"{old.head}...{new.head}").split()
        return not self.local_commits.issuperset(passed)

    @cached_property
    def _differing(self) -> set[str]:
        options = ("-r", "--name-only", "--no-renames", "-z")
        return set(self._ask("diff-tree", *options, self.old.head, self.new.head).split("\0"))

    def load(self, differences: list[Difference]) -> None:
        """Ask about many files at once, which saves starting git for each."""
        names = [difference.name for difference in differences]
        self._load_ignored(names)
        copied = [difference.name for difference in differences if difference.restorable]
        heads = (self.old.head, self.new.head)
        self._load_versions(f"{commit}:{name}" for name in copied for commit in heads)

    def _load_versions(self, objects: Iterable[str]) -> None:
        """Each object is an id, or `COMMIT:NAME`. It stays None where git gives no answer."""
        wanted = [one for one in dict.fromkeys(objects) if one not in self._versions]
        self._versions.update(dict.fromkeys(wanted))
        wanted = [one for one in wanted if "\n" not in one and not one.startswith(":")]
        if not wanted or not (
            output := ask_git(self.repo, "cat-file", "--batch", stdin=_lines(wanted))
        ):
            return
        stream = io.BytesIO(output)
        for one in wanted:
            size = stream.readline().split()[-1]  # or the word "missing"
            data = stream.read(int(size) + 1)[:-1] if size.isdigit() else None
            self._versions[one] = version_of(data)

    def _version(self, git_object: str) -> str | None:
        self._load_versions([git_object])
        return self._versions[git_object]

    def committed_versions(self, name: str) -> list[str]:
        versions = dict.fromkeys(map(self._version, self.committed.get(name, ())))
        return [version for version in versions if version is not None]

    def _load_ignored(self, names: list[str]) -> None:
        if wanted := [name for name in names if name not in self._ignored]:
            paths = os.fsencode("".join(f"./{name}\0" for name in wanted))
            ignored = set(self._ask("check-ignore", "--stdin", "-z", stdin=paths).split("\0"))
            self._ignored.update({name: f"./{name}" in ignored for name in wanted})

    def ignores(self, name: str) -> bool:
        """Whether git ignores a file, and did not track it at the earlier check either."""
        self._load_ignored([name])
        return self._ignored[name] and not self._version(f"{self.old.head}:{name}")

    def accounts_for(self, name: str, version: str | None) -> bool:
        """Whether HEAD has moved and the file is as HEAD has it, but not by a local commit."""
        if not self.head_has_moved:
            return False
        if version is None:
            return name in self._differing and name not in self.committed
        is_as_in_head = version == self._version(f"{self.new.head}:{name}")
        return (
            is_as_in_head
            and version not in self.committed_versions(name)
            and not self.ignores(name)
        )

    def displaced(self, name: str, before: bytes | None, version: str | None) -> bool:
        """Whether a file has become as HEAD has it, and what it held before was not committed."""
        if before is None or version is None:
            return False
        was_committed = version_of(before) == self._version(f"{self.old.head}:{name}")
        return not was_committed and version == self._version(f"{self.new.head}:{name}")
