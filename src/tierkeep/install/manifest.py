"""installed.json, the record of what `init` last wrote.

Anybody can edit it, so a file is never deleted only because the manifest lists it.
"""

from __future__ import annotations

import json
from typing import Any

from tierkeep import __version__
from tierkeep.hosts import mcp_config, pack_layout, setup
from tierkeep.install import engine_zip
from tierkeep.workspace import files, formats, jsontext, package_files
from tierkeep.workspace.digests import text_digest
from tierkeep.workspace.errors import Refusal, newer_format
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text import pretty_json

SERVER = f"{pack_layout.MCP}#{mcp_config.SERVER}"


def _typed_field(stored: dict[str, object], key: str, kind: type) -> Any:
    return stored[key] if isinstance(stored.get(key), kind) else kind()


class InstallManifest:
    """`files` has the digest of each file as it was written, and `edited` as it was then kept.

    `engine` is the archive's hash. `mcp_before` is the digest of an mcp.json that had no server.
    """

    def __init__(self, repo: Repo) -> None:
        stored = jsontext.read_object(repo.path(pack_layout.MANIFEST))
        self._repo = repo
        self.version = formats.INSTALL_MANIFEST.version_of(stored)
        stored = formats.INSTALL_MANIFEST.upgrade_or_none(stored) or stored
        self.files: dict[str, str] = _typed_field(stored, "files", dict)
        self.edited: dict[str, str] = _typed_field(stored, "edited", dict)
        self.engine: str = _typed_field(stored, "engine", str)
        self.mcp_before: str = _typed_field(stored, "mcp_before", str)
        # One of the values in policy/layout.py, or '' for tracked memory.
        self.memory: str = _typed_field(stored, "memory", str)
        self.team_skills, self.unused_skills, self.hosts = (
            [name for name in _typed_field(stored, key, list) if isinstance(name, str)]
            for key in ("team_skills", "unused_skills", "hosts")
        )
        self.is_private = stored.get("private") is True
        is_at_root = stored.get("mcp_file") == pack_layout.ROOT_MCP
        self.mcp_file = pack_layout.ROOT_MCP if is_at_root else pack_layout.MCP

    @property
    def absent_skills(self) -> list[str]:
        return self.team_skills + self.unused_skills

    @property
    def skill_folders(self) -> list[str]:
        """Where other hosts get copies of our skills. A team may have linked one to ours."""
        folders = [host.skills for host in setup.named(self.hosts) if host.skills]
        return [name for name in folders if self._repo.relative(self._repo.path(name)) == name]

    @property
    def mcp_files(self) -> list[str]:
        has_root = any(host.reads_root_mcp for host in setup.named(self.hosts))
        return list(dict.fromkeys([self.mcp_file, *[pack_layout.ROOT_MCP] * has_root]))

    def dump(self) -> bytes:
        fields = {
            "engine": self.engine,
            "memory": self.memory,
            "private": self.is_private,
            "hosts": sorted(set(self.hosts)),
            "files": dict(sorted(self.files.items())),
            "edited": dict(sorted(self.edited.items())),
            "team_skills": sorted(self.team_skills),
            "unused_skills": sorted(self.unused_skills),
            "mcp_file": self.mcp_file != pack_layout.MCP and self.mcp_file,
            "mcp_before": self.mcp_before,
        }
        present = {key: value for key, value in fields.items() if value}
        return pretty_json.dump(formats.INSTALL_MANIFEST.with_version(present))


def team_skills(repo: Repo) -> list[str]:
    """The names of the team's own skills that replace ours, as the last `init` found them."""
    return InstallManifest(repo).team_skills


def installed_paths(repo: Repo) -> list[str]:
    """Every file of the pack that `init` writes in this repository."""
    manifest = InstallManifest(repo)
    pack = package_files.pack_files()
    shipped = pack_layout.text_files(pack, manifest.absent_skills, manifest.skill_folders)
    others = [manifest.mcp_file if p == pack_layout.MCP else p for p in pack_layout.OTHER_FILES]
    return [*shipped, *others]


def refuse_newer(repo: Repo, *command: str) -> None:
    """Refuse to change a pack from a newer Tierkeep, whose files this one may not know."""
    if formats.INSTALL_MANIFEST.is_newer(version := InstallManifest(repo).version):
        raise newer_format(pack_layout.MANIFEST, version)
    installed = engine_zip.read_version(files.read(repo.path(pack_layout.ENGINE)) or b"")
    if installed and engine_zip.is_newer(installed, __version__):
        raise Refusal(
            f"Nothing was written: this repository has Tierkeep {installed}, and this is "
            f"{__version__}. Upgrade, or use the repository's own: {repo.command(*command)}"
        )


def server_digest(server: object) -> str:
    return text_digest(json.dumps(server, sort_keys=True).encode())


def same_content(path: str, first: bytes, second: bytes) -> bool:
    """Compare two versions of a file, ignoring line ends and the layout of JSON."""
    if path.endswith(".json"):
        try:
            return bool(json.loads(first) == json.loads(second))
        except (ValueError, RecursionError):
            return False
    if path == pack_layout.ENGINE:
        try:
            return engine_zip.unpack(first) == engine_zip.unpack(second)
        except ValueError:
            return first == second
    return text_digest(first) == text_digest(second)
