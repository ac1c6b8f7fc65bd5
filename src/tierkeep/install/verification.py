"""Verifies that the engine and the pack's other files are what `init` wrote."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from tierkeep import __version__
from tierkeep.guard.rollback.formatter_changes import is_formatting_only
from tierkeep.hosts import hook_entries, mcp_config, pack_layout
from tierkeep.hosts.constants import SKILL_FOLDERS
from tierkeep.hosts.pack_layout import ENGINE, MANIFEST
from tierkeep.install import engine_zip
from tierkeep.install.manifest import SERVER, InstallManifest, server_digest
from tierkeep.workspace import files, formats, package_files
from tierkeep.workspace.digests import text_digest
from tierkeep.workspace.errors import newer_format
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import list_names

_RESTORE = "Restore it from git, or run `tierkeep init` from an installed Tierkeep."
_KEEP_OR_RESET = "To keep the edit, run `tierkeep init`. To get ours, delete the file first."
# An edit to these is only a note. The pack's other files decide which code runs.
_HARMLESS = (
    *[f"{folder}/" for folder in SKILL_FOLDERS],
    pack_layout.RUFF_SETTINGS,
    pack_layout.WORKFLOW,
    pack_layout.ATTRIBUTES,
    pack_layout.SCHEMA,
)


@dataclass(frozen=True)
class FileStatus:
    status: Literal["ok", "note", "problem"]
    message: str
    fix: str = ""


def _read(repo: Repo, path: str) -> bytes | None:
    real = repo.path(path)
    fits = os.path.isfile(real) and os.path.getsize(real) <= 2 * engine_zip.MAX_BYTES
    return files.read(real) if fits else None


def _compare_with_installed(sources: dict[str, bytes], version: str | None) -> FileStatus:
    if version != __version__:
        message = (
            f"{ENGINE} matches its hash and the manifest. It is Tierkeep {version}, so "
            f"this one, {__version__}, cannot vouch for its code."
        )
        return FileStatus("note", message)
    ours = package_files.engine_files()
    if differing := sorted(
        name for name in {*sources, *ours} if sources.get(name) != ours.get(name)
    ):
        message = (
            f"{ENGINE} is not the installed Tierkeep {__version__}: it was altered, or is "
            f"another build. They differ in {list_names(differing, 3)}."
        )
        return FileStatus(
            "problem", message, "Find out who changed it. `tierkeep init` writes ours."
        )
    digest = engine_zip.content_hash(sources)
    return FileStatus("ok", f"{ENGINE} holds the same code as the installed Tierkeep: {digest}")


def verify_engine(repo: Repo) -> FileStatus:
    """Under a launcher this code is itself from the archive, so it can only check the hashes."""
    if (data := _read(repo, ENGINE)) is None:
        return FileStatus("problem", f"{ENGINE} is missing.", _RESTORE)
    try:
        sources = engine_zip.unpack(data)
    except ValueError as error:
        return FileStatus("problem", f"{ENGINE} is damaged: {error}.", _RESTORE)
    recorded_hash = InstallManifest(repo).engine
    if recorded_hash and recorded_hash != engine_zip.content_hash(sources):
        return FileStatus("problem", f"{ENGINE} is not the engine that {MANIFEST} names.", _RESTORE)
    if repo.launcher is None:
        return _compare_with_installed(sources, engine_zip.read_version(data))
    if not recorded_hash:
        message = f"{ENGINE} matches its hash, but {MANIFEST} names no engine."
        return FileStatus("problem", message, _RESTORE)
    return FileStatus("ok", f"{ENGINE} matches its hash and the manifest.")


def _verify_file(
    repo: Repo, path: str, ours: bytes | None, manifest: InstallManifest
) -> FileStatus | None:
    harmless = path.startswith(_HARMLESS)
    if (data := _read(repo, path)) is None:
        return FileStatus("note" if harmless else "problem", f"{path} is missing.", _RESTORE)
    wanted = manifest.files.get(path) if ours is None else text_digest(ours)
    if text_digest(data) == wanted:
        return None
    if ours and is_formatting_only(path, ours, data, lambda: False):
        return None
    if harmless or text_digest(data) == manifest.edited.get(path):
        return FileStatus("note", f"{path} has been edited. `tierkeep init` shows how.")
    return FileStatus("problem", f"{path} is not as `init` left it.", _KEEP_OR_RESET)


def verify_pack_files(repo: Repo) -> Iterator[FileStatus]:
    """Compare each file with the engine's copy or, if it has none, with the manifest's digest."""
    manifest, data = InstallManifest(repo), _read(repo, ENGINE)
    if formats.INSTALL_MANIFEST.is_newer(manifest.version):
        yield FileStatus("problem", str(newer_format(MANIFEST, manifest.version)))
        return
    if not manifest.files:
        yield FileStatus("problem", f"{MANIFEST} is missing or damaged.", _RESTORE)
        return
    pack = engine_zip.read_pack(data)
    known = pack_layout.shipped_by(pack, manifest.skill_folders)
    generated = pack_layout.text_files({})
    paths = set(pack_layout.text_files(pack, manifest.absent_skills))
    paths |= manifest.files.keys() & known.keys()
    if pack_layout.FIRST_LOCK in paths:
        paths.discard(pack_layout.LOCK)
    for path in sorted(paths):
        ours = known.get(path)
        # The engine has no copy of a generated file, so use ours if the manifest agrees with it.
        if path in generated and manifest.files.get(path) in (None, text_digest(generated[path])):
            ours = generated[path]
        if status := _verify_file(repo, path, ours, manifest):
            yield status
    known_digests = (manifest.files.get(SERVER), manifest.edited.get(SERVER))
    for path in manifest.mcp_files:
        try:
            server = mcp_config.servers(_read(repo, path)).get(mcp_config.SERVER)
        except ValueError:
            continue  # `tierkeep doctor` reports it.
        if (
            server
            and server != hook_entries.mcp_server()
            and server_digest(server) not in known_digests
        ):
            message = f"The server `tierkeep` in {path} is not as `init` left it."
            yield FileStatus("problem", message, "To keep the edit, run `tierkeep init`.")
