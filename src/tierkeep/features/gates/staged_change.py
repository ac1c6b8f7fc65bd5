"""What an index would commit, as the gates see it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Final, Literal, NamedTuple

from tierkeep.features.gates.reviews import GONE, ReviewStore, Versions
from tierkeep.git.client import SUBMODULE, Env, under
from tierkeep.git.context import GitContext
from tierkeep.policy.compiled import ChangesSection
from tierkeep.policy.model import matches_patterns
from tierkeep.workspace.text.sanitizer import one_line


def ledger_of(tree: GitContext) -> ReviewStore:
    return ReviewStore(tree.repo.shared_state_path("reviews"), tree.now)


class Proposal:
    """`env` names the index. Only the files that differ from HEAD and from `others` are new."""

    def __init__(self, tree: GitContext, env: Env, others: Sequence[str] = ()) -> None:
        self.tree, self.env, self.others = tree, env, others

    @cached_property
    def ledger(self) -> ReviewStore:
        return ledger_of(self.tree)

    @cached_property
    def staged(self) -> Versions:
        rows = (r.partition("\t") for r in self.tree.names("ls-files", "-sz", env=self.env))
        return {name: facts.rpartition(" ")[0] for facts, _, name in rows}

    @cached_property
    def committed(self) -> Versions:
        rows = self.tree.names("ls-tree", "-rz", "HEAD") if self.tree.head() else []
        parted = (row.partition("\t") for row in rows)
        return {name: " ".join(facts.split()[::2]) for facts, _, name in parted}

    @cached_property
    def changed(self) -> list[str]:
        names = self.tree.differing("--cached", env=self.env)
        for other in self.others:
            differing = set(self.tree.differing("--cached", other, env=self.env))
            names = [name for name in names if name in differing]
        return names

    def versions(self, names: Iterable[str]) -> Versions:
        return {name: self.staged.get(name, GONE) for name in names}

    def bases(self, names: Iterable[str]) -> Versions:
        return {name: self.committed.get(name, GONE) for name in names}

    def content(self, version: str) -> bytes:
        mode, _, blob = version.partition(" ")
        return b"" if mode in (GONE, SUBMODULE) else self.tree.run("cat-file", "blob", blob)

    def _lines(self, added: str, removed: str, name: str) -> int | None:
        if added.isdigit():
            return int(added) + int(removed)
        # An attribute can make git call any text binary.
        data = self.content(self.staged.get(name) or self.committed.get(name, GONE))
        return None if b"\0" in data else data.count(b"\n") + 1

    def sizes(self, base: str) -> list[FileChange]:
        """Against a commit or a tree. Memory is left out."""
        options = ("--numstat", "-z", "--find-renames", "--no-textconv", "--ignore-submodules=none")
        rows = iter(self.tree.names("diff", "--cached", *options, base, "--", env=self.env))
        found = []
        for row in rows:
            added, removed, name = row.split("\t", 2)
            names = (name,) if name else (next(rows), next(rows))
            if not all(map(self._is_memory, names)):
                is_move = not name and self.committed.get(names[0]) == self.staged[names[-1]]
                lines = 0 if is_move else self._lines(added, removed, names[-1])
                found.append(FileChange(names, lines))
        return found

    def _is_memory(self, name: str) -> bool:
        in_root = name.startswith(f"{self.tree.memory_root}/")
        return (in_root and name.endswith("/last-session.md")) or self.tree.is_memory(name)


@contextmanager
def on_disk(tree: GitContext, paths: Sequence[str]) -> Iterator[Proposal]:
    """What dev_commit would commit of some paths from the root."""
    changed = [change.name for change in tree.changes()]
    with tree.index_of(tree.head()) as env:
        tree.stage(dict.fromkeys(name for path in paths for name in under(path, changed)), env)
        yield Proposal(tree, env)


ClassName = Literal["small", "medium", "large", "critical"]
_SIZED: Final = ("small", "medium")


class FileChange(NamedTuple):
    """A rename has two `names`. `lines` are those added and removed, and None for a binary."""

    names: tuple[str, ...]
    lines: int | None


class Classification(NamedTuple):
    """`names` are the files that a plan or a review must cover."""

    name: str
    why: str
    needs: list[str]
    names: list[str]


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _by_size(part: ChangesSection, counted: Sequence[FileChange]) -> tuple[ClassName, str]:
    lines = sum(change.lines or 0 for change in counted)
    binary = any(change.lines is None for change in counted)
    why = size = f"it changes {_count(len(counted), 'file')} and {_count(lines, 'line')}"
    for name in _SIZED:
        files, under = part[name]["files"], part[name]["lines"]
        if len(counted) > files or lines >= under:
            why = f"{size}, and {name} is at most {_count(files, 'file')} and under {under:,} lines"
        elif binary and name == "small":
            why = "it changes a binary file, whose size in lines is unknown"
        else:
            return name, why
    return "large", why


def classify(part: ChangesSection, changes: Sequence[FileChange]) -> Classification:
    """`part` is the policy's. Case is ignored for critical paths, as some checkouts ignore it."""
    every = [name for change in changes for name in change.names]
    critical = [name for name in every if matches_patterns(part["critical"]["paths"], name, True)]
    counted = [
        c for c in changes if not all(matches_patterns(part["uncounted"], n) for n in c.names)
    ]
    names = list(dict.fromkeys([*critical, *(n for change in counted for n in change.names)]))
    if not names:
        return Classification("small", "it changes nothing that counts", [], [])
    name, why = _by_size(part, counted)
    if critical:
        name, why = "critical", f"it changes {one_line(critical[0])}, a critical path"
    return Classification(name, why, list(dict.fromkeys(part[name]["needs"])), names)
