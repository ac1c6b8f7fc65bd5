"""What `init` is to write and remove, all worked out before the first byte changes."""

from __future__ import annotations

import difflib
import os
from dataclasses import dataclass, field

from tierkeep.hosts.copilot import hook_entries, mcp_config, pack_layout
from tierkeep.install import archive, manifest
from tierkeep.install.manifest import says_the_same
from tierkeep.policy import current
from tierkeep.workspace import baseline, files, text_files
from tierkeep.workspace.digests import digest, text_digest
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.locks import write_lock
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text import pretty_json

_EDITED = "it has been edited. To get ours, delete it and run `tierkeep init` again"
_RETIRED = "this version has no such file, but yours may have been edited. Delete it if not needed"


@dataclass
class InstallReport:
    """`kept` and `failed` give the reason for each path, and `diffs` how a kept one differs.

    `upgraded_from` has the version and build of the engine that was replaced.
    """

    created: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)
    diffs: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    untracked: list[str] = field(default_factory=list)
    suggest_team: bool = False
    build: str = ""
    upgraded_from: dict[str, str] | None = None
    commit_message: str = ""
    pre_commit: str | None = None


def plain_file(repo: Repo, path: str) -> bytes | None:
    """The bytes of a file that is no link, and lies in the work tree."""
    real = repo.path(path)
    inside = "\0" not in path and os.path.isfile(real) and repo.relative(real)
    is_gits = inside and inside.split("/")[0].lower() == ".git"
    return files.read(real) if inside and not is_gits and not os.path.islink(real) else None


def remove(repo: Repo, path: str) -> None:
    """With the folders that this empties. Hold the write lock."""
    baseline.record_trusted_write(repo, path, None)
    files.remove(repo.path(path))
    while path := path.rpartition("/")[0]:
        try:
            os.rmdir(repo.path(path))
        except OSError:
            return


class InstallPlan:
    """`earlier` has the pack's files as the repository's own engine carries them."""

    def __init__(self, repo: Repo) -> None:
        self.repo = repo
        self.report = InstallReport()
        self.writes: dict[str, bytes] = {}
        self.earlier = archive.pack_in(self.read(pack_layout.ENGINE))
        self.manifest = manifest.InstallManifest(repo)
        self.manifest.edited = {}
        self._were = pack_layout.shipped_by(self.earlier)

    def read(self, path: str) -> bytes | None:
        place = self.repo.path(path)
        if self.repo.relative(place) is None:
            raise Refusal(f"Nothing was written: {path} leads out of the repository, by a link.")
        while not os.path.lexists(place):
            place = os.path.dirname(place)
        if os.path.isdir(place) == (place == self.repo.path(path)):
            kind = "a folder" if os.path.isdir(place) else "not a folder"
            raise Refusal(f"Nothing was written: {place} is {kind}, and {path} must go there.")
        return files.read(self.repo.path(path))

    def derived(self, path: str, data: bytes) -> None:
        """A file that only we write."""
        before = self.read(path)
        if before is None or not says_the_same(path, before, data):
            self.writes[path] = data

    def engine(self, sources: dict[str, bytes]) -> None:
        before, ours = self.read(pack_layout.ENGINE), archive.build(sources)
        self.derived(pack_layout.ENGINE, ours)
        self.manifest.engine = archive.content_hash(sources)
        self.report.build = archive.build_of(ours)
        if before and archive.build_of(before) not in (self.report.build, "unknown"):
            version = archive.version_in(before) or "unknown"
            self.report.upgraded_from = {"version": version, "build": archive.build_of(before)}

    def _is_as_it_came(self, path: str, data: bytes) -> bool:
        return path in self._were and says_the_same(path, data, self._were[path])

    def shipped(self, path: str, data: bytes) -> None:
        before, digests = self.read(path), self.manifest.files
        if before is not None and says_the_same(path, before, data):
            digests[path] = text_digest(data)
        elif (
            before is None
            or text_digest(before) == digests.get(path)
            or self._is_as_it_came(path, before)
        ):
            self.writes[path], digests[path] = data, text_digest(data)
        else:
            self.report.kept[path] = _EDITED
            self.report.diffs[path] = diff(path, before, data)
            self.manifest.edited[path] = text_digest(before)

    def retire_all_but(self, shipped: dict[str, bytes]) -> None:
        """What an earlier pack had and this one has not goes, if the earlier engine knows it."""
        for path in sorted(set(self.manifest.files) - {*shipped, manifest.SERVER}):
            del self.manifest.files[path]
            if (data := plain_file(self.repo, path)) is None:
                continue
            if self._is_as_it_came(path, data):
                self.report.removed.append(path)
            else:
                self.report.kept[path] = _RETIRED

    def mcp_server(self) -> None:
        before, ours = self.read(pack_layout.MCP), hook_entries.mcp_server()
        try:
            servers = mcp_config.servers(before)
        except ValueError as error:
            self.report.failed[pack_layout.MCP] = f"{error}. Mend it and run `tierkeep init` again"
            return
        there, digests = servers.get(mcp_config.SERVER), self.manifest.files
        if there not in (None, ours) and manifest.digest_of(there) != digests.get(manifest.SERVER):
            self.report.kept[pack_layout.MCP] = "its server `tierkeep` has been edited"
            sides = map(pretty_json.dump, (there, ours))
            self.report.diffs[pack_layout.MCP] = diff(manifest.SERVER, *sides)
            return
        digests[manifest.SERVER] = manifest.digest_of(ours)
        if there is None:
            self.manifest.mcp_before = "" if servers or before is None else digest(before)
        if there != ours:
            self.writes[pack_layout.MCP] = mcp_config.with_server(before, ours)

    def carry_out(self) -> None:
        self.derived(pack_layout.MANIFEST, self.manifest.dump())
        if self.report.removed:  # first, while the engine that knows them is still there
            with write_lock(self.repo):
                for path in self.report.removed:
                    remove(self.repo, path)
        # A run that is cut short must switch on nothing that is half there, and leave a manifest
        # that still knows the files that were not reached.
        last = {pack_layout.HOOKS: 1, pack_layout.MANIFEST: 2}
        for path in sorted(self.writes, key=lambda p: (last.get(p, 0), p != current.SOURCE, p)):
            real = os.path.realpath(self.repo.path(path))
            (self.report.updated if os.path.exists(real) else self.report.created).append(path)
            source = current.SOURCE if path == current.COMPILED else None
            baseline.write(self.repo, path, self.writes[path], made_from=source)


LINES, WIDTH = 40, 200
_LARGEST = 1_000_000


def diff(path: str, theirs: bytes, ours: bytes) -> str:
    """What would change if they took ours."""
    try:
        if len(theirs) > _LARGEST:
            raise ValueError(f"it has more than {_LARGEST:,} bytes")
        old, new = (
            text_files.repair_stray_bytes(text_files.decode(d)[0]).splitlines()
            for d in (theirs, ours)
        )
    except ValueError as error:
        return f"It cannot be compared: {error}."
    lines = difflib.unified_diff(old, new, f"yours/{path}", f"ours/{path}", n=2, lineterm="")
    return "\n".join(lines) or "Only its encoding or line ends differ."


def truncate(text: str) -> str:
    lines = text.split("\n")
    shown = [line[:WIDTH] + " ..." * (len(line) > WIDTH) for line in lines[:LINES]]
    return "\n".join(shown + [f"... and {len(lines) - LINES} more lines"] * (len(lines) > LINES))
