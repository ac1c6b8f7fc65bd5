"""The files that `init` will write and remove, all worked out before anything changes."""

from __future__ import annotations

import difflib
import os
from dataclasses import dataclass, field

from tierkeep.hosts import hook_entries, mcp_config, pack_layout
from tierkeep.install import engine_zip, manifest
from tierkeep.install.manifest import same_content
from tierkeep.policy import current
from tierkeep.workspace import baseline, files, text_files
from tierkeep.workspace.digests import digest, text_digest
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.locks import write_lock
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text import pretty_json

_EDITED = "it has been edited. To get ours, delete it and run `tierkeep init` again"
_OBSOLETE = "this version has no such file, but yours may have been edited. Delete it if not needed"
MAX_DIFF_LINES, MAX_DIFF_WIDTH = 40, 200
_MAX_DIFF_BYTES = 1_000_000


@dataclass
class InstallReport:
    """What `init` did. `kept` and `failed` give a reason for each path.

    `diffs` shows how each kept file differs from ours, and `upgraded_from` has the version and
    build of the engine that was replaced.
    """

    created: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)
    diffs: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    untracked: list[str] = field(default_factory=list)
    suggest_team: bool = False
    memory: str = "tracked"  # Or "local".
    notes: list[str] = field(default_factory=list)
    build: str = ""
    upgraded_from: dict[str, str] | None = None
    commit_message: str = ""
    pre_commit: str | None = None
    # What the person should know or do, as sentences.
    advice: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)  # Written, and not to be committed.
    hosts: list[str] = field(default_factory=list)
    private: bool = False
    dry_run: bool = False


def read_regular_file(repo: Repo, path: str) -> bytes | None:
    """Read a file of the work tree. A link, or a path under .git or outside, gives None."""
    real = repo.path(path)
    if "\0" in path or not os.path.isfile(real) or os.path.islink(real):
        return None
    inside = repo.relative(real)
    return files.read(real) if inside and inside.split("/")[0].lower() != ".git" else None


def remove_file(repo: Repo, path: str) -> None:
    """Remove a file and the folders that this empties. The caller holds the write lock."""
    baseline.record_trusted_write(repo, path, None)
    files.remove(repo.path(path))
    while path := path.rpartition("/")[0]:
        try:
            os.rmdir(repo.path(path))
        except OSError:
            return


