"""`tierkeep check`."""

from __future__ import annotations

import os
import tempfile
import time
from argparse import ArgumentParser
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from tierkeep import features
from tierkeep.audit import runner
from tierkeep.cli import install_libraries
from tierkeep.cli.diagnostics import Diagnostic, report
from tierkeep.cli.shared_arguments import Options
from tierkeep.features.constitution import document, instructions_block
from tierkeep.hosts import pack_layout
from tierkeep.install import manifest, verification
from tierkeep.memory import refresh
from tierkeep.policy import current, definition_checks, layout, rule_files
from tierkeep.policy.model import Policy
from tierkeep.workspace import files, jsontext, libraries, processes
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import PACK, Repo, locate_pack
from tierkeep.workspace.text import pretty_json
from tierkeep.workspace.text.sanitizer import printable

_LIBRARIES = (*libraries.POLICY, "cronsim")
_MEMORY_IS_FINE = "Every tier is readable and within its limit."
_STALE_POLICY = f"{current.COMPILED} does not match {current.SOURCE}."
_POLICY_PATHS = (current.SOURCE, current.COMPILED, rule_files.FOLDER)
_PACK_PATHS = (
    PACK, rule_files.FOLDER, pack_layout.HOOKS, ".github/extensions/tierkeep",
    ".github/skills", pack_layout.WORKFLOW,
)  # fmt: skip


def arguments(parser: ArgumentParser) -> None:
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "--fix", action="store_true", help="compile policy.yml, and write what derives from it"
    )
    mode.add_argument(
        "--staged",
        action="store_true",
        help="for a git hook: report only on what the commit changes, and install nothing",
    )
    parser.add_argument(
        "paths", metavar="PATH", nargs="*", help="with --staged, more files to count as changed"
    )
    parser.set_defaults(wrong_usage=parser.error)
    parser.add_argument("--json", action="store_true", help="report as JSON")


def _check_pack(repo: Repo) -> Iterator[Diagnostic]:
    yield Diagnostic("engine", **vars(verification.verify_engine(repo)))
    found = [
        Diagnostic("pack", **vars(verdict)) for verdict in verification.verify_pack_files(repo)
    ]
    yield from found or [Diagnostic("pack", "ok", "The other files are as `init` wrote them.")]


def _check_policy(repo: Repo, fix: bool) -> Diagnostic:
    from tierkeep.install.policy_compiler import compile_policy

    source = files.read(repo.path(current.SOURCE))
    if source is None:
        return Diagnostic(
            "policy", "problem", f"{current.SOURCE} is missing.", repo.command("init")
        )
    try:
        compiled = compile_policy(source, rule_files.read(repo), manifest.team_skills(repo))
    except Refusal as refusal:
        return Diagnostic("policy", "problem", str(refusal))
    if compiled == jsontext.read_object(repo.path(current.COMPILED)):
        return Diagnostic("policy", "ok", f"{current.SOURCE} is valid and compiled.")
    if not fix:
        return Diagnostic("policy", "problem", _STALE_POLICY, repo.command("check", "--fix"))
    current.store_compiled(repo, pretty_json.dump(compiled))
    return Diagnostic("policy", "ok", f"Compiled {current.COMPILED}. Commit it.")


def _check_instructions(repo: Repo, policy: Policy, fix: bool, now: float) -> Iterator[Diagnostic]:
    try:
        if fix and instructions_block.update(repo, policy, now):
            yield Diagnostic("instructions", "ok", f"Updated {instructions_block.FILE}. Commit it.")
        elif instructions_block.pending_content(repo, policy) is not None:
            stale = f"The guard's rules in {instructions_block.FILE} do not match the policy."
            yield Diagnostic("instructions", "problem", stale, repo.command("check", "--fix"))
    except Refusal as refusal:
        yield Diagnostic("instructions", "problem", str(refusal))


def _read_yaml(name: str, source: bytes) -> object:
    from tierkeep.workspace.text.yaml_file import YamlFile

    return YamlFile(name, source).value


def _or_ok(check: str, found: list[Diagnostic], fine: str) -> list[Diagnostic]:
    passed = all(finding.status != "problem" for finding in found)
    return [*found, Diagnostic(check, "ok", fine)] if passed else found


def _problems(check: str, messages: Iterable[str]) -> list[Diagnostic]:
    # A YAML error may quote the file.
    return [Diagnostic(check, "problem", printable(message)) for message in messages]


def _check_memory(repo: Repo, now: float) -> list[Diagnostic]:
    policy = current.load(repo, retry=True)
    if os.path.exists(layout.marker_path(repo)):  # A clone in CI has no local memory to check.
        refresh.refresh_all(repo, policy, now)
    targets = runner.targets(repo, policy, now)
    checks = [check for check in runner.all_checks() if check.in_ci]
    return [
        Diagnostic("memory", found.check.in_ci or "note", found.detail.message, found.check.advice)
        for found in runner.run_checks(targets, checks)
    ]


