"""Make a repository with two weeks of invented work in it, to look at in the dashboard."""

import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from tierkeep.approvals import escalation
from tierkeep.approvals.requests import ApprovalRequest
from tierkeep.features.pipelines import control
from tierkeep.memory.caller import Caller
from tierkeep.policy import current
from tierkeep.tools import dispatch
from tierkeep.workspace import journal
from tierkeep.workspace.clock import DAY, HOUR
from tierkeep.workspace.repo import Repo

# Each agent's mission, what it works on, and its number of saves.
AGENTS = {
    "billing": ("Keep invoices correct and on time", "invoice run", 26),
    "docs-writer": ("Keep the help centre true to the product", "help page", 9),
    "release": ("Ship each week, and be able to roll back", "release check", 17),
    "support": ("Sort new tickets within an hour", "ticket batch", 34),
}
LESSONS = (
    "The payment sandbox resets on Sunday night, so seed it again before a test run",
    "Refunds over 30 days old go through the ledger, since the gateway refuses them",
    "Most failed imports are spreadsheets saved with semicolons between the columns",
    "A slow checkout has so far always been a missing index, and never the network",
)
RULES = (
    "Never guess an amount: read it from the ledger",
    "Ask before anything is sent to more than ten customers",
    "Write dates as year, month and day",
)
DENIED = {
    "git push --force": ("raw-git", "git push"),
    "git commit -am 'Fix totals'": ("raw-git", "git commit"),
    "echo done >> data/agents/billing/working.md": ("memory", "data/agents/billing/working.md"),
}
THREAD = (
    ("designer", "design", "proposal", "Keep the basket on the server, under the account."),
    ("design reviewer", "design", "message", "What happens to a guest's basket at sign-in?"),
    ("designer", "design", "decision", "Merge a guest's basket into the saved one at sign-in."),
    ("coder", "code", "decision", "Price a saved basket again each time that it is opened."),
    ("coder", "code", "summary", "Baskets are kept for 30 days. Merging is built, and untested."),
    ("code reviewer", "code", "message", "The merge adds quantities, as the design says. Good."),
)
MANIFEST = """# Team spring-launch

- **Goal:** Open the shop to two new countries
- **Target date:** {target}
- **Status:** active

## Roster

| Agent | Type | Role |
| --- | --- | --- |
| billing | shared | Tax and currencies |
| docs-writer | dedicated | Translated help pages |

## Phases

### Phase 1: Prices

- **Status:** completed
- **Agents:** billing

- [x] Each product has a local price

### Phase 2: Checkout

- **Status:** active

- [x] Tax is shown before payment
- [ ] Receipts are translated

### Phase 3: Announce

- **Status:** planned
- **Agents:** docs-writer

- [ ] The help centre names both countries
"""
POLICY = """approvals: {clarifications: true}
memory: {limits: {core: 1024, working: 1024, long-term: 1536}}
"""
JOBS = [
    {"id": "triage", "schedule": "0 9 * * MON-FRI", "agent": "support", "prompt": "Sort tickets."},
    {"id": "pipelines", "schedule": "*/5 * * * *", "command": "tierkeep pipeline tick"},
    {"id": "tidy", "schedule": "0 3 * * SUN", "command": "git status --short"},
]


