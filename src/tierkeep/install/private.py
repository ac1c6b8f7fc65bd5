"""An install for one clone only. Git ignores all of it, through .git/info/exclude."""

from __future__ import annotations

from tierkeep.hosts import mcp_config, pack_layout, setup
from tierkeep.install.plan import InstallPlan, read_regular_file, remove_file
from tierkeep.memory.local import exclude, private_install
from tierkeep.policy import layout
from tierkeep.workspace import files, processes
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.locks import write_lock
from tierkeep.workspace.repo import PACK, Repo
from tierkeep.workspace.text.sanitizer import list_names


def _tracked(repo: Repo, *paths: str) -> list[str]:
    return processes.git_listing(repo.root, "--literal-pathspecs", "ls-files", "-z", "--", *paths)


def mcp_file(repo: Repo) -> str | None:
    """The first file of servers that Copilot reads and git does not track."""
    places = (pack_layout.MCP, pack_layout.ROOT_MCP)
    return next((path for path in places if not _tracked(repo, path)), None)


def prepare(plan: InstallPlan, memory_root: str, paths: list[str]) -> None:
    """Hide the files before they are written. Raises Refusal if git tracks a place for one."""
    repo = plan.repo
    if tracked := _tracked(repo, PACK, memory_root, *plan.writes):
        raise Refusal(
            f"Nothing was written: --private changes no tracked file, and git tracks "
            f"{list_names(tracked, 3)}. Run `tierkeep init` without it."
        )
    if plan.is_dry_run:
        return
    hidden = [f"{PACK}/", f"{memory_root}/", *[p for p in paths if not p.startswith(f"{PACK}/")]]
    exclude.update(repo, "", [f"/{exclude.escape(path)}" for path in hidden], exclude.PRIVATE)
    files.write(layout.private_marker(repo), b"")


def end(plan: InstallPlan) -> None:
    """Show the files to git, and take our server out of the file that only this clone had."""
    repo, path = plan.repo, pack_layout.ROOT_MCP
    is_needed = any(host.reads_root_mcp for host in setup.named(plan.manifest.hosts))
    if plan.manifest.mcp_file == path and not is_needed and (data := read_regular_file(repo, path)):
        with write_lock(repo):
            if (rest := mcp_config.without_server(data, "")) is None:
                remove_file(repo, path)
            else:
                files.write(repo.path(path), rest)
    private_install.end(repo)
