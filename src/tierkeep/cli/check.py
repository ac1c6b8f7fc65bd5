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
from tierkeep.cli.options import Options
from tierkeep.features.constitution import document, instructions_block
from tierkeep.hosts.copilot import pack_layout
from tierkeep.install import manifest, verification
from tierkeep.policy import current, definition_checks, rule_files
from tierkeep.policy.model import Policy
from tierkeep.workspace import files, jsontext, libraries, processes
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import PACK, Repo, locate_pack
from tierkeep.workspace.text import pretty_json
from tierkeep.workspace.text.sanitizer import printable

_LIBRARIES = (*libraries.POLICY, "cronsim")
_MEMORY_IS_FINE = "Every tier is readable and within its limit."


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


def _pack(repo: Repo) -> Iterator[Diagnostic]:
    yield Diagnostic("engine", **vars(verification.verify_engine(repo)))
    found = [
        Diagnostic("pack", **vars(verdict)) for verdict in verification.verify_pack_files(repo)
    ]
    yield from found or [Diagnostic("pack", "ok", "The other files are as `init` wrote them.")]


def _policy(repo: Repo, fix: bool) -> Diagnostic:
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
        return Diagnostic("policy", "ok", f"{current.SOURCE} is sound, and compiled.")
    if not fix:
        stale = f"{current.COMPILED} does not match {current.SOURCE}."
        return Diagnostic("policy", "problem", stale, repo.command("check", "--fix"))
    current.store_compiled(repo, pretty_json.dump(compiled))
    return Diagnostic("policy", "ok", f"Compiled {current.COMPILED}. Commit it.")


def _instructions(repo: Repo, policy: Policy, fix: bool, now: float) -> Iterator[Diagnostic]:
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
    sound = all(finding.status != "problem" for finding in found)
    return [*found, Diagnostic(check, "ok", fine)] if sound else found


def _problems(check: str, messages: Iterable[str]) -> list[Diagnostic]:
    # A YAML error may quote the file.
    return [Diagnostic(check, "problem", printable(message)) for message in messages]


def _memory(repo: Repo, now: float) -> list[Diagnostic]:
    subjects = runner.targets(repo, current.load(repo, retry=True), now)
    timeless = [check for check in runner.all_checks() if check.in_ci]
    return [
        Diagnostic("memory", found.check.in_ci or "note", found.detail.message, found.check.advice)
        for found in runner.run_checks(subjects, timeless)
    ]


def _findings(repo: Repo, fix: bool, now: float) -> Iterator[Diagnostic]:
    policy = current.load(repo, retry=True)
    yield from _problems("rules", policy.unsupported)
    yield from _problems("constitution", document.find_problems(repo, policy))
    if not policy.problem:  # else this is not the policy that the team means
        yield from _instructions(repo, policy, fix, now)
    for label, find_problems in features.checks():
        yield from _problems(label, find_problems(repo, policy))
    skills = _problems("skills", definition_checks.skill_errors(repo, _read_yaml))
    yield from _or_ok("skills", skills, "Every skill's front matter is valid.")
    agents = _problems("agents", definition_checks.agent_errors(repo, _read_yaml))
    agents += [Diagnostic("agents", "note", note) for note in definition_checks.agent_notes(repo)]
    yield from _or_ok("agents", agents, "Every agent file's front matter is valid.")
    yield from _or_ok("memory", _memory(repo, now), _MEMORY_IS_FINE)


def _all(repo: Repo, fix: bool, now: float) -> Iterator[Diagnostic]:
    yield from _pack(repo)
    yield _policy(repo, fix)
    yield from _findings(repo, fix, now)


def _without_libraries(repo: Repo, why: Diagnostic, now: float) -> Iterator[Diagnostic]:
    yield from _pack(repo)
    if not current.is_compiled(repo):
        stale = f"{current.COMPILED} does not match {current.SOURCE}."
        yield Diagnostic("policy", "problem", stale, repo.command("check", "--fix"))
    yield from _or_ok("memory", _memory(repo, now), _MEMORY_IS_FINE)
    yield why


