"""A work tree's baseline: the protected files as the last check left them, and what is held.

It is read and written under the write lock. A tool's write does not rewrite it, but leaves a small
record of this trusted write beside it, which the next check takes in.
"""

from __future__ import annotations

import marshal
import os

from tierkeep.workspace import files, formats
from tierkeep.workspace.digests import digest, id_of
from tierkeep.workspace.repo import ENGINE, ENGINE_HELD, LAUNCHER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypedDict

    from tierkeep.workspace.line_changes import LineChange
    from tierkeep.workspace.repo import Repo

    # A file's signature, its content, and the mode to restore it with if a copy is kept.
    Entry = list[Any]

    class Hold(TypedDict):
        """A change that stays in the file, but that a call may have made."""

        # The file without that change, and with every honest write since. None for no file.
        accepted: Entry | None
        # The open calls that may have made a part of it, and those that may have made all of it.
        suspects: list[str]
        open_throughout: list[str]
        # Why a person must decide. While it is empty, the change is adopted if no suspect ran.
        reason: str
        # The request that asks a person, once there is one. With it are the time at which it
        # expires, and the file's signature when it was filed.
        request: str
        asked_until: float
        shown: list[int] | None


_MARSHAL = 4  # the format that every Python 3 reads
# A file's content is its digest, or one of these: a link and its target, or too large to hash.
LINK, UNHASHED = "link:", "unhashed"
IN_BACKGROUND = "while a background command ran"
_STORED = ("policy", "files", "folders", "holds", "unaccepted", "git_state", "oldest")


def _place(repo: Repo, *parts: str) -> str:
    return repo.state_path("baseline", *parts)


def exists(repo: Repo) -> bool:
    return os.path.exists(_place(repo, "state"))


def new_hold(accepted: Entry | None, suspects: list[str], reason: str = "") -> Hold:
    return {
        "accepted": accepted,
        "suspects": suspects,
        "open_throughout": suspects,
        "reason": reason,
        "request": "",
        "asked_until": 0.0,
        "shown": None,
    }


class Baseline:
    __slots__ = ("changed", "repo", *_STORED)

    def __init__(self, repo: Repo) -> None:
        try:  # not JSON, which would take as long as the check itself
            stored = marshal.loads(files.read(_place(repo, "state")) or b"")
        except (EOFError, ValueError, TypeError):
            stored = {}
        stored = formats.BASELINE.upgrade_or_none(stored) or {}
        self.repo = repo
        self.changed = False
        # The policy that said what is protected. Empty in a baseline that is yet to be taken.
        self.policy: str = stored.get("policy", "")
        self.files: dict[str, Entry] = stored.get("files", {})
        # The signatures of the folders in which a protected file may appear.
        self.folders: dict[str, list[int]] = stored.get("folders", {})
        self.holds: dict[str, Hold] = stored.get("holds", {})
        if stored.get("held"):
            self._take_old_holds(stored["held"])
        # Changes that were committed during a call, or refused. Git can bring one back at any time.
        self.unaccepted: dict[str, list[LineChange]] = stored.get("unaccepted", {})
        # The day of the oldest records that it holds, once there are too many to hold all.
        self.oldest: str = stored.get("oldest", "")
        self.git_state: dict[str, Any] = stored.get("git_state", {})

    def _take_old_holds(self, held: dict[str, list[int]]) -> None:
        """Version 0.1.0 kept only a held file's signature, as did the request about it."""
        from tierkeep.workspace import jsontext

        paths = [
            self.repo.state_path("requests", n)
            for n in files.list_dir(self.repo.state_path("requests"))
        ]
        waiting = [one for one in map(jsontext.read_object, paths) if one.get("kind") == "change"]
        for name, signature in held.items():
            hold = self.holds[name] = new_hold(self.files.get(name), [], IN_BACKGROUND)
            for request in waiting:
                if request["payload"]["files"].get(name) == signature:
                    hold["request"], hold["asked_until"] = request["id"], request["expires"]
                    hold["shown"] = signature

    def accepted_entry(self, name: str) -> Entry | None:
        return self.holds[name]["accepted"] if name in self.holds else self.files.get(name)

    def unaccepted_in(self, name: str, data: bytes | None) -> list[LineChange]:
        """The unaccepted changes that a version of a file has, and its accepted copy has not."""
        if name not in self.unaccepted:
            return []
        from tierkeep.workspace.line_changes import found_in

        changes = self.unaccepted[name]
        accepted = found_in(changes, self.copy_of(self.accepted_entry(name)))
        return [change for change in found_in(changes, data) if change not in accepted]

    def copy_of(self, entry: Entry | None) -> bytes | None:
        content = entry[1] if entry else ""
        data = files.read(_place(self.repo, "copies", content)) if content.isalnum() else None
        return data if data is not None and digest(data) == content else None

    def store_copy(self, data: bytes) -> str:
        content = digest(data)
        path = _place(self.repo, "copies", content)
        if not os.path.exists(path):
            os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
            files.write(path, data, durable=False)
        return content

    def read_trusted_writes(self) -> dict[str, bytes | None]:
        """What governed writes have made of some files. They stand until `store`."""
        found = {}
        for name in files.list_dir(_place(self.repo, "sanctions")):
            record = files.read(_place(self.repo, "sanctions", name)) or b""
            path, written, data = record.partition(b"\0")
            if name[0] != ".":
                found[os.fsdecode(path)] = data if written else None
        self.changed |= bool(found)
        return found

    def store(self) -> None:
        if not self.changed:
            return
        state = formats.BASELINE.with_version({name: getattr(self, name) for name in _STORED})
        files.write(_place(self.repo, "state"), marshal.dumps(state, _MARSHAL), durable=False)
        for name in files.list_dir(_place(self.repo, "sanctions")):
            files.remove(_place(self.repo, "sanctions", name))
        self.changed = False

    def flag_held_engine(self) -> None:
        """The launcher and the MCP entry cannot read the baseline, so they look for this file."""
        if ENGINE in self.holds or LAUNCHER in self.holds:
            files.write_new(self.repo.state_path(ENGINE_HELD), b"", durable=False)
        else:
            files.remove(self.repo.state_path(ENGINE_HELD))

    def drop_unused_copies(self) -> None:
        entries = [*self.files.values(), *[hold["accepted"] for hold in self.holds.values()]]
        used = {entry[1] for entry in entries if entry}
        for name in files.list_dir(_place(self.repo, "copies")):
            if name not in used:
                files.remove(_place(self.repo, "copies", name))


