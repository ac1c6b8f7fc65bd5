"""What `doctor` finds for each host that `init --host` has added."""

from __future__ import annotations

from collections.abc import Iterator

from tierkeep.cli.diagnostics import Diagnostic
from tierkeep.hosts import mcp_config, pack_layout, setup
from tierkeep.install import host_files
from tierkeep.install.manifest import InstallManifest
from tierkeep.workspace.repo import Repo


def _has_server(repo: Repo) -> bool:
    servers = setup.read_settings(repo.path(pack_layout.ROOT_MCP)).get("mcpServers")
    return isinstance(servers, dict) and mcp_config.SERVER in servers


def findings(repo: Repo, init_command: str, *, trust_needed: bool) -> Iterator[Diagnostic]:
    manifest = InstallManifest(repo)
    for host in setup.named(manifest.hosts):
        missing = host_files.missing(repo, host, is_private=manifest.is_private)
        missing += [pack_layout.ROOT_MCP] if host.reads_root_mcp and not _has_server(repo) else []
        if missing:
            message = f"{host.title}: our part of {', '.join(missing)} is missing or has changed."
            yield Diagnostic(host.name, "problem", message, init_command)
        obstacles, is_used = list(host.find_obstacles(repo)), bool(host.find_program())
        for one in obstacles:
            matters = not one.is_personal or (is_used and (trust_needed or one.topic != "trust"))
            message = f"{host.title}: {one.message}"
            yield Diagnostic(host.name, "problem" if matters else "note", message, one.fix)
        if not (missing or obstacles):
            yield Diagnostic(host.name, "ok", f"{host.title} has our hooks and tools.")
    for sentence in host_files.suggestions(repo, manifest.hosts):
        yield Diagnostic("hosts", "note", sentence, "")
