"""What the policy demands of a change before it is committed."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tierkeep.features.gates import reviews, staged_change
from tierkeep.features.gates.commit_requirements import CommitRequirements
from tierkeep.features.gates.staged_change import Proposal
from tierkeep.git import snapshots
from tierkeep.git.client import Env
from tierkeep.git.context import GitContext, Result
from tierkeep.git.safety_net import Paused
from tierkeep.policy.compiled import ChangesSection
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import list_names

# Call it once the commit is made. It gives what to add to the tool's result.
Passed = Callable[[], Result]
_OTHER_SIDES = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REBASE_HEAD")
_NOTHING = "Nothing was committed."


def are_on(tree: GitContext) -> bool:
    return bool(tree.policy.changes or tree.policy.publishing)


def _classed(
    proposal: Proposal, parent: str | None, section: ChangesSection
) -> staged_change.Classification:
    tree = proposal.tree
    base = [*proposal.others, parent][0] or tree.empty_tree()
    sizes = proposal.sizes(base)
    if proposal.others:
        sizes = [size for size in sizes if set(size.names).intersection(proposal.changed)]
    return staged_change.classify(section, sizes)


def _demand_publishing(demands: CommitRequirements) -> list[str]:
    """Returns the files of which it has demanded a review."""
    if not (part := demands.tree.policy.publishing):
        return []
    from tierkeep.features.gates.publishing.gate import PublishingGate

    gate = PublishingGate(demands.proposal, part)
    public = gate.public(demands.proposal.changed)
    gate.refuse_problems(public, f"{_NOTHING} This cannot be published.", web=part["web_links"])
    gate.demand_sources(demands, public)
    demands.review(reviews.REVIEW, gate.to_review(demands, public), part["reviewers"])
    return public if part["review"] else []


def _check(proposal: Proposal, parent: str | None) -> Passed:
    demands, opening = CommitRequirements(proposal), _NOTHING
    reviewed = _demand_publishing(demands)
    facts: Result = {}
    if section := proposal.tree.policy.changes:
        classed = _classed(proposal, parent, section)
        facts["class"] = classed.name
        opening += f" This change is {classed.name}: {classed.why}."
        experts = section["critical"]["reviewers"]
        if reviews.PLAN in classed.needs:
            demands.plan(classed.names, parent)
        if reviews.REVIEW in classed.needs:
            demands.review(reviews.REVIEW, [n for n in classed.names if n not in reviewed], [])
        if reviews.SAFETY in classed.needs:
            demands.review(reviews.SAFETY, classed.names, experts)
    if demands.lacking:
        asked = {"requests": demands.requests} if demands.requests else {}
        raise Refusal("\n".join([opening, *demands.lacking]), **facts, **asked)

    def passed() -> Result:
        demands.consume()
        return facts

    return passed


def before_commit(tree: GitContext, env: Env, *, amend: bool = False) -> Passed:
    """`env` names the index that is about to be committed. Raises Refusal.

    An amended commit is classed as a whole, or it could grow by one small step after another.
    """
    if not are_on(tree):
        return dict
    return _check(Proposal(tree, env), tree.find("HEAD^") if amend else tree.head())


def _not_the_agents(tree: GitContext) -> Sequence[str]:
    """What git made of the two sides by itself, where it says so, and the side that comes in.

    A revert has no such side: it is a new change, and may bring back what a person took out.
    """
    if tree.find("REVERT_HEAD"):
        return []
    merged = tree.ask("rev-parse", "--quiet", "--verify", "AUTO_MERGE^{tree}")
    other = next(filter(None, map(tree.find, _OTHER_SIDES)), None)
    return list(filter(None, (merged, other)))


def before_continuing(tree: GitContext) -> Passed:
    """Only what the agent has added to a merge, rebase or pick is its change."""
    if not are_on(tree) or not tree.under_way() or tree.conflicts():
        return dict
    proposal = Proposal(tree, None, _not_the_agents(tree))
    try:
        return _check(proposal, tree.head())
    except Refusal as refusal:
        unstaged = set(tree.differing()).intersection(proposal.changed)
        first = f"First stage {list_names(sorted(unstaged))} with dev_files. " if unstaged else ""
        # A reviewer must be able to read the files, so a revert is not taken back over this.
        message = f"{refusal}\n{first}{tree.ways_on()}"
        raise Paused(message, **refusal.details, stopped=tree.under_way()) from None


def refuse_snapshot(tree: GitContext, ref: str) -> None:
    """A stash or a discarded version is a commit that no gate has seen."""
    commit = tree.find(ref) if are_on(tree) else None
    if commit and snapshots.is_ours(tree, commit):
        raise Refusal(
            "Nothing was done: that is a stash, or files that were set aside. Bring them back with "
            "dev_stash or dev_files restore, and commit them with dev_commit."
        )
