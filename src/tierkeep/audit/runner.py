"""Runs the checks on agents' memory, and applies their fixes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tierkeep import features
from tierkeep.audit.checks import CHECKS
from tierkeep.audit.model import SEVERITIES, AuditCheck, AuditTarget, Finding
from tierkeep.memory import store
from tierkeep.policy import agents
from tierkeep.policy.model import Policy
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo


@dataclass(frozen=True)
class AuditFinding:
    check: AuditCheck
    agent: str
    detail: Finding

    def as_json(self) -> dict[str, object]:
        return {
            "check": self.check.name,
            "severity": self.check.severity,
            "agent": self.agent or None,
            "path": self.detail.path,
            "line": self.detail.line or None,
            "entry": self.detail.entry or None,
            "message": self.detail.message,
            "fix": self.check.advice,
        }


def all_checks() -> list[AuditCheck]:
    return list(CHECKS.values())


def targets(
    repo: Repo, policy: Policy, now: float, agent: str | None = None
) -> Iterator[AuditTarget]:
    """Yield the target for one agent, or else those for the shared files and every agent."""
    try:
        scheduled = features.scheduled_agents(repo)
    except ValueError:
        scheduled = set()  # The check `schedule` reports this.
    if agent:
        names = [store.for_agent(repo, policy, agent).agent]
    else:
        names = ["", *store.agents_with_memory(repo, policy)]
    for name in names:
        if name != agent or agents.has_memory(repo, name):
            yield AuditTarget(repo, policy, name, now, scheduled=name in scheduled)


def run_checks(
    audited: Iterable[AuditTarget], checks: list[AuditCheck] | None = None
) -> list[AuditFinding]:
    """Return the findings, most severe first."""
    checks = all_checks() if checks is None else checks
    findings = [
        AuditFinding(check, target.agent, finding)
        for target in audited
        for check in checks
        for finding in check.run(target)
    ]
    return sorted(
        findings, key=lambda f: (SEVERITIES.index(f.check.severity), f.detail.path, f.detail.line)
    )


def apply_fixes(audited: Iterable[AuditTarget]) -> tuple[list[str], list[str]]:
    """Return what was fixed and what was refused. A refusal does not stop other fixes."""
    fixed: list[str] = []
    refused: list[str] = []

    for target in audited:
        for check in all_checks():
            if check.fix and any(True for _ in check.run(target)):
                try:
                    fixed += check.fix(target)
                except Refusal as refusal:
                    refused.append(str(refusal))
    return fixed, refused
