"""`tierkeep uninstall`."""

from __future__ import annotations

import dataclasses
import json
import time
from argparse import ArgumentParser

from tierkeep.approvals.human_check import require_human
from tierkeep.cli.init import commit_command, repository, resolve_links
from tierkeep.cli.shared_arguments import Options
from tierkeep.install.uninstall import UninstallReport, uninstall
from tierkeep.workspace import processes
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import printable


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", metavar="FOLDER", nargs="?", help="a folder of the repository (default: this one)"
    )
    parser.add_argument("--dry-run", action="store_true", help="say what would go, and keep it")
    parser.add_argument("--json", action="store_true", help="report as JSON")


def _commit_command(repo: Repo, report: UninstallReport) -> str | None:
    """It takes only files that git tracks, so nothing private can slip in."""
    tracked = set(processes.git_listing(repo.root, "ls-files", "-z"))
    paths = [p for p in resolve_links(repo, report.removed + report.updated) if p in tracked]
    return commit_command("add -u", paths, [".github"], "Remove Tierkeep") if paths else None


def _show(repo: Repo, report: UninstallReport, dry_run: bool) -> None:
    changes = bool(report.removed or report.updated)
    if not changes:
        print(f"Nothing to do: Tierkeep is not set up in {repo.root}.")
    else:
        print(f"{'Would uninstall' if dry_run else 'Uninstalled'} Tierkeep from {repo.root}")
    removed, updated = ("remove ", "update ") if dry_run else ("removed", "updated")
    rows = [f"{removed}  {path}" for path in report.removed]
    rows += [f"{updated}  {path}" for path in report.updated]
    rows += [f"kept     {path}: {why}." for path, why in report.kept.items()]
    rows += [f"memory   {path}: {what}." for path, what in report.memory.items()]
    rows += [f"BROKEN   {path}: {why}." for path, why in report.broken.items()]
    for row in rows:
        print(f"  {printable(row)}")
    if changes and dry_run:
        print("\nNothing was changed.")
    elif changes:
        print("\nAll memory stays, and `tierkeep init` finds it again.")
        if command := _commit_command(repo, report):
            print(f"Commit it: {command}")


def run(options: Options) -> int:
    repo = repository(options)
    require_human("uninstalls Tierkeep", repo=repo)
    report = uninstall(repo, time.time(), dry_run=options.dry_run)
    if options.json:
        about = {"root": repo.root, "dry_run": options.dry_run}
        print(json.dumps({**about, **dataclasses.asdict(report)}))
    else:
        _show(repo, report, options.dry_run)
    return 0