def record_trusted_write(repo: Repo, name: str, data: bytes | None) -> None:
    """Say that a governed write gives a file these bytes, or removes it. Hold the write lock."""
    if exists(repo):
        if os.path.islink(repo.path(name)):  # the write goes to its target
            name = repo.relative(repo.path(name)) or ""
        record = os.fsencode(name) + (b"" if data is None else b"\0" + data)
        files.write(_place(repo, "sanctions", id_of(name)), record, durable=False)


class AcceptedFiles:
    """For those who act on a protected file: whether it may be used, and what to use instead.

    This needs no lock and changes nothing. So it also knows of changes that no check has seen yet.
    """

    def __init__(self, repo: Repo) -> None:
        from tierkeep.workspace import open_calls

        self.baseline = Baseline(repo)
        self._repo = repo
        self._opaque_calls = [call for call in open_calls.list_open(repo) if call.opaque]

    def is_held(self, name: str) -> bool:
        """Ask only about protected files: any other is missing from the baseline, and looks new."""
        baseline, path = self.baseline, self._repo.path(name)
        if name in baseline.holds:
            return True
        if not baseline.policy or not (self._opaque_calls or name in baseline.unaccepted):
            return False
        data = files.read(path) if os.path.isfile(path) else None
        if self._is_unchanged(name, data):
            return False
        moment = files.changed_at(path)
        return bool(baseline.unaccepted_in(name, data)) or any(
            call.could_change_a_file_at(moment) for call in self._opaque_calls
        )

    def _is_unchanged(self, name: str, data: bytes | None) -> bool:
        path, trusted = self._repo.path(name), self.baseline.read_trusted_writes()
        if name in trusted:
            return data == trusted[name]
        entry = self.baseline.files.get(name)
        if entry is None:
            return not os.path.lexists(path)
        if os.path.islink(path):
            return bool(entry[1] == LINK + os.readlink(path))
        return data is not None and entry[1] == digest(data)

    def copy_of(self, name: str) -> bytes | None:
        """The last accepted bytes of a file that is held. None if there was no such file."""
        trusted = self.baseline.read_trusted_writes()
        if name in trusted and name not in self.baseline.holds:
            return trusted[name]
        return self.baseline.copy_of(self.baseline.accepted_entry(name))


def write(repo: Repo, name: str, data: bytes, *, made_from: str | None = None) -> None:
    """Write a protected file by right. One `made_from` a held file stands or falls with that."""
    from tierkeep.workspace.locks import write_lock

    with write_lock(repo):
        if made_from is None or not AcceptedFiles(repo).is_held(made_from):
            record_trusted_write(repo, name, data)
        files.write(os.path.realpath(repo.path(name)), data)