class Showcase:
    def __init__(self, root: Path) -> None:
        root.mkdir(parents=True)
        self.root, self.now, self.dice = root, time.time(), random.Random(3)
        self.run("git", "init", "-q", "-b", "main")
        self.repo = Repo(str(root))

    def run(self, *argv: str, stdin: str = "") -> None:
        env = {"PATH": os.environ["PATH"], "HOME": str(self.root.parent)}
        subprocess.run(
            argv, cwd=self.root, env=env, input=stdin.encode(), stdout=subprocess.PIPE, check=True
        )

    def tierkeep(self, *words: str, stdin: str = "") -> None:
        self.run(sys.executable, "-m", "tierkeep", *words, stdin=stdin)

    def tool(self, name: str, agent: str, ago: float, /, **arguments: Any) -> dict[str, Any]:
        result = dispatch.call(self.repo, name, arguments, Caller(agent), self.now - ago)
        if "error" in result and "request" not in result:
            sys.exit(f"{name}: {result['error']}")
        return result

    def add(self, agent: str, ago: float, *entries: tuple[str, str]) -> dict[str, Any]:
        added = [{"section": section, "text": text} for section, text in entries]
        return self.tool("memory_save", agent, ago, add=added)

    def deny(self, agent: str, ago: float) -> None:
        call, (rule, subject) = self.dice.choice(list(DENIED.items()))
        facts = {"agent": agent, "call": f"bash: {call}", "rules": {rule: subject}}
        journal.log_event(self.repo, "denial", self.now - ago, **facts)

    def memories(self) -> None:
        due = time.strftime("%Y-%m-%d", time.localtime(self.now - 3 * DAY))
        notes = [
            (8 * DAY, "billing", "Pending / Deferred", f"Renew the tax certificate by {due}"),
            (9 * DAY, "release", "Current State", "Deploys are frozen this week"),
            (2 * DAY, "default", "Current State", "Moving the cart tests to the new fixtures"),
        ]
        steps: list[tuple[float, Callable[..., object]]] = [
            (ago, partial(self.add, agent, ago, (section, text)))
            for ago, agent, section, text in notes
        ]
        for place, (agent, (mission, thing, saves)) in enumerate(AGENTS.items()):
            rules = [("Key Rules", rule) for rule in RULES[place % 3 :]]
            self.add(agent, 14 * DAY, ("Mission", mission), *rules)
            for number in range(saves):
                ago = (saves - number - self.dice.random()) * 13 * DAY / saves
                said = f"Finished {thing} {101 + number}, with {self.dice.randint(2, 40)} items"
                steps.append((ago, partial(self.tool, "memory_save", agent, ago, summary=said)))
                steps += [(ago, partial(self.deny, agent, ago))] if self.dice.random() < 0.2 else []
            for lesson in LESSONS[place:]:
                ago = self.dice.uniform(DAY, 12 * DAY)
                steps.append((ago, partial(self.add, agent, ago, ("History & Learnings", lesson))))
            done = {"verb": "review", "text": "The weekly review is done"}
            steps.append((DAY, partial(self.tool, "memory_log", agent, DAY, **done)))
        for _, step in sorted(steps, key=lambda step: -step[0]):
            step()

    def use_cases(self) -> None:
        brief = "Let shoppers keep a basket for 30 days, and find it again on another device."
        for name, text in (("gift-cards", "Sell gift cards by email."), ("saved-baskets", brief)):
            scope = control.scope_of(self.repo, current.load(self.repo), name)
            control.start(scope, "use-case", text, {}, self.now - 2 * DAY)
        for number, (role, stage, kind, text) in enumerate(THREAD):
            record = {"scope": scope.name, "role": role, "stage": stage, "kind": kind, "text": text}
            self.tool("scope_record", "default", (9 - number) * HOUR, **record)
        control.pause(scope, "The design is agreed.", self.now - 2 * HOUR)
        self.tierkeep("pipeline", "resume", scope.name, "--at", "test")
        self.tool("scope_open", "default", DAY, scope="returns", brief="Choose who pays postage.")

    def requests(self) -> None:
        question = "Which version is this release, 4.2.0 or 5.0.0?"
        self.tool("request_clarification", "release", 900, question=question, command="npm publish")
        self.add("billing", 1500, ("Key Rules", "Round tax on each line, and not on the total"))
        refund = ApprovalRequest("approval", "support", "refund")
        refund.summary, refund.fallback = "refund order 5521", "tell the customer that it waits"
        refund.detail = 'shop-refund: {"order": 5521, "amount": 240}'
        escalation.submit(self.repo, current.load(self.repo), refund, self.now - 300)

    def rollback(self) -> None:
        call = {"sessionId": "showcase", "cwd": str(self.root), "toolName": "bash"}
        payload = json.dumps({**call, "toolArgs": {"command": "make tidy"}})
        self.tierkeep("hook", "preToolUse", stdin=payload)
        path = self.root / "data/agents/release/working.md"
        path.write_text(path.read_text().replace("are frozen", "are open"))
        self.tierkeep("hook", "postToolUse", stdin=payload)

    def make(self) -> None:
        self.tierkeep("init")
        (self.root / ".github/tierkeep/policy.yml").write_text(POLICY)
        for agent in AGENTS:
            self.tierkeep("agent", "new", agent)
        self.tierkeep("agent", "new", "spring-launch", "--kind", "team", "--goal", "Open")
        target = time.strftime("%Y-%m-%d", time.localtime(self.now + 40 * DAY))
        manifest = self.root / "data/agents/spring-launch/team-manifest.md"
        manifest.write_text(MANIFEST.format(target=target))
        self.tierkeep("pipeline", "add", "use-case")
        (self.root / "cron.json").write_text(json.dumps({"timezone": "UTC", "jobs": JOBS}))
        self.tierkeep("cron", "run", "tidy")
        self.memories()
        self.use_cases()
        self.requests()
        self.rollback()


if __name__ == "__main__":
    if len(sys.argv) != 2 or os.path.exists(sys.argv[1]):
        sys.exit("Give a folder that does not exist yet.")
    Showcase(Path(sys.argv[1]).resolve()).make()
