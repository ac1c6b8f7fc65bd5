"""What the policy demands of a change before it is committed."""

from __future__ import annotations

from tierkeep.gitflow.repository import Env
from tierkeep.gitflow.tree import Tree


def before_commit(tree: Tree, env: Env) -> None:
    """`env` names the index that is about to be committed. Raises Refusal."""
