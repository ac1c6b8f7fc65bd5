"""`tierkeep check`."""

from __future__ import annotations

from argparse import ArgumentParser
from collections.abc import Iterator

from tierkeep.cli.findings import Finding, report
from tierkeep.cli.parser import Options
from tierkeep.install import prettyjson
from tierkeep.memory import rendering, store, tiers
from tierkeep.policy import current
from tierkeep.secrets import credentials, hidden
from tierkeep.workspace import baseline, decoding, files, jsontext, libraries
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo, locate_pack


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--fix", action="store_true", help="compile policy.yml into policy.json")
    parser.add_argument("--json", action="store_true", help="report as JSON")


def _policy(repo: Repo, fix: bool) -> Finding:
    from tierkeep.install.compiler import compile_policy

    source = files.read(repo.path(current.SOURCE))
    if source is None:
        return Finding("policy", "problem", f"{current.SOURCE} is missing.", repo.command("init"))
    try:
        compiled = compile_policy(source)
    except Refusal as refusal:
        return Finding("policy", "problem", str(refusal))
    if compiled == jsontext.read_object(repo.path(current.COMPILED)):
        return Finding("policy", "ok", f"{current.SOURCE} is sound, and compiled.")
    if not fix:
        stale = f"{current.COMPILED} does not match {current.SOURCE}."
        return Finding("policy", "problem", stale, repo.command("check", "--fix"))
    baseline.write(repo, current.COMPILED, prettyjson.dump(compiled), made_from=current.SOURCE)
    return Finding("policy", "ok", f"Compiled {current.COMPILED}. Commit it.")


def _faults(memory: store.Memory, tier: tiers.Tier) -> Iterator[str]:
    try:
        stored = memory.read(tier)
    except Refusal as refusal:
        yield str(refusal)
        return
    yield from rendering.warnings(stored)
    text = decoding.legible(stored.document.text).replace("\r\n", "\n").replace("\r", "\n")
    for found, wording in (
        (credentials.find(text), ""),
        (hidden.find(text), "the hidden character "),
    ):
        if found:
            line = text.count("\n", 0, found[1]) + 1
            yield f"{stored.path}, line {line}, holds {wording}{found[0]}. Take it out."


def _findings(repo: Repo, fix: bool) -> Iterator[Finding]:
    yield _policy(repo, fix)
    policy = current.load(repo, retry=True)
    names = store.names(repo, policy)
    faults = [
        fault
        for name in names
        for tier in tiers.TIERS.values()
        for fault in _faults(store.Memory(repo, policy, name), tier)
    ]
    yield from [Finding("memory", "problem", fault) for fault in faults]
    if not faults:
        whose = "1 agent" if len(names) == 1 else f"{len(names)} agents"
        yield Finding("memory", "ok", f"The tiers of {whose} are readable and within their limits.")


def run(options: Options) -> int:
    repo = locate_pack(options.launcher)
    libraries.require(libraries.POLICY, repo, options.argv)
    return report(_findings(repo, options.fix), options.json)
