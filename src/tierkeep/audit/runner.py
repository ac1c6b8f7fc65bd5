"""Putting every agent's memory through the checks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tierkeep.audit.checks import CHECKS
from tierkeep.audit.model import SEVERITIES, AuditCheck, AuditTarget, Finding
from tierkeep.features.cron import cron_file
from tierkeep.memory import store
from tierkeep.policy import agents
from tierkeep.policy.model import Policy
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo


@dataclass(frozen=True)
class AuditFinding:
    check: AuditCheck
    agent: str
    flaw: Finding

    def as_json(self) -> dict[str, object]:
        return {
            "check": self.check.name,
            "severity": self.check.severity,
            "agent": self.agent or None,
            "path": self.flaw.path,
            "line": self.flaw.line or None,
            "entry": self.flaw.entry or None,
            "message": self.flaw.message,
            "fix": self.check.advice,
        }


def all_checks() -> list[AuditCheck]:
    return list(CHECKS.values())


def subjects(
    repo: Repo, policy: Policy, now: float, agent: str | None = None
) -> Iterator[AuditTarget]:
    """One agent, or else the shared files and every agent."""
    try:
        scheduled = cron_file.scheduled_agents(repo)
    except ValueError:
        scheduled = set()  # which has a check of its own
    for name in (
        [store.for_agent(repo, policy, agent).agent]
        if agent
        else ["", *store.agents_with_memory(repo, policy)]
    ):
        if name != agent or agents.has_memory(repo, name):
            yield AuditTarget(repo, policy, name, now, scheduled=name in scheduled)


def run_checks(
    audited: Iterable[AuditTarget], wanted: list[AuditCheck] | None = None
) -> list[AuditFinding]:
    """Worst first."""
    wanted = all_checks() if wanted is None else wanted
    found = [
        AuditFinding(check, subject.agent, flaw)
        for subject in audited
        for check in wanted
        for flaw in check.run(subject)
    ]
    return sorted(
        found, key=lambda f: (SEVERITIES.index(f.check.severity), f.flaw.path, f.flaw.line)
    )


def apply_fixes(audited: Iterable[AuditTarget]) -> tuple[list[str], list[str]]:
    """What was done, and what was refused. One agent's refusal does not stop the others."""
    done: list[str] = []
    refused: list[str] = []
    known = all_checks()
    for subject in audited:
        for check in known:
            if check.fix and any(True for _ in check.run(subject)):
                try:
                    done += check.fix(subject)
                except Refusal as refusal:
                    refused.append(str(refusal))
    return done, refused
