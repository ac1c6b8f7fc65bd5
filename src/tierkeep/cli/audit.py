"""`tierkeep audit`."""

from __future__ import annotations

import json
import time
from argparse import ArgumentParser
from collections import Counter
from typing import TYPE_CHECKING

from tierkeep.approvals.human_check import require_human
from tierkeep.audit import runner
from tierkeep.cli import terminal
from tierkeep.cli.shared_arguments import Options
from tierkeep.cli.terminal import progress
from tierkeep.guard.rollback import trusted_writes
from tierkeep.memory import refresh
from tierkeep.policy import current
from tierkeep.workspace.repo import locate_pack
from tierkeep.workspace.text.sanitizer import printable

if TYPE_CHECKING:
    from tierkeep.audit.model import AuditCheck
    from tierkeep.cli.terminal.widgets import Screen

_LABEL_WIDTH = 7


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--agent", metavar="NAME", help="audit this agent only")
    parser.add_argument(
        "--fix",
        action="store_true",
        help="create missing files and headings, and archive what is over a limit",
    )
    parser.add_argument("--json", action="store_true", help="report as JSON")


def _summary(findings: list[runner.AuditFinding]) -> str:
    counts = Counter(finding.check.severity for finding in findings)
    listed = ", ".join(f"{count} {severity}" for severity, count in counts.items())
    return f"Findings: {listed}." if findings else "No findings."


def _print(fixes: list[tuple[str, str]], findings: list[runner.AuditFinding]) -> None:
    for label, message in fixes:
        print(f"{label:<8} {printable(message)}")
    for finding in findings:
        check = finding.check
        print(f"{check.severity:<8} {check.name}: {printable(finding.detail.message)}")
        print(f"{'':<8} Fix: {check.advice}")
    print(_summary(findings))


def _draw(
    screen: Screen, fixes: list[tuple[str, str]], findings: list[runner.AuditFinding]
) -> None:
    """Print each check once, with its advice. The table is last, so that it stays on screen."""
    for label, message in fixes:
        screen.row([(screen.graded(label), _LABEL_WIDTH)], [message])
    if fixes:
        screen.say("")
    by_check: dict[AuditCheck, list[runner.AuditFinding]] = {}
    for finding in findings:
        by_check.setdefault(finding.check, []).append(finding)
    rows = []
    for check, found in by_check.items():
        severity, agents = screen.graded(check.severity), {f.agent for f in found if f.agent}
        rows.append((severity, check.name, f"{len(found):,}", f"{len(agents):,}"))
        screen.print(screen.joined(severity, screen.text(check.name, "bold")))
        screen.row([("", 0)], [finding.detail.message for finding in found], check.advice)
        screen.say("")
    if rows:
        screen.print(*screen.table(("severity", "check", "findings", "agents"), rows, left=2))
    screen.say(_summary(findings), "bold")


def run(options: Options) -> int:
    repo, now = locate_pack(options.launcher), time.time()
    policy = current.load(repo)
    refresh.refresh_all(repo, policy, now)
    fixed: list[str] = []
    refused: list[str] = []
    if options.fix:
        require_human("fixes every agent's memory", "Inside Copilot, use memory_maintain.")
        trusted_writes.check_before_write(repo, now)
        with progress.over_agents("Fixing", repo, policy, options.agent) as shown:
            targets = runner.targets(repo, policy, now, options.agent)
            fixed, refused = runner.apply_fixes(shown.counting(targets))
    with progress.over_agents("Auditing", repo, policy, options.agent) as shown:
        targets = runner.targets(repo, policy, now, options.agent)
        findings = runner.run_checks(shown.counting(targets))
    fixes = [("fixed", message) for message in fixed] + [
        ("refused", message) for message in refused
    ]
    if options.json:
        found = [finding.as_json() for finding in findings]
        print(json.dumps({"ok": not found, "findings": found, "fixed": fixed, "refused": refused}))
    elif screen := terminal.screen():
        _draw(screen, fixes, findings)
    else:
        _print(fixes, findings)
    return int(bool(findings))
