"""Plans the files of the hosts that `init --host` adds, and finds the hosts that are in use."""

from __future__ import annotations

import os
from contextlib import suppress

from tierkeep.hosts import mcp_config, pack_layout, setup
from tierkeep.install import gitignore
from tierkeep.install.plan import InstallPlan, read_regular_file
from tierkeep.workspace import processes
from tierkeep.workspace.repo import Repo


def plan_settings(plan: InstallPlan, *, was_private: bool) -> list[str]:
    """Merge our part into each host's settings. Returns the paths that git must not ignore."""
    paths, is_private = [], plan.manifest.is_private
    for host in setup.named(plan.manifest.hosts):
        wanted = host.shared_files(is_private)
        earlier = [one for one in host.shared_files(was_private) if one not in wanted]
        for file in [*wanted, *earlier]:
            before = plan.read(file.path)
            try:
                after = (
                    file.with_ours(before) if file in wanted else file.without_ours(before or b"")
                )
            except ValueError as error:
                plan.report.failed[file.path] = f"{error}. Fix it and run `tierkeep init` again"
                continue
            if after is None:
                plan.report.removed.append(file.path)
            elif after != (before or b""):
                plan.writes[file.path] = after
        paths += [file.path for file in wanted]
    return paths


def personal_files(plan: InstallPlan) -> list[str]:
    """The ignored settings files that hold more than our part, and so may have secrets."""
    found = []
    for host in setup.named(plan.manifest.hosts):
        with suppress(ValueError):  # That is reported where the file is planned.
            for file in host.shared_files(False):
                found += [file.path] if file.without_ours(plan.read(file.path) or b"") else []
            if host.reads_root_mcp and (data := plan.read(pack_layout.ROOT_MCP)):
                others = set(mcp_config.servers(data)) - {mcp_config.SERVER}
                found += [pack_layout.ROOT_MCP] if others else []
    tracked = processes.git_listing(plan.repo.root, "ls-files", "-z", "--", *found) if found else []
    return sorted(gitignore.find_ignored(plan.repo, set(found).difference(tracked)))


def suggestions(repo: Repo, installed: list[str]) -> list[str]:
    others = setup.named(set(setup.NAMES).difference(installed))
    return [
        f"This repository has {sign}. To have Tierkeep in {host.title} too, add --host {host.name}."
        for host in others
        for sign in [name for name in host.signs if os.path.exists(repo.path(name))][:1]
    ]


def missing(repo: Repo, host: setup.HostSetup, *, is_private: bool) -> list[str]:
    """The host's settings files that lack our part, or have another version of it."""
    found = []
    for file in host.shared_files(is_private):
        data = read_regular_file(repo, repo.relative(repo.path(file.path)) or file.path)
        try:
            is_current = file.with_ours(data) == data
        except ValueError:
            is_current = False
        found += [] if is_current else [file.path]
    return found