def _check_contents(repo: Repo, fix: bool, now: float) -> Iterator[Diagnostic]:
    policy = current.load(repo, retry=True)
    yield from _problems("rules", policy.unsupported)
    yield from _problems("constitution", document.find_problems(repo, policy))
    if not policy.problem:  # Otherwise an older policy is in force.
        yield from _check_instructions(repo, policy, fix, now)
    for label, find_problems in features.checks():
        yield from _problems(label, find_problems(repo, policy))
    skills = _problems("skills", definition_checks.skill_errors(repo, _read_yaml))
    yield from _or_ok("skills", skills, "Every skill's front matter is valid.")
    agents = _problems("agents", definition_checks.agent_errors(repo, _read_yaml))
    agents += [Diagnostic("agents", "note", note) for note in definition_checks.agent_notes(repo)]
    yield from _or_ok("agents", agents, "Every agent file's front matter is valid.")
    yield from _or_ok("memory", _check_memory(repo, now), _MEMORY_IS_FINE)


def _check_all(repo: Repo, fix: bool, now: float) -> Iterator[Diagnostic]:
    yield from _check_pack(repo)
    yield _check_policy(repo, fix)
    yield from _check_contents(repo, fix, now)


def _check_without_libraries(repo: Repo, why: Diagnostic, now: float) -> Iterator[Diagnostic]:
    yield from _check_pack(repo)
    if not current.is_compiled(repo):
        yield Diagnostic("policy", "problem", _STALE_POLICY, repo.command("check", "--fix"))
    yield from _or_ok("memory", _check_memory(repo, now), _MEMORY_IS_FINE)
    yield why


def _check_staged_policy(repo: Repo, index: Repo, with_libraries: bool) -> Diagnostic | None:
    fix = f"Run {repo.command('check', '--fix')}, and stage {current.COMPILED} too."
    if with_libraries:
        found = _check_policy(index, fix=False)
        return Diagnostic(found.check, found.status, found.message, found.fix and fix)
    if current.is_compiled(index):
        return None
    return Diagnostic("policy", "problem", _STALE_POLICY, fix)


def _check_commit(repo: Repo, options: Options, now: float) -> Iterator[Diagnostic]:
    """Check only what the commit changes. A problem elsewhere must not block it."""
    paths, policy = [*_staged_paths(repo), *options.paths], current.load(repo)

    def touches(*places: str) -> bool:
        return any(f"{path}/".startswith(f"{place}/") for path in paths for place in places)

    def is_named(finding: Diagnostic) -> bool:
        return any(path in finding.message for path in paths)

    if not (touches(".github", ".claude", "cron.json", policy.memory_root) or policy.governs_data):
        return
    with_libraries = libraries.switch_interpreter(_LIBRARIES, repo, options.argv)
    if touches(*_PACK_PATHS):
        with _staged_pack(repo) as index:
            if not files.list_dir(index.path(PACK)):
                return  # the pack is not committed yet, or this commit removes it
            whole = touches(pack_layout.ENGINE, pack_layout.MANIFEST)
            yield from (finding for finding in _check_pack(index) if whole or is_named(finding))
            if touches(*_POLICY_PATHS):
                yield from filter(None, [_check_staged_policy(repo, index, with_libraries)])
    rest = _check_contents(repo, False, now) if with_libraries else _check_memory(repo, now)
    yield from filter(is_named, rest)


def run(options: Options) -> int:
    if options.paths and not options.staged:
        options.wrong_usage("a PATH needs --staged")
    repo = locate_pack(options.launcher)
    if options.staged:
        found = _check_commit(repo, options, time.time())
        problems = [finding for finding in found if finding.status == "problem"]
        return report(problems, options.json) if problems or options.json else 0
    if repo.launcher and verification.verify_engine(repo).status == "problem":
        return report(_check_pack(repo), options.json)  # The other checks would run that engine.
    try:
        install_libraries.ensure(_LIBRARIES, repo, options.argv)
    except Refusal as refusal:
        if options.fix:
            raise
        # A failed install must fail a CI job, but an agent has done nothing wrong.
        failed = install_libraries.may_install(repo)
        message = f"The policy's content, skills and agents were not checked. {refusal}"
        why = Diagnostic("libraries", "problem" if failed else "note", message)
        return report(_check_without_libraries(repo, why, time.time()), options.json)
    if options.fix:
        manifest.refuse_newer(repo, "check", "--fix")
    return report(_check_all(repo, options.fix, time.time()), options.json)


def _staged_paths(repo: Repo) -> list[str]:
    """A git hook inherits GIT_INDEX_FILE, so this reads the index of the commit being made."""
    arguments = ("diff", "--cached", "--name-only", "--no-renames", "-z")
    return processes.git_listing(repo.root, *arguments)


@contextmanager
def _staged_pack(repo: Repo) -> Iterator[Repo]:
    """Copy the pack from the index to a temporary folder, which keeps the real launcher."""
    names = processes.git_listing(repo.root, "ls-files", "-z", "--", *_PACK_PATHS)
    with tempfile.TemporaryDirectory(prefix="tierkeep-") as folder:
        argv = processes.read_only_git(repo.root, "checkout-index", "-z", "--stdin")
        argv.append(f"--prefix={folder}/")
        done = processes.run(argv, stdin=os.fsencode("\0".join([*names, ""])))
        if done.returncode:
            raise Refusal(f"What is staged cannot be read: {processes.error_tail(done)}")
        yield Repo(folder, repo.launcher)