class InstallPlan:
    """Collects writes until `apply`. `previous_pack` is the pack in the repository's engine."""

    def __init__(self, repo: Repo, *, is_dry_run: bool = False) -> None:
        self.repo = repo
        self.is_dry_run = is_dry_run
        self.report = InstallReport(dry_run=is_dry_run)
        self.writes: dict[str, bytes] = {}
        self.previous_pack = engine_zip.read_pack(self.read(pack_layout.ENGINE))
        self.manifest = manifest.InstallManifest(repo)
        self.manifest.edited = {}
        self._previous_files = pack_layout.shipped_by(
            self.previous_pack, self.manifest.skill_folders
        )
        self._previous_server = self.manifest.files.get(manifest.SERVER)

    def read(self, path: str) -> bytes | None:
        """Read a file that may be written later, and refuse now if that write would fail."""
        nearest = self.repo.path(path)
        if self.repo.relative(nearest) is None:
            raise Refusal(f"Nothing was written: {path} leads out of the repository, by a link.")
        while not os.path.lexists(nearest):
            nearest = os.path.dirname(nearest)
        if os.path.isdir(nearest) == (nearest == self.repo.path(path)):
            kind = "a folder" if os.path.isdir(nearest) else "not a folder"
            raise Refusal(f"Nothing was written: {nearest} is {kind}, and {path} must go there.")
        return files.read(self.repo.path(path))

    def add_generated(self, path: str, data: bytes) -> None:
        """Plan a file that only Tierkeep writes, so that an edit to it is overwritten."""
        before = self.read(path)
        if before is None or not same_content(path, before, data):
            self.writes[path] = data

    def add_engine(self, sources: dict[str, bytes]) -> None:
        before, ours = self.read(pack_layout.ENGINE), engine_zip.build(sources)
        self.add_generated(pack_layout.ENGINE, ours)
        self.manifest.engine = engine_zip.content_hash(sources)
        self.report.build = engine_zip.build_id(ours)
        if before and engine_zip.build_id(before) not in (self.report.build, "unknown"):
            version = engine_zip.read_version(before) or "unknown"
            self.report.upgraded_from = {"version": version, "build": engine_zip.build_id(before)}

    def _is_unedited(self, path: str, data: bytes) -> bool:
        return path in self._previous_files and same_content(path, data, self._previous_files[path])

    def add_shipped(self, path: str, data: bytes) -> None:
        """Plan a file of the pack. If people have edited it, theirs is kept."""
        before, digests = self.read(path), self.manifest.files
        if before is not None and same_content(path, before, data):
            digests[path] = text_digest(data)
        elif (
            before is None
            or text_digest(before) == digests.get(path)
            or self._is_unedited(path, before)
        ):
            self.writes[path], digests[path] = data, text_digest(data)
        else:
            self.report.kept[path] = _EDITED
            self.report.diffs[path] = diff(path, before, data)
            self.manifest.edited[path] = text_digest(before)

    def remove_obsolete(self, shipped: dict[str, bytes]) -> None:
        """Plan to remove the previous pack's files that this one lacks, unless they were edited."""
        for path in sorted(set(self.manifest.files) - {*shipped, manifest.SERVER}):
            del self.manifest.files[path]
            if (data := read_regular_file(self.repo, path)) is None:
                continue
            if self._is_unedited(path, data):
                self.report.removed.append(path)
            else:
                self.report.kept[path] = _OBSOLETE

    def add_mcp_server(self, path: str) -> None:
        before, ours = self.read(path), hook_entries.mcp_server()
        try:
            servers = mcp_config.servers(before)
        except ValueError as error:
            self.report.failed[path] = f"{error}. Fix it and run `tierkeep init` again"
            return
        installed, digests = servers.get(mcp_config.SERVER), self.manifest.files
        was_ours = manifest.server_digest(installed) == self._previous_server
        if installed not in (None, ours) and not was_ours:
            self.report.kept[path] = "its server `tierkeep` has been edited"
            self.manifest.edited[manifest.SERVER] = manifest.server_digest(installed)
            before, after = map(pretty_json.dump, (installed, ours))
            self.report.diffs[path] = diff(manifest.SERVER, before, after)
            return
        digests[manifest.SERVER] = manifest.server_digest(ours)
        if installed is None and path == self.manifest.mcp_file:
            self.manifest.mcp_before = "" if servers or before is None else digest(before)
        if installed != ours:
            self.writes[path] = mcp_config.with_server(before, ours)

    def apply(self) -> None:
        self.add_generated(pack_layout.MANIFEST, self.manifest.dump())
        # Remove files first, while the engine that shipped them is still here.
        if self.report.removed and not self.is_dry_run:
            with write_lock(self.repo):
                for path in self.report.removed:
                    remove_file(self.repo, path)
        # An interrupted run must not switch on a half-written pack, and must leave a manifest
        # that still lists the files which it did not reach.
        last = {pack_layout.HOOKS: 1, pack_layout.MANIFEST: 2}
        for path in sorted(self.writes, key=lambda p: (last.get(p, 0), p != current.SOURCE, p)):
            real = os.path.realpath(self.repo.path(path))
            (self.report.updated if os.path.exists(real) else self.report.created).append(path)
            source = current.SOURCE if path == current.COMPILED else None
            if not self.is_dry_run:
                baseline.write(self.repo, path, self.writes[path], made_from=source)


def diff(path: str, theirs: bytes, ours: bytes, label: str = "ours") -> str:
    """A unified diff from the team's edited file to ours."""
    try:
        if len(theirs) > _MAX_DIFF_BYTES:
            raise ValueError(f"it has more than {_MAX_DIFF_BYTES:,} bytes")
        old, new = (
            text_files.repair_stray_bytes(text_files.decode(d)[0]).splitlines()
            for d in (theirs, ours)
        )
    except ValueError as error:
        return f"It cannot be compared: {error}."
    lines = difflib.unified_diff(old, new, f"yours/{path}", f"{label}/{path}", n=2, lineterm="")
    return "\n".join(lines) or "Only its encoding or line ends differ."


def truncate_diff(text: str) -> str:
    lines = text.split("\n")
    shown = [
        f"{line[:MAX_DIFF_WIDTH]} ..." if len(line) > MAX_DIFF_WIDTH else line
        for line in lines[:MAX_DIFF_LINES]
    ]
    if len(lines) > MAX_DIFF_LINES:
        shown.append(f"... and {len(lines) - MAX_DIFF_LINES} more lines")
    return "\n".join(shown)
