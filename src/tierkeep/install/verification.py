"""Whether the engine and the pack's other files are what `init` wrote."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from tierkeep import __version__
from tierkeep.guard.rollback.formatter_changes import is_formatting_only
from tierkeep.hosts.copilot import pack_layout
from tierkeep.install import archive, manifest
from tierkeep.workspace import files, formats, package_files
from tierkeep.workspace.digests import text_digest
from tierkeep.workspace.errors import newer_format
from tierkeep.workspace.repo import Repo

_RESTORE = "Restore it from git, or run `tierkeep init` from an installed Tierkeep."
_KEEP_OR_NOT = "To keep the edit, run `tierkeep init`. To get ours, delete the file first."
# The others decide which code runs.
_HARMLESS = (".github/skills/", pack_layout.WORKFLOW, pack_layout.ATTRIBUTES, pack_layout.SCHEMA)


@dataclass(frozen=True)
class Verdict:
    status: Literal["ok", "note", "problem"]
    message: str
    fix: str = ""


def _read(repo: Repo, path: str) -> bytes | None:
    real = repo.path(path)
    fits = os.path.isfile(real) and os.path.getsize(real) <= 2 * archive.MOST_BYTES
    return files.read(real) if fits else None


def _against_ours(held: dict[str, bytes], version: str | None) -> Verdict:
    if version != __version__:
        message = (
            f"{pack_layout.ENGINE} matches its hash and the manifest. It is Tierkeep {version}, so "
            f"this one, {__version__}, cannot vouch for its code."
        )
        return Verdict("note", message)
    ours = package_files.engine_files()
    if differing := sorted(name for name in {*held, *ours} if held.get(name) != ours.get(name)):
        names = ", ".join(differing[:3]) + f" and {len(differing) - 3} more" * (len(differing) > 3)
        message = (
            f"{pack_layout.ENGINE} is not the installed Tierkeep {__version__}: "
            "it was altered, or is "
            f"another build. They differ in {names}."
        )
        return Verdict("problem", message, "Find out who changed it. `tierkeep init` writes ours.")
    return Verdict("ok", f"{pack_layout.ENGINE} holds the same code as the installed Tierkeep.")


def engine(repo: Repo) -> Verdict:
    """Through a launcher this code comes from the archive, and so is no witness for it."""
    if (data := _read(repo, pack_layout.ENGINE)) is None:
        return Verdict("problem", f"{pack_layout.ENGINE} is missing.", _RESTORE)
    try:
        held = archive.unpack(data)
    except ValueError as error:
        return Verdict("problem", f"{pack_layout.ENGINE} is damaged: {error}.", _RESTORE)
    listed = manifest.InstallManifest(repo).engine
    if listed and listed != archive.content_hash(held):
        message = f"{pack_layout.ENGINE} is not the engine that {pack_layout.MANIFEST} names."
        return Verdict("problem", message, _RESTORE)
    if repo.launcher is None:
        return _against_ours(held, archive.version_in(data))
    if not listed:
        message = (
            f"{pack_layout.ENGINE} matches its hash, but {pack_layout.MANIFEST} names no engine."
        )
        return Verdict("problem", message, _RESTORE)
    return Verdict("ok", f"{pack_layout.ENGINE} matches its hash and the manifest.")


def _file(
    repo: Repo, path: str, ours: bytes | None, listed: manifest.InstallManifest
) -> Verdict | None:
    harmless = path.startswith(_HARMLESS)
    if (data := _read(repo, path)) is None:
        return Verdict("note" if harmless else "problem", f"{path} is missing.", _RESTORE)
    wanted = listed.files.get(path) if ours is None else text_digest(ours)
    if text_digest(data) == wanted or (
        ours and is_formatting_only(path, ours, data, lambda: False)
    ):
        return None
    if harmless or text_digest(data) == listed.edited.get(path):
        return Verdict("note", f"{path} has been edited. `tierkeep init` shows how.")
    return Verdict("problem", f"{path} is not as `init` left it.", _KEEP_OR_NOT)


def pack_files(repo: Repo) -> Iterator[Verdict]:
    """The engine's own copy of a file counts for more than the manifest's digest of it."""
    listed, data = manifest.InstallManifest(repo), _read(repo, pack_layout.ENGINE)
    if formats.INSTALL_MANIFEST.is_newer(listed.version):
        yield Verdict("problem", str(newer_format(pack_layout.MANIFEST, listed.version)))
        return
    if not listed.files:
        yield Verdict("problem", f"{pack_layout.MANIFEST} is missing or damaged.", _RESTORE)
        return
    pack = archive.pack_in(data)
    known = pack_layout.shipped_by(pack)
    made = pack_layout.text_files({})
    paths = {
        *pack_layout.text_files(pack, listed.team_skills),
        *set(listed.files).intersection(known),
    }
    if pack_layout.FIRST_LOCK in paths:
        paths.discard(pack_layout.LOCK)
    for path in sorted(paths):
        ours = known.get(path)
        # An engine makes these and carries no copy, so ours serves if the manifest agrees.
        if path in made and listed.files.get(path) in (None, text_digest(made[path])):
            ours = made[path]
        if verdict := _file(repo, path, ours, listed):
            yield verdict
