"""Running an agent as a new Copilot process."""

from __future__ import annotations

from tierkeep.fleet.errands import Errand, Outcome, RunAgent
from tierkeep.workspace.repo import Repo


def runner(repo: Repo) -> RunAgent:
    def run(errand: Errand) -> Outcome:
        raise NotImplementedError

    return run
