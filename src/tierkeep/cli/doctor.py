"""`tierkeep doctor`."""

from __future__ import annotations

import itertools
from argparse import ArgumentParser

from tierkeep.cli import doctor_checks, doctor_live
from tierkeep.cli.findings import report
from tierkeep.cli.parser import Options
from tierkeep.workspace.repo import locate


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--live",
        action="store_true",
        help="also run your Copilot CLI on a scratch copy: offline, with no account and no tokens",
    )
    parser.add_argument("--json", action="store_true", help="report as JSON")


def run(options: Options) -> int:
    repo = locate(options.launcher)
    installed = doctor_checks.has_pack(repo)
    door = doctor_checks.detect_transport(repo)[0] if installed else None
    findings = doctor_checks.findings(repo, trust_needed=not options.live)
    if options.live and installed:
        findings = itertools.chain(
            findings, doctor_live.findings(repo, extension=door == "extension")
        )
    return report(findings, options.json, door=door)
