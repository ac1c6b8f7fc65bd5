"""Putting every agent's memory through the checks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tierkeep.audit import schedule
from tierkeep.audit.checks import CHECKS
from tierkeep.audit.model import SEVERITIES, Check, Flaw
from tierkeep.audit.subject import Subject
from tierkeep.memory import store
from tierkeep.policy import agents
from tierkeep.policy.model import Policy
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo


@dataclass(frozen=True)
class Finding:
    check: Check
    agent: str
    flaw: Flaw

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


def every_check() -> list[Check]:
    return list(CHECKS.values())


def subjects(repo: Repo, policy: Policy, now: float, agent: str | None = None) -> Iterator[Subject]:
    """One agent, or else the shared files and every agent."""
    try:
        scheduled = schedule.scheduled(repo)
    except ValueError:
        scheduled = set()  # which has a check of its own
    for name in (
        [store.of(repo, policy, agent).agent] if agent else ["", *store.names(repo, policy)]
    ):
        if name != agent or agents.has_memory(repo, name):
            yield Subject(repo, policy, name, now, scheduled=name in scheduled)


def examine(audited: Iterable[Subject], wanted: list[Check] | None = None) -> list[Finding]:
    """Worst first."""
    wanted = every_check() if wanted is None else wanted
    found = [
        Finding(check, subject.agent, flaw)
        for subject in audited
        for check in wanted
        for flaw in check.look(subject)
    ]
    return sorted(
        found, key=lambda f: (SEVERITIES.index(f.check.severity), f.flaw.path, f.flaw.line)
    )


def mend(audited: Iterable[Subject]) -> tuple[list[str], list[str]]:
    """What was done, and what was refused. One agent's refusal does not stop the others."""
    done: list[str] = []
    refused: list[str] = []
    known = every_check()
    for subject in audited:
        for check in known:
            if check.mend and any(True for _ in check.look(subject)):
                try:
                    done += check.mend(subject)
                except Refusal as refusal:
                    refused.append(str(refusal))
    return done, refused
