"""The team's workflows that a commit or a push sets off."""

from __future__ import annotations

from tierkeep.gitflow.repository import Env
from tierkeep.gitflow.tree import Tree


def before_commit(tree: Tree, message: str, env: Env) -> None:
    """`env` names the index that is about to be committed. Raises Refusal."""