def _of_staged_policy(repo: Repo, index: Repo, with_libraries: bool) -> Diagnostic | None:
    fix = f"Run {repo.command('check', '--fix')}, and stage {current.COMPILED} too."
    if with_libraries:
        found = _policy(index, fix=False)
        return Diagnostic(found.check, found.status, found.message, found.fix and fix)
    stale = f"{current.COMPILED} does not match {current.SOURCE}."
    return None if current.is_compiled(index) else Diagnostic("policy", "problem", stale, fix)


def _of_commit(repo: Repo, options: Options, now: float) -> Iterator[Diagnostic]:
    """What is wrong elsewhere must not hold a commit up: an agent could not even mend it."""
    paths, policy = [*_staged_paths(repo), *options.paths], current.load(repo)

    def touches(*places: str) -> bool:
        return any(f"{path}/".startswith(f"{place}/") for path in paths for place in places)

    def is_named(finding: Diagnostic) -> bool:
        return any(path in finding.message for path in paths)

    if not (touches(".github", ".claude", "cron.json", policy.memory_root) or policy.governs_data):
        return
    with_libraries = libraries.switch_interpreter(_LIBRARIES, repo, options.argv)
    if touches(*PACK_PLACES):
        with pack(repo) as index:
            if not files.list_dir(index.path(PACK)):
                return  # the pack is not committed yet, or this commit removes it
            whole = touches(pack_layout.ENGINE, pack_layout.MANIFEST)
            yield from (finding for finding in _pack(index) if whole or is_named(finding))
            if touches(*POLICY):
                yield from filter(None, [_of_staged_policy(repo, index, with_libraries)])
    rest = _findings(repo, False, now) if with_libraries else _memory(repo, now)
    yield from filter(is_named, rest)


def run(options: Options) -> int:
    if options.paths and not options.staged:
        options.wrong_usage("a PATH needs --staged")
    repo = locate_pack(options.launcher)
    if options.staged:
        found = _of_commit(repo, options, time.time())
        problems = [finding for finding in found if finding.status == "problem"]
        return report(problems, options.json) if problems or options.json else 0
    if repo.launcher and verification.verify_engine(repo).status == "problem":
        return report(_pack(repo), options.json)  # all else would rest on that engine
    try:
        install_libraries.ensure(_LIBRARIES, repo, options.argv)
    except Refusal as refusal:
        if options.fix:
            raise
        # A failed install must fail a CI job, but an agent has done nothing wrong.
        failed = install_libraries.may_install(repo)
        message = f"The policy's content, skills and agents were not checked. {refusal}"
        why = Diagnostic("libraries", "problem" if failed else "note", message)
        return report(_without_libraries(repo, why, time.time()), options.json)
    if options.fix:
        manifest.refuse_newer(repo, "check", "--fix")
    return report(_all(repo, options.fix, time.time()), options.json)


POLICY = (current.SOURCE, current.COMPILED, rule_files.FOLDER)
PACK_PLACES = (
    *(PACK, rule_files.FOLDER, pack_layout.HOOKS, ".github/extensions/tierkeep"),
    *(".github/skills", pack_layout.WORKFLOW),
)


def _staged_paths(repo: Repo) -> list[str]:
    """Git names the commit's own index in the environment, where it has one."""
    arguments = ("diff", "--cached", "--name-only", "--no-renames", "-z")
    return processes.git_listing(repo.root, *arguments)


@contextmanager
def pack(repo: Repo) -> Iterator[Repo]:
    """A scratch copy of the index's pack. Its launcher is that of the real one."""
    names = processes.git_listing(repo.root, "ls-files", "-z", "--", *PACK_PLACES)
    with tempfile.TemporaryDirectory(prefix="tierkeep-") as folder:
        argv = processes.read_only_git(repo.root, "checkout-index", "-z", "--stdin")
        argv.append(f"--prefix={folder}/")
        done = processes.run(argv, stdin=os.fsencode("\0".join([*names, ""])))
        if done.returncode:
            raise Refusal(f"What is staged cannot be read: {processes.error_tail(done)}")
        yield Repo(folder, repo.launcher)
