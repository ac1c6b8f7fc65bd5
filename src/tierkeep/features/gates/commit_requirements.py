"""The plans, reviews and approvals that a commit needs."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from tierkeep.approvals import escalation, requests
from tierkeep.features.agent_kinds import dispatch_rules
from tierkeep.features.gates import authors, reviews
from tierkeep.features.gates.staged_change import StagedChange
from tierkeep.policy import agents
from tierkeep.policy.model import matches_patterns
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import list_names, one_line, sanitize

_MAX_PATHS = 20


class CommitRequirements:
    """Collects what a commit lacks in `missing`. Call `consume` once the commit has been made.

    Nothing is used up before then, so a check or a failed commit costs no plan or approval.
    """

    def __init__(self, change: StagedChange, agent: str = "", *, commits: bool = True) -> None:
        self.change, self.context = change, change.context
        self.agent = agent or self.context.agent
        # A reviewer may call content_check too, and must not become an author by doing so.
        self._kind = reviews.SUBMISSION if commits else reviews.CHECKED
        self.missing: list[str] = []
        self.requests: list[str] = []
        self._approvals: list[requests.ApprovalRequest] = []
        self._plans: list[reviews.ReviewRecord] = []

    def _offer_call(self, **arguments: object) -> str:
        return sanitize(self.context.format_call("review_record", **arguments), 8000)

    def _find_request(self, what: object) -> requests.ApprovalRequest | None:
        """Look at every agent's requests, so that a person is asked only once about some files."""
        home, now, found = self.context.home, self.context.now, []
        for agent in dict.fromkeys([self.agent, agents.DEFAULT, *agents.paths(home)]):
            request_id = requests.ApprovalRequest("approval", agent, what).id
            with suppress(Refusal):  # that agent has not asked, or it was long ago
                found.append(requests.find(home, request_id, now))
        current = [request for request in found if request.is_current(now)]
        return min(current, key=lambda request: request.answer != "granted", default=None)

    def require_approval(self, what: object, summary: str, fallback: str, detail: str = "") -> None:
        context, current = self.context, self._find_request(what)
        if current and current.answer == "granted":
            self._approvals.append(current)
            return
        agent = current.agent if current else self.agent
        try:
            escalation.require_approval(
                context.home,
                context.policy,
                agent,
                what,
                context.now,
                summary=summary,
                fallback=fallback,
                detail=detail,
            )
        except Refusal as refusal:
            self.missing.append(str(refusal))
            self.requests += [str(refusal.details.get("request", ""))]

    def escalate_if_rejected(self, name: str) -> bool:
        """Ask a person about a public file that has had all its rounds of fixes. Say if it has."""
        change, section = self.change, self.context.policy.publishing
        if not (section and section["review"] and matches_patterns(section["paths"], name, True)):
            return False
        rejections = change.store.rejections(name, change.bases([name])[name])
        if len(rejections) <= (rounds := section["rounds"]):
            return False
        summary = f"publish {name}, which was sent back again after {rounds} rounds of fixes"
        what, comments = ["publish", change.versions([name])], reviews.format_comments(rejections)
        self.require_approval(what, summary, "leave it unpublished", comments)
        return True

    def _is_spent(self, plan: reviews.ReviewRecord, parent: str | None) -> bool:
        """A plan can be used again if its commit is amended or undone."""
        if not (plan.spent_on and parent):
            return False
        outcome = self.context.try_run("merge-base", "--is-ancestor", plan.spent_on, parent)
        return outcome.returncode != 1

    def require_plan(self, names: Sequence[str], parent: str | None) -> None:
        plans = [p for p in self.change.store.plans() if any(map(p.covers, names))]
        self._plans = [plan for plan in plans if not self._is_spent(plan, parent)]
        if left := [name for name in names if not any(p.covers(name) for p in self._plans)]:
            top_folders = sorted({name.partition("/")[0] for name in left})
            paths = left if len(left) <= _MAX_PATHS else top_folders
            if len(paths) > _MAX_PATHS:
                paths = ["."]
            text = "What changes, why, how it is tested"
            call = self._offer_call(kind="plan", paths=paths, text=text)
            self.missing.append(f"It needs a plan. Call {call}")

    def _eligible_reviewers(self, names: Sequence[str], allowed: Sequence[str]) -> list[str]:
        home, repo = self.context.home, self.context.repo
        writers = {self.agent, *(authors.lookup(home, repo.path(name)) for name in names)}
        return [a for a in agents.paths(home) if a not in writers and (not allowed or a in allowed)]

    def require_review(self, kind: str, names: Sequence[str], reviewers: Sequence[str]) -> None:
        store, versions = self.change.store, self.change.versions(names)
        if not (left := store.unapproved(kind, versions, self.agent, reviewers)):
            return
        label, wanted = kind.replace("-", " "), self.change.versions(left)
        change_id = store.submit(self._kind, self.agent, wanted).id
        given = [r for name in left for r in store.verdicts(kind, name, versions[name])]
        if rejections := [record for record in given if record.verdict == reviews.CHANGES]:
            self.missing.append(
                f"The {label} asked for changes. Make them, then call again.\n"
                + sanitize(reviews.format_comments(rejections), 2000)
            )
            return
        eligible = self._eligible_reviewers(left, reviewers)
        home, policy = self.context.home, self.context.policy
        if startable := [
            a for a in eligible if dispatch_rules.may_dispatch(home, policy, self.agent, a)
        ]:
            call = self._offer_call(kind=kind, change=change_id, verdict="approve", text="Findings")
            self.missing.append(
                f"It needs a {label} of {list_names(left)} by another agent. Start one of these as "
                f"a sub-agent: {list_names(startable, 10)}. It reads the files and calls {call}, "
                'or gives the verdict "changes". Any later edit needs a new review.'
            )
        else:
            why = f"{self.agent} cannot start a reviewer" if eligible else "there is no other agent"
            summary = f"commit {list_names(left)}, for whose {label} {why}"
            if eligible:  # Whoever started this agent may start the reviewer, and spare the person.
                call = self._offer_call(
                    kind=kind, change=change_id, verdict="approve", text="Findings"
                )
                summary += f". Instead, {list_names(eligible, 5)} can review it with {call}"
            detail = one_line(" ".join(left), 4000)
            self.require_approval([kind, wanted], summary, "leave it uncommitted", detail)

    def consume(self) -> None:
        for request in self._approvals:
            requests.consume_approval(self.context.home, request, self.context.now)
        for plan in self._plans:
            plan.spent_on = self.context.head() or ""
            self.change.store.save(plan)
