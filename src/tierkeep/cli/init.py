"""`tierkeep init`."""

from __future__ import annotations

import dataclasses
import json
import os
import time
from argparse import ArgumentParser

from tierkeep import __version__
from tierkeep.approvals.human_check import require_human
from tierkeep.cli import install_libraries
from tierkeep.cli.shared_arguments import Options
from tierkeep.hosts import pack_layout, setup
from tierkeep.hosts.constants import SKILL_FOLDERS
from tierkeep.install import plan
from tierkeep.install.plan import InstallReport
from tierkeep.memory.importer import discovery
from tierkeep.policy import current
from tierkeep.workspace import libraries
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo, find_root, locate, quote
from tierkeep.workspace.text.sanitizer import one_line, printable

_LOCAL_MEMORY = """
Memory is kept in this clone, under its git directory. It is shown in {root}, and ignored
through .git/info/exclude. What is worth sharing goes into commits as team notes. Deleting a clone
deletes what it has not shared."""
_PRIVATE = """
It is for this clone only: git ignores its files, and no team notes are written.
Start `copilot` here, and trust the folder when it asks.
Plain `tierkeep init` makes it the team's."""
# More files than this are counted, and not listed.
_MAX_LISTED = 6
_MAX_IMPORTS_NAMED = 3
_OUR_FOLDERS = tuple(
    f".github/{name}" for name in ("tierkeep/", "hooks/", "extensions/", "skills/")
)
_TRACKED_MEMORY = """
Memory is committed with the code here. If you work on branches, `tierkeep init --local-memory`
makes it follow you across them. Add --dry-run to see what would move."""
_SEVERAL_PEOPLE = """
Several people commit here. To stay with tracked memory, `tierkeep init --team` keeps the busiest
files in each clone, so that fewer pull requests conflict over them."""


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", metavar="FOLDER", nargs="?", help="a folder of the repository (default: this one)"
    )
    memory = parser.add_mutually_exclusive_group()
    memory.add_argument(
        "--local-memory",
        action="store_true",
        help="move memory out of git and share it as notes, as in a new repository",
    )
    memory.add_argument(
        "--tracked",
        action="store_true",
        help="commit all memory with the code, for work on one trunk",
    )
    parser.add_argument(
        "--team",
        action="store_true",
        help="with tracked memory, keep default's working.md and events.log out of git",
    )
    parser.add_argument(
        "--host",
        action="append",
        choices=setup.NAMES,
        help="also set up this host, beside Copilot's CLI and cloud agent; may be repeated",
    )
    parser.add_argument(
        "--private",
        action="store_true",
        help="install for this clone only, and change nothing that git shows",
    )
    parser.add_argument(
        "--dry-run",
        action="store_true",
        help="only show what would be written, or with --local-memory moved",
    )
    parser.set_defaults(wrong_usage=parser.error)
    parser.add_argument("--solo", action="store_true", help="let agents push to any branch")
    parser.add_argument(
        "--ci",
        action="store_true",
        help="add a GitHub Actions workflow that runs check and redteam",
    )
    parser.add_argument(
        "--constitution", action="store_true", help="start a constitution that every agent is given"
    )
    parser.add_argument(
        "--pre-commit", action="store_true", help="add a git hook that runs check before a commit"
    )
    parser.add_argument(
        "--diff", action="store_true", help="show all of how each edited file differs from ours"
    )
    parser.add_argument("--json", action="store_true", help="report as JSON")


def repository(options: Options) -> Repo:
    if options.launcher and not options.folder:
        return locate(options.launcher)
    folder = os.path.abspath(options.folder or ".")
    if not os.path.isdir(folder):
        raise Refusal(f"{folder} is not a folder.")
    root = find_root(folder)
    if root is None or Repo(root).git_dir is None:
        raise Refusal(f"{folder} is not in a git repository. Run `git init` there first.")
    return Repo(root, options.launcher)


def resolve_links(repo: Repo, paths: list[str]) -> list[str]:
    """Return the paths by which git knows the files, since git does not follow links."""
    return [repo.relative(repo.path(path)) or path for path in paths]


def commit_command(add: str, paths: list[str], folders: list[str], message: str) -> str:
    """Build a command that commits `paths`, naming one of `folders` in place of its files."""
    tops = [next((f for f in folders if path.startswith(f"{f}/")), path) for path in paths]
    return f'git {add} {" ".join(map(quote, dict.fromkeys(tops)))} && git commit -m "{message}"'


def _next_steps(repo: Repo, report: InstallReport, paths: list[str]) -> str:
    message = report.commit_message or "Check commits with Tierkeep"
    start = "Start `copilot` in the repository. When it asks, trust the folder and remember it."
    if report.upgraded_from:
        start = "Open sessions go on. They get new tools and skills when they next start."
    copies = [
        f"{folder}/{path.split('/')[2]}"
        for folder in SKILL_FOLDERS[1:]
        for path in paths
        if path.startswith(f"{folder}/")
    ]
    folders = [".github", current.load(repo).memory_root, *copies]
    offer = "\nTo check them and the memory before each commit, add --pre-commit."
    return f"""
Next:
  1. Commit it: {commit_command("add", resolve_links(repo, paths), folders, message)}
  2. {start}
  3. See that it works: {repo.command("doctor", "--live")}
The settings are in {current.SOURCE}.{"" if report.pre_commit else offer}"""


