"""`tierkeep check`."""

from __future__ import annotations

import time
from argparse import ArgumentParser
from collections.abc import Iterable, Iterator
from importlib import import_module

from tierkeep.audit import definitions, running
from tierkeep.cli.findings import Finding, printable, report
from tierkeep.cli.parser import Options
from tierkeep.governance import constitution, instructions
from tierkeep.install import instructing, namesakes, prettyjson
from tierkeep.policy import current, hookflows
from tierkeep.policy.model import Policy
from tierkeep.workspace import files, jsontext, libraries
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo, locate_pack

# Each has `faults(repo, policy)`, and may import libraries that are yet to be found.
_PARTS = {
    "data": "governance.data",
    "schedules": "fleet.cron.reports",
    "checkin": "fleet.checkin.discovery",
    "tasks": "fleet.tasks",
    "pipelines": "fleet.pipelines.control",
    "teams": "fleet.teams.overview",
    "mesh": "fleet.mesh.operations",
}


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--fix", action="store_true", help="compile policy.yml, and write what derives from it"
    )
    parser.add_argument("--json", action="store_true", help="report as JSON")


def _policy(repo: Repo, fix: bool) -> Finding:
    from tierkeep.install.compiler import compile_policy

    source = files.read(repo.path(current.SOURCE))
    if source is None:
        return Finding("policy", "problem", f"{current.SOURCE} is missing.", repo.command("init"))
    try:
        compiled = compile_policy(source, hookflows.read(repo), namesakes.recorded(repo))
    except Refusal as refusal:
        return Finding("policy", "problem", str(refusal))
    if compiled == jsontext.read_object(repo.path(current.COMPILED)):
        return Finding("policy", "ok", f"{current.SOURCE} is sound, and compiled.")
    if not fix:
        stale = f"{current.COMPILED} does not match {current.SOURCE}."
        return Finding("policy", "problem", stale, repo.command("check", "--fix"))
    current.store_compiled(repo, prettyjson.dump(compiled))
    return Finding("policy", "ok", f"Compiled {current.COMPILED}. Commit it.")


def _instructions(repo: Repo, policy: Policy, fix: bool, now: float) -> Iterator[Finding]:
    try:
        if fix and instructing.update(repo, policy, now):
            yield Finding("instructions", "ok", f"Updated {instructions.FILE}. Commit it.")
        elif instructions.due(repo, policy) is not None:
            stale = f"The guard's rules in {instructions.FILE} do not match the policy."
            yield Finding("instructions", "problem", stale, repo.command("check", "--fix"))
    except Refusal as refusal:
        yield Finding("instructions", "problem", str(refusal))


def _read_yaml(name: str, source: bytes) -> object:
    from tierkeep.governance.yamlfile import YamlFile

    return YamlFile(name, source).value


def _or_ok(check: str, found: list[Finding], fine: str) -> list[Finding]:
    sound = all(finding.status != "problem" for finding in found)
    return [*found, Finding(check, "ok", fine)] if sound else found


def _problems(check: str, messages: Iterable[str]) -> list[Finding]:
    # A YAML error may quote the file.
    return [Finding(check, "problem", printable(message)) for message in messages]


def _memory(repo: Repo, now: float) -> list[Finding]:
    subjects = running.subjects(repo, current.load(repo, retry=True), now)
    timeless = [check for check in running.every_check() if check.in_ci]
    return [
        Finding("memory", found.check.in_ci or "note", found.flaw.message, found.check.advice)
        for found in running.examine(subjects, timeless)
    ]


def _findings(repo: Repo, fix: bool, now: float) -> Iterator[Finding]:
    yield _policy(repo, fix)
    policy = current.load(repo, retry=True)
    yield from _problems("rules", policy.unsupported)
    yield from _problems("constitution", constitution.faults(repo, policy))
    if not policy.problem:  # else this is not the policy that the team means
        yield from _instructions(repo, policy, fix, now)
    for check, module in _PARTS.items():
        yield from _problems(check, import_module(f"tierkeep.{module}").faults(repo, policy))
    skills = _problems("skills", definitions.skill_faults(repo, _read_yaml))
    yield from _or_ok("skills", skills, "Every skill's front matter is valid.")
    agents = _problems("agents", definitions.agent_faults(repo, _read_yaml))
    agents += [Finding("agents", "note", note) for note in definitions.agent_notes(repo)]
    yield from _or_ok("agents", agents, "Every agent file's front matter is valid.")
    fine = "Every tier is readable and within its limit."
    yield from _or_ok("memory", _memory(repo, now), fine)


def run(options: Options) -> int:
    repo = locate_pack(options.launcher)
    libraries.require((*libraries.POLICY, "cronsim"), repo, options.argv)
    return report(_findings(repo, options.fix, time.time()), options.json)
