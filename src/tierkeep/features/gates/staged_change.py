"""The change that an index would commit, and its class: small, medium, large or critical."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Literal, NamedTuple

from tierkeep.features.gates.reviews import GONE, ReviewStore, Versions
from tierkeep.git.client import SUBMODULE, Env, under
from tierkeep.git.context import GitContext
from tierkeep.policy.compiled import ChangesSection
from tierkeep.policy.model import matches_patterns
from tierkeep.workspace.text.sanitizer import one_line

ClassName = Literal["small", "medium", "large", "critical"]


class FileChange(NamedTuple):
    """A rename has two `names`. `lines` counts those added and removed, and is None if binary."""

    names: tuple[str, ...]
    lines: int | None


class Classification(NamedTuple):
    """`names` are the files that a plan or a review must cover."""

    name: str
    why: str
    needs: list[str]
    names: list[str]


def review_store(context: GitContext) -> ReviewStore:
    return ReviewStore(context.repo.shared_state_path("reviews"), context.now)


class StagedChange:
    """`env` names the index. Only files that differ from HEAD and all of `others` are changed.

    For a change that is committed already, `base` takes HEAD's place.
    """

    def __init__(
        self, context: GitContext, env: Env, others: Sequence[str] = (), base: str | None = None
    ) -> None:
        self.context, self.env, self.others, self.base = context, env, others, base

    @cached_property
    def store(self) -> ReviewStore:
        return review_store(self.context)

    @cached_property
    def staged(self) -> Versions:
        rows = (r.partition("\t") for r in self.context.list_z("ls-files", "-sz", env=self.env))
        return {name: info.rpartition(" ")[0] for info, _, name in rows}

    @cached_property
    def committed(self) -> Versions:
        base = self.base or self.context.head()
        rows = self.context.list_z("ls-tree", "-rz", base) if base else []
        parted = (row.partition("\t") for row in rows)
        return {name: " ".join(info.split()[::2]) for info, _, name in parted}

    @cached_property
    def changed(self) -> list[str]:
        return self.context.staged_names(self.env, self.others, self.base)

    def versions(self, names: Iterable[str]) -> Versions:
        return {name: self.staged.get(name, GONE) for name in names}

    def bases(self, names: Iterable[str]) -> Versions:
        return {name: self.committed.get(name, GONE) for name in names}

    def content(self, version: str) -> bytes:
        mode, _, blob = version.partition(" ")
        return b"" if mode in (GONE, SUBMODULE) else self.context.run("cat-file", "blob", blob)

    def _lines(self, added: str, removed: str, name: str) -> int | None:
        if added.isdigit():
            return int(added) + int(removed)
        # An attribute can make git call any text binary.
        data = self.content(self.staged.get(name) or self.committed.get(name, GONE))
        return None if b"\0" in data else data.count(b"\n") + 1

    def sizes(self, parent: str | None) -> list[FileChange]:
        """Measure each changed file against the first of `others`, or `parent`. Skip memory."""
        base = self.others[0] if self.others else parent or self.context.empty_tree()
        options = ("--numstat", "-z", "--find-renames", "--no-textconv", "--ignore-submodules=none")
        rows = iter(self.context.list_z("diff", "--cached", *options, base, "--", env=self.env))
        found = []
        for row in rows:
            added, removed, name = row.split("\t", 2)
            names = (name,) if name else (next(rows), next(rows))
            if not all(map(self._is_memory, names)):
                is_move = not name and self.committed.get(names[0]) == self.staged[names[-1]]
                lines = 0 if is_move else self._lines(added, removed, names[-1])
                found.append(FileChange(names, lines))
        if self.others:
            return [size for size in found if set(size.names).intersection(self.changed)]
        return found

    def _is_memory(self, name: str) -> bool:
        in_root = name.startswith(f"{self.context.memory_root}/")
        return (in_root and name.endswith("/last-session.md")) or self.context.is_memory(name)


@contextmanager
def on_disk(context: GitContext, paths: Sequence[str]) -> Iterator[StagedChange]:
    """Yield the change that dev_commit would make of these paths, as they are on disk."""
    changed = [change.name for change in context.status()]
    with context.temp_index(context.head()) as env:
        context.stage(dict.fromkeys(name for path in paths for name in under(path, changed)), env)
        yield StagedChange(context, env)


def _count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def _by_size(section: ChangesSection, counted: Sequence[FileChange]) -> tuple[ClassName, str]:
    lines = sum(change.lines or 0 for change in counted)
    why = size = f"it changes {_count(len(counted), 'file')} and {_count(lines, 'line')}"
    for name in ("small", "medium"):
        files, limit = section[name]["files"], section[name]["lines"]
        if len(counted) > files or lines >= limit:
            why = f"{size}, and {name} is at most {_count(files, 'file')} and under {limit:,} lines"
        elif name == "small" and any(change.lines is None for change in counted):
            why = "it changes a binary file, whose size in lines is unknown"
        else:
            return name, why
    return "large", why


def classify(section: ChangesSection, changes: Sequence[FileChange]) -> Classification:
    """Case is ignored for critical paths, because some file systems ignore it."""
    patterns, uncounted = section["critical"]["paths"], section["uncounted"]
    critical = [name for c in changes for name in c.names if matches_patterns(patterns, name, True)]
    counted = [c for c in changes if not all(matches_patterns(uncounted, name) for name in c.names)]
    names = list(dict.fromkeys([*critical, *(n for change in counted for n in change.names)]))
    if not names:
        return Classification("small", "it changes nothing that counts", [], [])
    name, why = _by_size(section, counted)
    if critical:
        name, why = "critical", f"it changes {one_line(critical[0])}, a critical path"
    return Classification(name, why, list(dict.fromkeys(section[name]["needs"])), names)
