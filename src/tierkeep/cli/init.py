"""`tierkeep init`."""

from __future__ import annotations

import dataclasses
import json
import os
import time
from argparse import ArgumentParser

from tierkeep import __version__
from tierkeep.cli.parser import Options
from tierkeep.policy import current
from tierkeep.workspace import libraries
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo, locate, quote, root_above


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", metavar="FOLDER", nargs="?", help="a folder of the repository (default: this one)"
    )
    parser.add_argument(
        "--team", action="store_true", help="keep default's working.md and events.log out of git"
    )
    parser.add_argument("--solo", action="store_true", help="let agents push to any branch")
    parser.add_argument(
        "--ci",
        action="store_true",
        help="add a GitHub Actions workflow that runs check and redteam",
    )
    parser.add_argument(
        "--constitution", action="store_true", help="start a constitution that every agent is given"
    )
    parser.add_argument("--json", action="store_true", help="report as JSON")


def _repository(options: Options) -> Repo:
    if options.launcher and not options.folder:
        return locate(options.launcher)
    folder = os.path.abspath(options.folder or ".")
    if not os.path.isdir(folder):
        raise Refusal(f"{folder} is not a folder.")
    root = root_above(folder)
    if root is None or Repo(root).git_dir is None:
        raise Refusal(f"{folder} is not in a git repository. Run `git init` there first.")
    return Repo(root, options.launcher)


def _next_steps(repo: Repo, paths: list[str]) -> str:
    memory = current.load(repo).memory_root
    tops = [".github" if path.startswith(".github/") else path for path in paths]
    tops = [memory if path.startswith(f"{memory}/") else path for path in tops]
    return f"""
Next:
  1. Commit it: git add {" ".join(map(quote, dict.fromkeys(tops)))} && git commit -m "Add Tierkeep"
  2. Start `copilot` in the repository, and trust the folder when it asks.
  3. See that it works: {repo.command("doctor", "--live")}
The settings are in {current.SOURCE}."""


def run(options: Options) -> int:
    repo = _repository(options)
    libraries.require(libraries.POLICY, repo, options.argv)
    from tierkeep.install.initialising import init

    report = init(
        repo,
        time.time(),
        ci=options.ci,
        solo=options.solo,
        team=options.team,
        constitution=options.constitution,
    )
    if options.json:
        print(json.dumps({"version": __version__, "root": repo.root, **dataclasses.asdict(report)}))
        return int(bool(report.failed))
    print(f"Tierkeep {__version__} in {repo.root}")
    rows = [f"created  {path}" for path in sorted(report.created)]
    rows += [f"updated  {path}" for path in sorted(report.updated)]
    rows += [f"unstaged {path}: each clone now keeps its own." for path in report.untracked]
    rows += [f"kept     {path}: {why}." for path, why in report.kept.items()]
    rows += [f"FAILED   {path}: {why.rstrip('.')}." for path, why in report.failed.items()]
    for row in rows:
        print(f"  {row}")
    if written := sorted(report.created + report.updated):
        print(_next_steps(repo, written))
    elif not report.failed:
        print("Nothing to do: it is up to date.")
    if report.suggest_team:
        print(
            "\nSeveral people commit here. `tierkeep init --team` keeps the busiest memory in each "
            "clone, so that pull requests do not conflict over it."
        )
    return int(bool(report.failed))
