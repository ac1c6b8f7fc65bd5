"""Asking a person who may not be there."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.policy.model import Policy
    from tierkeep.workspace.repo import Repo


def demand(
    repo: Repo,
    policy: Policy,
    agent: str,
    what: object,
    now: float,
    *,
    summary: str,
    fallback: str,
    detail: str = "",
) -> None:
    """Use up a person's grant for exactly `what`, or file a request and raise Refusal.

    `summary` completes "asked to ...". The refusal says whether the request waits, was refused or
    has timed out, and what to do instead.
    """
    raise NotImplementedError
