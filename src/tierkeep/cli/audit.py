"""`tierkeep audit`."""

from __future__ import annotations

import json
import time
from argparse import ArgumentParser
from collections import Counter

from tierkeep.approvals.people import only_a_person
from tierkeep.audit import running
from tierkeep.cli.findings import printable
from tierkeep.cli.parser import Options
from tierkeep.guard import governed
from tierkeep.policy import current
from tierkeep.workspace import journal
from tierkeep.workspace.repo import locate_pack


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--agent", metavar="NAME", help="audit this agent only")
    parser.add_argument(
        "--fix",
        action="store_true",
        help="create missing files and headings, and archive what is over a limit",
    )
    parser.add_argument("--json", action="store_true", help="report as JSON")


def _show(findings: list[running.Finding]) -> None:
    for finding in findings:
        check = finding.check
        print(f"{check.severity:<8} {check.name}: {printable(finding.flaw.message)}")
        print(f"{'':<8} Fix: {check.advice}")
    counts = Counter(finding.check.severity for finding in findings)
    listed = ", ".join(f"{count} {severity}" for severity, count in counts.items())
    print(f"Findings: {listed}." if findings else "No findings.")


def run(options: Options) -> int:
    repo, now = locate_pack(options.launcher), time.time()
    policy = current.load(repo)
    journal.recover(repo)
    if options.fix:
        only_a_person("mends every agent's memory", "Inside Copilot, use memory_maintain.")
        governed.before_a_write(repo, now)
    fixed, refused = running.mend(
        running.subjects(repo, policy, now, options.agent) if options.fix else ()
    )
    findings = running.examine(running.subjects(repo, policy, now, options.agent))
    if options.json:
        found = [finding.as_json() for finding in findings]
        print(json.dumps({"ok": not found, "findings": found, "fixed": fixed, "refused": refused}))
    else:
        for label, messages in (("fixed", fixed), ("refused", refused)):
            for message in messages:
                print(f"{label:<8} {printable(message)}")
        _show(findings)
    return int(bool(findings))
