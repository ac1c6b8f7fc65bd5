"""The gate that the git tools call before a commit: it applies `changes` and `publishing`."""

from __future__ import annotations

from collections.abc import Sequence

from tierkeep.features.gates import reviews
from tierkeep.features.gates.commit_requirements import CommitRequirements
from tierkeep.features.gates.staged_change import StagedChange, classify
from tierkeep.git.client import Env
from tierkeep.git.commit_checks import AfterCommit
from tierkeep.git.context import GitContext, GitResult
from tierkeep.workspace.errors import Refusal

_NOTHING = "Nothing was committed."


def _check_publishing(requirements: CommitRequirements) -> list[str]:
    """Return the files for which the publishing gate requires a review."""
    if not (section := requirements.context.policy.publishing):
        return []
    # This needs libraries, which a policy with only `changes` must not depend on.
    from tierkeep.features.gates.publishing.gate import PublishingGate

    gate = PublishingGate(requirements.change, section)
    public = gate.public(requirements.change.changed)
    gate.refuse_problems(public, f"{_NOTHING} This cannot be published.", web=section["web_links"])
    gate.require_approvals(requirements, public)
    unreviewed = gate.to_review(requirements, public)
    requirements.require_review(reviews.REVIEW, unreviewed, section["reviewers"])
    return public if section["review"] else []


def check_commit(
    context: GitContext, env: Env, parent: str | None, others: Sequence[str], base: str | None
) -> AfterCommit:
    """Raise a Refusal that lists every plan, review and approval that the commit lacks."""
    change = StagedChange(context, env, others, base)
    requirements, opening = CommitRequirements(change), _NOTHING
    reviewed = _check_publishing(requirements)
    details: GitResult = {}
    if section := context.policy.changes:
        change_class, why, needs, names = classify(section, change.sizes(parent))
        details["class"] = change_class
        opening += f" This change is {change_class}: {why}."
        if reviews.PLAN in needs:
            requirements.require_plan(names, parent)
        if reviews.REVIEW in needs:
            requirements.require_review(reviews.REVIEW, [n for n in names if n not in reviewed], [])
        if reviews.SAFETY in needs:
            requirements.require_review(reviews.SAFETY, names, section["critical"]["reviewers"])
    if requirements.missing:
        if requirements.requests:
            details["requests"] = requirements.requests
        raise Refusal("\n".join([opening, *requirements.missing]), **details)

    def after_commit() -> GitResult:
        requirements.consume()
        return details

    return after_commit
