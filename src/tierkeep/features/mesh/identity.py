"""Fingerprints that identify a repository across clones, worktrees and moves."""

from __future__ import annotations

import os

from tierkeep.workspace import files, formats, processes
from tierkeep.workspace.digests import digest
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.locks import Lock
from tierkeep.workspace.repo import Repo, common_dir_of


def _git(repo: Repo, wait: float, *arguments: str) -> str:
    try:
        done = processes.run(processes.read_only_git(repo.root, *arguments), timeout=wait)
    except Refusal:
        return ""
    return "" if done.returncode else done.stdout.decode(errors="replace").strip()


def _origin(url: str) -> str:
    """The same for SSH and HTTPS, and empty for a folder, whose path names nothing elsewhere."""
    _, scheme, rest = url.partition("://")
    host, separator, path = rest.partition("/") if scheme else url.partition(":")
    host = host.rpartition("@")[2].partition(":")[0]
    if not separator or len(host) < 2 or "/" in host:
        return ""
    return digest(f"{host}/{path.strip('/').removesuffix('.git')}".lower().encode())


def fingerprints(repo: Repo, wait: float) -> list[str]:
    """A random key, the first commit and the origin. Any one of them may be all that is shared."""
    path, common = repo.shared_state_path("mesh.json"), common_dir_of(repo.git_dir or repo.state)
    with Lock(f"{path}.lock", wait):
        known = formats.MESH_IDENTITY.read(path)
        found: formats.MeshIdentity = {"key": os.urandom(16).hex(), **known}
        # A shallow clone's history begins wherever it was cut.
        if not found.get("root") and not os.path.exists(os.path.join(common, "shallow")):
            first = ("rev-list", "--first-parent", "--max-parents=0", "HEAD", "--")
            found["root"] = _git(repo, wait, *first)
        if found.get("config") != (config := files.signature(os.path.join(common, "config"))):
            found["config"] = config
            found["origin"] = _origin(_git(repo, wait, "config", "--get", "remote.origin.url"))
        if found != known:
            formats.MESH_IDENTITY.write(path, found)
    return [f"{kind}:{found.get(kind)}" for kind in ("key", "root", "origin") if found.get(kind)]
