"""A work tree's baseline: the protected files as they were when they last changed by right.

It is read and written under the write lock. A governed write does not rewrite it, but leaves a
sanction beside it, which the next check takes in.
"""

from __future__ import annotations

import marshal
import os

from tierkeep.workspace import files
from tierkeep.workspace.digests import digest, id_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from tierkeep.workspace.repo import Repo

VERSION = 1
_MARSHAL = 4  # the format that every Python 3 reads
# A file's content is its digest, or one of these: a link and its target, or too large to hash.
LINK, UNHASHED = "link:", "unhashed"


def _place(repo: Repo, *parts: str) -> str:
    return repo.local("baseline", *parts)


class Baseline:
    """`files` gives each name's signature, content, and the mode to put it back with, if any.

    `folders` gives the signatures of the folders in which a protected file may appear. `held` has
    those of the pack's files that changed in a way that a person has yet to accept.
    """

    __slots__ = ("changed", "files", "folders", "git", "held", "oldest", "policy", "repo")

    def __init__(self, repo: Repo) -> None:
        try:  # not JSON, which would take as long as the check itself
            stored = marshal.loads(files.read(_place(repo, "state")) or b"")
        except (EOFError, ValueError, TypeError):
            stored = {}
        if not isinstance(stored, dict) or stored.get("v") != VERSION:
            stored = {}
        self.repo = repo
        self.changed = False
        # The policy that said what is protected. Empty in a baseline that is yet to be taken.
        self.policy: str = stored.get("policy", "")
        self.files: dict[str, list[Any]] = stored.get("files", {})
        self.folders: dict[str, list[int]] = stored.get("folders", {})
        self.held: dict[str, list[int]] = stored.get("held", {})
        # The day of the oldest records that it holds, once there are too many to hold all.
        self.oldest: str = stored.get("oldest", "")
        self.git: dict[str, Any] = stored.get("git", {})

    def copy_of(self, content: str) -> bytes | None:
        data = files.read(_place(self.repo, "copies", content)) if content.isalnum() else None
        return data if data is not None and digest(data) == content else None

    def keep_copy(self, data: bytes) -> str:
        content = digest(data)
        path = _place(self.repo, "copies", content)
        if not os.path.exists(path):
            os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
            files.write(path, data, durable=False)
        return content

    def take_sanctions(self) -> dict[str, bytes | None]:
        """What governed writes have made of some files. They stand until `store`."""
        found = {}
        for name in files.names(_place(self.repo, "sanctions")):
            record = files.read(_place(self.repo, "sanctions", name)) or b""
            path, written, data = record.partition(b"\0")
            if name[0] != ".":
                found[os.fsdecode(path)] = data if written else None
        self.changed |= bool(found)
        return found

    def store(self) -> None:
        if not self.changed:
            return
        names = ("policy", "files", "folders", "held", "git", "oldest")
        state = {"v": VERSION, **{name: getattr(self, name) for name in names}}
        files.write(_place(self.repo, "state"), marshal.dumps(state, _MARSHAL), durable=False)
        for name in files.names(_place(self.repo, "sanctions")):
            files.remove(_place(self.repo, "sanctions", name))
        self.changed = False

    def drop_unused_copies(self) -> None:
        used = {entry[1] for entry in self.files.values()}
        for name in files.names(_place(self.repo, "copies")):
            if name not in used:
                files.remove(_place(self.repo, "copies", name))


def sanction(repo: Repo, name: str, data: bytes | None) -> None:
    """Say that a governed write gives a file these bytes, or removes it. Hold the write lock."""
    if os.path.exists(_place(repo, "state")):
        if os.path.islink(repo.path(name)):  # the write goes to its target
            name = repo.relative(repo.path(name)) or ""
        record = os.fsencode(name) + (b"" if data is None else b"\0" + data)
        files.write(_place(repo, "sanctions", id_of(name)), record, durable=False)


def doubted(repo: Repo, names: Iterable[str], now: float) -> str | None:
    """One of these that has changed in a way that may be an agent's doing, if any has."""
    from tierkeep.workspace import calls

    baseline, busy = Baseline(repo), calls.under_way(repo, now)
    if not baseline.policy or not (busy or baseline.held):
        return None
    sanctioned = baseline.take_sanctions()
    for name in names:
        path = repo.path(name)
        data = files.read(path) if os.path.isfile(path) else None
        if name in sanctioned:
            same = data == sanctioned[name]
        elif name not in baseline.files:
            same = name not in baseline.held  # the policy may exempt it
        elif os.path.islink(path):
            same = baseline.files[name][1] == LINK + os.readlink(path)
        else:
            same = data is not None and baseline.files[name][1] == digest(data)
        if not same and (busy or name in baseline.held):
            return name
    return None


def write(repo: Repo, name: str, data: bytes, *, made_from: str | None = None) -> None:
    """Write a protected file by right. One `made_from` a doubted file stands or falls with that."""
    import time

    from tierkeep.workspace.locks import write_lock

    with write_lock(repo):
        if made_from is None or not doubted(repo, [made_from], time.time()):
            sanction(repo, name, data)
        files.write(os.path.realpath(repo.path(name)), data)