def _import_advice(repo: Repo) -> list[str]:
    if not (found := discovery.find(repo, current.load(repo))):
        return []
    paths = ", ".join(one.path for one in found[:_MAX_IMPORTS_NAMED])
    more = f" and {len(found) - _MAX_IMPORTS_NAMED} more" * (len(found) > _MAX_IMPORTS_NAMED)
    others = " `tierkeep doctor` gives the command for each." * (len(found) > 1)
    return [
        f"Found memory that Tierkeep does not load: {paths}{more}.{others}",
        f"To preview an import: {repo.command(*found[0].import_arguments(repo))}",
    ]


def _heading(repo: Repo, report: InstallReport) -> str:
    if report.dry_run or not (earlier := report.upgraded_from):
        return f"Tierkeep {__version__} in {repo.root}"
    return (
        f"Upgraded Tierkeep from {earlier['version']} (build {earlier['build']}) "
        f"to {__version__} (build {report.build}) in {repo.root}"
    )


def _show(repo: Repo, report: InstallReport, is_cut: bool, added_hosts: list[str]) -> None:
    print(_heading(repo, report))
    rows = []
    for verb, paths in (("created", report.created), ("updated", report.updated)):
        ours = [path for path in paths if path.startswith(_OUR_FOLDERS)]
        if len(ours) > _MAX_LISTED and not report.dry_run:
            rows.append(
                f"{verb}  {len(ours)} files under .github, which {pack_layout.README} explains"
            )
            paths = [path for path in paths if path not in ours]
        rows += [f"{verb}  {path}" for path in sorted(paths)]
    rows += [f"removed  {path}: this version has no such file." for path in report.removed]
    rows += [f"unstaged {path}: each clone now keeps its own." for path in report.untracked]
    rows += [f"note     {path}" for path in report.notes]
    rows += [f"kept     {path}: {why}." for path, why in report.kept.items()]
    rows += [f"FAILED   {path}: {why.rstrip('.')}." for path, why in report.failed.items()]
    for row in rows:
        print(f"  {printable(row)}")
    for diff in report.diffs.values():
        print(f"\n{printable(diff)}")
    if is_cut:
        print("\nTo see all that differs, run this again with --diff.")
    written = sorted(report.created + report.updated + report.removed + report.notes)
    steps = [host.first_step for host in setup.named(added_hosts)]
    for sentence in report.advice + steps:
        print(printable(sentence))
    if report.dry_run or report.private:
        print("This was a dry run: nothing was changed." if report.dry_run else _PRIVATE)
        return
    shown = [path for path in written if path not in report.ignored]
    if for_git := [p for p in shown if not (p.startswith(".git/") or os.path.isabs(p))]:
        print(_next_steps(repo, report, for_git))
    elif not (written or report.failed):
        print("Nothing to do: it is up to date.")
    if report.memory == "local" and (report.untracked or pack_layout.ENGINE in report.created):
        print(_LOCAL_MEMORY.format(root=current.load(repo).memory_root))
    elif report.memory == "tracked" and (report.upgraded_from or report.suggest_team):
        print(_TRACKED_MEMORY + (_SEVERAL_PEOPLE if report.suggest_team else ""))


def _preview(repo: Repo, as_json: bool) -> int:
    from tierkeep.install import memory_layout

    untracked, notes = memory_layout.preview(repo, current.load(repo))
    if as_json:
        paths = [note.path for note in notes]
        print(json.dumps({"dry_run": True, "untracked": untracked, "notes": paths}))
        return 0
    for path in untracked:
        print(printable(f"  unstage  {path}: each clone will keep its own."))
    for note in notes:
        print(printable(f"  note     {note.path}: {one_line(note.text, 100)}"))
    print("This was a dry run: nothing was changed." if untracked else "No memory is left to move.")
    return 0


def run(options: Options) -> int:
    for flag in ("tracked", "team", "local_memory", "ci", "constitution", "pre_commit"):
        if options.private and getattr(options, flag):
            options.wrong_usage(f"--private does not go with --{flag.replace('_', '-')}")
    repo = repository(options)
    if options.dry_run and options.local_memory:
        return _preview(repo, options.json)
    changes_layout = options.local_memory or options.tracked
    changes_policy = options.solo or options.team or options.constitution or changes_layout
    if changes_policy and not options.dry_run and os.path.exists(repo.path(current.SOURCE)):
        require_human("changes the policy", repo=repo)
    install_libraries.ensure(libraries.POLICY, repo, options.argv)
    from tierkeep.install.init import init

    report = init(
        repo,
        time.time(),
        ci=options.ci,
        solo=options.solo,
        team=options.team,
        constitution=options.constitution,
        pre_commit=options.pre_commit,
        memory="local" if options.local_memory else "tracked" if options.tracked else None,
        is_private=options.private,
        dry_run=options.dry_run,
        hosts=options.host or (),
    )
    if not (report.dry_run or report.failed):
        report.advice += _import_advice(repo)
    whole = report.diffs
    if not options.diff:
        report.diffs = {path: plan.truncate_diff(diff) for path, diff in whole.items()}
    is_cut = report.diffs != whole
    if options.json:
        about = {"version": __version__, "root": repo.root, "diffs_cut": is_cut}
        print(json.dumps({**about, **dataclasses.asdict(report)}))
    else:
        _show(repo, report, is_cut, options.host or [])
    return int(bool(report.failed))
