"""Installs and recognises the git pre-commit hook that runs `tierkeep check --staged`."""

from __future__ import annotations

import os

from tierkeep.hosts import pack_layout
from tierkeep.install.plan import InstallPlan
from tierkeep.workspace import baseline, files, processes
from tierkeep.workspace.digests import text_digest
from tierkeep.workspace.errors import describe_os_error
from tierkeep.workspace.locks import write_lock
from tierkeep.workspace.repo import Repo, common_dir_of, relative_to

_LINE = f"[ ! -f {pack_layout.ENGINE} ] || python3 {pack_layout.LAUNCHER} check --staged || exit 1"
_ADVICE = f"To run the check too, have your pre-commit hook run: {_LINE}"


def hook_path(repo: Repo) -> str:
    """Where git looks for the hook: in core.hooksPath, or in the folder that worktrees share."""
    done = processes.run(["git", "rev-parse", "--git-path", "hooks"], cwd=repo.root)
    folder = os.fsdecode(done.stdout).rstrip("\r\n") or os.path.join(".git", "hooks")
    return os.path.join(os.path.realpath(os.path.join(repo.root, folder)), "pre-commit")


def display_name(repo: Repo, path: str) -> str:
    """The hook's path as the baseline and the reports spell it."""
    if in_git := relative_to(path, common_dir_of(repo.git_dir or repo.state)):
        return f".git/{in_git}"
    return relative_to(path, repo.root) or path


def is_ours(path: str, *packs: dict[str, bytes]) -> bool:
    if os.path.islink(path) or not os.path.isfile(path):
        return False
    scripts = [pack[pack_layout.GIT_HOOK] for pack in packs if pack_layout.GIT_HOOK in pack]
    return text_digest(files.read(path) or b"") in map(text_digest, scripts)


def serves_every_repository(repo: Repo, path: str) -> bool:
    """A hook in a global folder would run the launcher of any repository that is committed to."""
    arguments = ("config", "--show-scope", "-z", "--get", "core.hooksPath")
    scope = processes.git_listing(repo.root, *arguments)[:1]
    return os.path.isabs(display_name(repo, path)) and scope not in (["local"], ["worktree"])


def update(plan: InstallPlan, pack: dict[str, bytes], *, wanted: bool) -> None:
    """Update our hook if it is installed, and install it if it is `wanted`."""
    repo, report, script = plan.repo, plan.report, pack[pack_layout.GIT_HOOK]
    path = hook_path(repo)
    name, ours = display_name(repo, path), is_ours(path, pack, plan.previous_pack)
    if not (ours or wanted):
        return
    if os.path.lexists(path) and not ours:
        report.kept[name] = f"it is your own hook. {_ADVICE}"
    elif serves_every_repository(repo, path):
        report.failed[name] = f"core.hooksPath shares that folder among repositories. {_ADVICE}"
    elif plan.is_dry_run:
        if files.read(path) != script:
            (report.updated if ours else report.created).append(name)
    else:
        try:
            if files.read(path) != script:
                with write_lock(repo):
                    files.write(path, script)
                    if not os.path.isabs(name):
                        baseline.record_trusted_write(repo, name, script)
                (report.updated if ours else report.created).append(name)
            if not os.access(path, os.X_OK) and wanted:
                os.chmod(path, 0o755)
            report.pre_commit = name
        except OSError as error:
            report.failed[name] = describe_os_error(error)
