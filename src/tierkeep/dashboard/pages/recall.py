"""What recall has done for this clone, and what a session would be told."""

from __future__ import annotations

from tierkeep.admin import preview
from tierkeep.audit import payoff
from tierkeep.dashboard.error_boundary import attempt
from tierkeep.dashboard.request import PageRequest, page
from tierkeep.memory import refresh, store
from tierkeep.policy.agents import DEFAULT
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import one_line

# Reading the long-term memory of more agents than this would keep the page waiting.
_MAX_AGENTS = 100


def _told(req: PageRequest) -> tuple[str, list[str]]:
    memory = store.for_agent(req.repo, req.policy, req.query("agent") or DEFAULT)
    if prompt := req.query("prompt"):
        return preview.for_prompt(memory, prompt, req.now)
    if file := req.query("file"):
        if not (path := req.repo.relative(req.repo.path(file))):
            raise Refusal(f"{one_line(file)} is not a file in this repository.")
        return preview.for_file(memory, path, req.now)
    return preview.at_start(memory, req.now)


def _recall(req: PageRequest) -> dict[str, object]:
    every, agent = list(refresh.all_memories(req.repo, req.policy)), req.query("agent")
    if not agent and len(every) > _MAX_AGENTS:
        agent = DEFAULT
    chosen = [memory for memory in every if agent in ("", memory.agent)]
    return {
        "agents": [memory.agent for memory in every],
        "agent": agent,
        "days": payoff.DAYS,
        "payoff": attempt(lambda: payoff.measure(chosen, req.now, only_theirs=bool(agent))),
        "told": attempt(lambda: _told(req)),
    }


ROUTES = [page("/recall", "recall", _recall)]
