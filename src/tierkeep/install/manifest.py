"""installed.json: what `init` wrote last. Anybody can edit it, so it alone deletes nothing."""

from __future__ import annotations

import json
from typing import Any

from tierkeep import __version__
from tierkeep.hosts.copilot import mcp_config, pack_layout
from tierkeep.install import archive
from tierkeep.workspace import files, formats, jsontext, package_files
from tierkeep.workspace.digests import text_digest
from tierkeep.workspace.errors import Refusal, newer_format
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text import pretty_json

SERVER = f"{pack_layout.MCP}#{mcp_config.SERVER}"


def _of_kind(stored: dict[str, Any], key: str, kind: type) -> Any:
    return stored[key] if isinstance(stored.get(key), kind) else kind()


class InstallManifest:
    """`files` has the digest of each file as it was written, and `edited` as it was then kept.

    `engine` is the archive's hash. `mcp_before` is the digest of an mcp.json that had no server.
    """

    def __init__(self, repo: Repo) -> None:
        stored = jsontext.read_object(repo.path(pack_layout.MANIFEST))
        self.version = formats.INSTALL_MANIFEST.version_of(stored)
        stored = formats.INSTALL_MANIFEST.upgrade_or_none(stored) or stored
        self.files: dict[str, str] = _of_kind(stored, "files", dict)
        self.edited: dict[str, str] = _of_kind(stored, "edited", dict)
        self.engine: str = _of_kind(stored, "engine", str)
        self.mcp_before: str = _of_kind(stored, "mcp_before", str)
        skills = _of_kind(stored, "team_skills", list)
        self.team_skills: list[str] = [name for name in skills if isinstance(name, str)]

    def dump(self) -> bytes:
        fields = {
            "engine": self.engine,
            "files": dict(sorted(self.files.items())),
            "edited": dict(sorted(self.edited.items())),
            "team_skills": sorted(self.team_skills),
            "mcp_before": self.mcp_before,
        }
        present = {key: value for key, value in fields.items() if value}
        return pretty_json.dump(formats.INSTALL_MANIFEST.with_version(present))


def team_skills(repo: Repo) -> list[str]:
    """The names of the team's own skills that replace ours, as the last `init` found them."""
    return InstallManifest(repo).team_skills


def installed_paths(repo: Repo) -> list[str]:
    """Every file of the pack that `init` writes in this repository."""
    shipped = pack_layout.text_files(package_files.pack_files(), team_skills(repo))
    return [*shipped, *pack_layout.OTHER_FILES]


def refuse_newer(repo: Repo, *command: str) -> None:
    """An older Tierkeep does not know what a newer pack is made of."""
    if formats.INSTALL_MANIFEST.is_newer(version := InstallManifest(repo).version):
        raise newer_format(pack_layout.MANIFEST, version)
    there = archive.version_in(files.read(repo.path(pack_layout.ENGINE)) or b"")
    if there and archive.is_newer(there, __version__):
        raise Refusal(
            f"Nothing was written: this repository has Tierkeep {there}, and this is "
            f"{__version__}. Upgrade, or use the repository's own: {repo.command(*command)}"
        )


def digest_of(server: object) -> str:
    return text_digest(json.dumps(server, sort_keys=True).encode())


def says_the_same(path: str, first: bytes, second: bytes) -> bool:
    """Git may have changed a file's line ends, and a formatter may have laid JSON out anew."""
    if path.endswith(".json"):
        try:
            return bool(json.loads(first) == json.loads(second))
        except (ValueError, RecursionError):
            return False
    return first == second or (
        path != pack_layout.ENGINE and text_digest(first) == text_digest(second)
    )
