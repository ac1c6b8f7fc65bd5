"""Every agent's figures and findings, kept until its files change, since an audit takes seconds."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from tierkeep.audit import runner, statistics
from tierkeep.audit.model import AuditTarget
from tierkeep.dashboard.background_work import Backlog
from tierkeep.dashboard.error_boundary import Broken, attempt
from tierkeep.features.cron import cron_file
from tierkeep.memory import citations, events, file_names, store, tiers
from tierkeep.memory.notes import selection
from tierkeep.policy import agents
from tierkeep.policy.model import NOTES, Policy
from tierkeep.workspace import clock, files
from tierkeep.workspace.repo import Repo

# Up to so many changed agents are read for a page, in about 10 ms each. More go to the backlog.
AT_ONCE = 12
# Some findings come with time alone.
_FRESH_FOR = 15 * clock.MINUTE
_MAX_EVENTS = 100
_OWN_FILES = (*[tier.file for tier in tiers.TIERS.values()], events.FILE)


@dataclass
class AgentStatus:
    """`agent` is empty for the shared files. `signatures` are of the files that it rests on."""

    agent: str
    at: float
    settings: object
    signatures: dict[str, list[int]]
    figures: statistics.AgentMetrics | None = None
    findings: list[runner.AuditFinding] = field(default_factory=list)
    events: list[tuple[float, str]] = field(default_factory=list)
    problem: str = ""


@dataclass(frozen=True)
class StatusSnapshot:
    """`behind` counts the agents whose status is out of date, or `unread` and so missing."""

    reports: list[AgentStatus]
    unread: list[str]
    behind: int
    defined: dict[str, agents.AgentFile]


def _scheduled(repo: Repo) -> set[str]:
    try:
        return cron_file.scheduled_agents(repo)
    except ValueError:
        return set()  # which the audit reports


def _settings(policy: Policy, agent: str, scheduled: set[str]) -> object:
    return policy.memory_root, policy.limits, agent in policy.per_clone, agent in scheduled


def _with_entry(target: AuditTarget, finding: runner.AuditFinding) -> runner.AuditFinding:
    """Some checks name only a line or a note's file. A page links to the entry that is there."""
    place = finding.detail
    if place.entry:
        return finding
    entries = [e for path, doc in target.documents() if path == place.path for e in doc.entries]
    if not target.agent and place.path.endswith(f"/{file_names.PROJECT}"):
        entries = selection.local_entries(target.memory, "", ())
    ids = [entry.id for entry in entries if entry.start < place.line <= entry.end]
    ids += [note.id for path, note in target.notes.items() if path == place.path]
    return replace(finding, detail=replace(place, entry=ids[0])) if ids else finding


class StatusCache:
    def __init__(self, repo: Repo, backlog: Backlog) -> None:
        self.repo = repo
        self._backlog = backlog
        self._reports: dict[str, AgentStatus] = {}

    def _signatures(self, names: list[str]) -> dict[str, list[int]]:
        paths = [os.path.join(self.repo.root, name) for name in names]
        return {path: files.signature(path) for path in paths}

    def refresh(
        self, policy: Policy, agent: str, scheduled: set[str] | None = None
    ) -> tuple[AuditTarget | None, AgentStatus]:
        """Read one agent now."""
        scheduled = _scheduled(self.repo) if scheduled is None else scheduled
        root = policy.memory_root
        if agent:
            names = [f"{root}/{agent}/{name}" for name in (*_OWN_FILES, NOTES)]
        else:
            names = [f"{root}/{file_names.PROJECT}", f"{root}/{file_names.USER}", cron_file.FILE]
        # A save in another work tree changes local memory, and leaves this one's views as they are.
        memory = store.AgentMemory(self.repo, policy, agent)
        names += [memory.resolve(name) for name in names if policy.is_view(name)]
        # Taken before the reading, so that a change during it is seen the next time.
        settings, signatures = _settings(policy, agent, scheduled), self._signatures(names)
        report = AgentStatus(agent, time.time(), settings, signatures)

        def read() -> AuditTarget:
            target = AuditTarget(self.repo, policy, agent, report.at, scheduled=agent in scheduled)
            cites = [c for _, d in target.documents() for e in d.entries for c in e.cites]
            signatures.update(
                self._signatures([citations.path_of(c) for c in cites if "\0" not in c])
            )
            report.findings = [_with_entry(target, one) for one in runner.run_checks([target])]
            report.figures = statistics.measure_files(target, report.findings) if agent else None
            report.events = events.latest(target.log, _MAX_EVENTS)
            return target

        target = attempt(read)
        report.problem = target.cause if isinstance(target, Broken) else ""
        self._reports[agent] = report
        return None if isinstance(target, Broken) else target, report

    def _has_changed(self, agent: str, settings: object) -> bool:
        report = self._reports.get(agent)
        if report is None or report.settings != settings:
            return True
        return any(files.signature(path) != was for path, was in report.signatures.items())

    def _refresh_job(self, policy: Policy, names: list[str], scheduled: set[str]) -> Iterator[None]:
        began = time.time()
        for name in names:
            if name not in self._reports or self._reports[name].at <= began:
                self.refresh(policy, name, scheduled)
                yield

    def snapshot(self, policy: Policy, at_once: int = AT_ONCE) -> StatusSnapshot:
        defined = {agent.name: agent for agent in agents.load_all(self.repo)}
        known = store.known_agents(self.repo, policy)
        names = ["", *[n for n in known if n not in defined or defined[n].has_memory]]
        scheduled = _scheduled(self.repo)
        changed = [n for n in names if self._has_changed(n, _settings(policy, n, scheduled))]
        later = changed if len(changed) > at_once else []
        fresh = {} if later else {n: self.refresh(policy, n, scheduled)[1] for n in changed}
        held, now = self._reports | fresh, time.time()
        reports = [held[name] for name in names if name in held]
        aged = [report for report in reports if now - report.at > _FRESH_FOR]
        if due := list(dict.fromkeys(later + [report.agent for report in aged])):
            self._backlog.add("status", self._refresh_job(policy, due, scheduled), first=True)
        overnight = [report.agent for report in aged if clock.day(report.at) != clock.day(now)]
        unread = [name for name in later if name and name not in held]
        return StatusSnapshot(reports, unread, len({*later, *overnight} - {""}), defined)
