"""What a commit still lacks, and what it will use up once it is made."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from tierkeep.approvals import escalation, requests
from tierkeep.features.gates import authors, reviews
from tierkeep.features.gates.staged_change import Proposal
from tierkeep.policy import agents
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import list_names, one_line, sanitize

_MOST_PATHS = 20


class CommitRequirements:
    """Nothing is used up before `consume`, so a check or a failed commit costs no grant."""

    def __init__(self, proposal: Proposal, agent: str = "", *, commits: bool = True) -> None:
        self.proposal, self.tree = proposal, proposal.tree
        self.agent = agent or self.tree.agent
        # A reviewer may check a page too, and does not become its author by that.
        self._kind = reviews.SUBMISSION if commits else reviews.CHECKED
        self.lacking: list[str] = []
        self.requests: list[str] = []
        self._grants: list[requests.ApprovalRequest] = []
        self._plans: list[reviews.ReviewRecord] = []

    def _call(self, **arguments: object) -> str:
        return sanitize(self.tree.format_call("review_record", **arguments), 8000)

    def _standing(self, what: object) -> requests.ApprovalRequest | None:
        """The question is about the files, so it is put once, whichever agent comes upon it."""
        home, now, found = self.tree.home, self.tree.now, []
        for agent in dict.fromkeys([self.agent, agents.DEFAULT, *agents.paths(home)]):
            with suppress(Refusal):  # that agent has not asked, or it was long ago
                found.append(
                    requests.find(home, requests.ApprovalRequest("approval", agent, what).id, now)
                )
        standing = [request for request in found if request.stands(now)]
        return min(standing, key=lambda request: request.answer != "granted", default=None)

    def person(self, what: object, summary: str, fallback: str, detail: str = "") -> None:
        tree, standing = self.tree, self._standing(what)
        if standing and standing.answer == "granted":
            self._grants.append(standing)
            return
        agent = standing.agent if standing else self.agent
        try:
            escalation.require_approval(
                tree.home,
                tree.policy,
                agent,
                what,
                tree.now,
                summary=summary,
                fallback=fallback,
                detail=detail,
            )
        except Refusal as refusal:
            self.lacking.append(str(refusal))
            self.requests += [str(refusal.details.get("request", ""))]

    def _is_spent(self, plan: reviews.ReviewRecord, parent: str | None) -> bool:
        """A commit that is amended or taken back frees its plan."""
        if not (plan.spent_on and parent):
            return False
        return (
            self.tree.attempt("merge-base", "--is-ancestor", plan.spent_on, parent).returncode != 1
        )

    def plan(self, names: Sequence[str], parent: str | None) -> None:
        plans = [p for p in self.proposal.ledger.plans() if any(map(p.covers, names))]
        self._plans = [plan for plan in plans if not self._is_spent(plan, parent)]
        if left := [name for name in names if not any(p.covers(name) for p in self._plans)]:
            tops = sorted({name.partition("/")[0] for name in left})
            paths = next((some for some in (left, tops) if len(some) <= _MOST_PATHS), ["."])
            call = self._call(kind="plan", paths=paths, text="What changes, why, how it is tested")
            self.lacking.append(f"It needs a plan. Call {call}")

    def _eligible(self, names: Sequence[str], reviewers: Sequence[str]) -> list[str]:
        home, repo = self.tree.home, self.tree.repo
        wrote = {self.agent, *(authors.lookup(home, repo.path(name)) for name in names)}
        return [a for a in agents.paths(home) if a not in wrote and a in (reviewers or [a])]

    def review(self, kind: str, names: Sequence[str], reviewers: Sequence[str]) -> None:
        ledger, versions = self.proposal.ledger, self.proposal.versions(names)
        if not (left := ledger.unapproved(kind, versions, self.agent, reviewers)):
            return
        words, wanted = kind.replace("-", " "), self.proposal.versions(left)
        submission = ledger.submit(self._kind, self.agent, wanted)
        given = [r for name in left for r in ledger.verdicts(kind, name, versions[name])]
        if objections := [record for record in given if record.verdict == reviews.CHANGES]:
            self.lacking.append(
                f"The {words} asked for changes. Make them, then call again.\n"
                + sanitize(reviews.format_comments(objections), 2000)
            )
        elif eligible := self._eligible(left, reviewers):
            call = self._call(kind=kind, change=submission.id, verdict="approve", text="Findings")
            self.lacking.append(
                f"It needs a {words} of {list_names(left)} by another agent. Start one of these as "
                f"a sub-agent: {list_names(eligible, 10)}. It reads the files and calls {call}, or "
                "gives "
                'the verdict "changes". Any later edit needs a new review.'
            )
        else:
            summary = f"commit {list_names(left)}, for whose {words} there is no other agent"
            self.person(
                [kind, wanted], summary, "leave it uncommitted", one_line(" ".join(left), 4000)
            )

    def consume(self) -> None:
        """The commit has been made."""
        for request in self._grants:
            requests.consume_approval(self.tree.home, request, self.tree.now)
        for plan in self._plans:
            plan.spent_on = self.tree.head() or ""
            self.proposal.ledger.store(plan)
