"""Each page of the dashboard, with 500 agents whose tiers are nearly full and a full journal."""

import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import defaultdict
from pathlib import Path

from rig import Case, Installed, clean_environment

from tierkeep.approvals import requests
from tierkeep.features.pipelines import control
from tierkeep.memory import tiers
from tierkeep.memory.caller import Caller
from tierkeep.memory.document import MARKER
from tierkeep.policy import current
from tierkeep.tools import dispatch
from tierkeep.workspace import clock, journal
from tierkeep.workspace.repo import Repo

AGENTS, TEAMS, SCOPES, JOBS, REQUESTS, RECORDS, EVENTS = 500, 10, 50, 100, 200, 500, 200
TARGET_MS, ROUNDS = 1000, 5
SEARCH = "search?q=invoice+retry"
PAGES = (
    "", "audit", "agents/agent-7", "agents/agent-7/history", "history", "shared", "recall",
    SEARCH, "timeline", "requests?show=denied", "use-cases",
    "use-cases/case-0", "pipelines", "schedules", "teams",
)  # fmt: skip
WORDS = "invoice retry cache deploy ledger ticket index queue refund basket schema token-bucket"
dice = random.Random(1)


def sentence() -> str:
    return f"The {' '.join(dice.choices(WORDS.split(), k=9))} number {dice.randrange(10**6)}"


def tier_text(tier: tiers.Tier, limit: int, now: float) -> str:
    text = tiers.template(tier, "agent", clock.stamp(now), MARKER)
    while len(text) < 0.85 * limit:
        heading = f"# {dice.choice(tier.sections)}\n\n"
        stamp = f"<!-- tk id={dice.getrandbits(32):08x} at={clock.day(now)} -->"
        text = text.replace(heading, f"{heading}- {sentence()} {stamp}\n", 1)
    return text


def add_agents(repo: Repo, now: float) -> None:
    root, limits = Path(repo.root), current.load(repo).limits
    (root / ".github/agents").mkdir(exist_ok=True)
    for number in range(AGENTS):
        folder = root / f"data/agents/agent-{number}"
        folder.mkdir()
        (root / f".github/agents/{folder.name}.agent.md").write_text("---\ndescription: x\n---\n")
        for name, tier in tiers.TIERS.items():
            (folder / tier.file).write_text(tier_text(tier, limits[name], now))
        times = [clock.stamp(now - n * clock.HOUR - number) for n in reversed(range(EVENTS))]
        (folder / "events.log").write_text("".join(f"[{t}] fix: {sentence()}\n" for t in times))


def add_work(repo: Repo, now: float) -> None:
    for number in range(SCOPES):
        scope = control.scope_of(repo, current.load(repo), f"case-{number}")
        control.start(scope, "use-case", sentence(), {}, now)
    for number in range(RECORDS):
        record = {"scope": "case-0", "role": f"role-{number % 5}", "text": sentence()}
        dispatch.call(repo, "scope_record", record, Caller("default"), now)
    for number in range(REQUESTS):
        request = requests.ApprovalRequest("exception", f"agent-{number}", number)
        request.summary, request.detail = "make one call", sentence()
        requests.create(repo, request, now)
    jobs = [
        {"id": f"job-{n}", "schedule": f"{n % 60} 9 * * *", "agent": f"agent-{n}", "prompt": "Go"}
        for n in range(JOBS)
    ]
    Path(repo.path("cron.json")).write_text(json.dumps({"jobs": jobs}))


def fill_journal(repo: Repo, now: float) -> None:
    """Both logs, to the size at which they are rotated."""
    logs = [Path(repo.state_path("journal", name)) for name in ("log.1.jsonl", "log.jsonl")]
    while (
        not all(log.exists() for log in logs) or logs[1].stat().st_size < 0.97 * journal.ROTATE_AT
    ):
        facts = {"agent": f"agent-{dice.randrange(AGENTS)}", "rules": {"raw-git": "git push"}}
        journal.log_event(
            repo, "denial", now - dice.uniform(0, 20 * clock.DAY), call="push", **facts
        )
    for _ in range(20):
        dispatch.call(repo, "memory_save", {"summary": sentence()}, Caller("agent-7"), now)


class Visitor:
    """It times every request, under a name."""

    def __init__(self, root: Path) -> None:
        self.repo, self.home, self.seconds = (
            Repo(str(root)),
            "",
            defaultdict[str, list[float]](list),
        )
        self.browser = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
        )

    def get(self, name: str, path: str) -> bool:
        """Whether the page was whole."""
        journal.log_event(self.repo, "read", time.time())  # as agents that are at work do
        started = time.perf_counter()
        with self.browser.open(self.home + path) as answer:
            page = answer.read()
        self.seconds[name].append(time.perf_counter() - started)
        self.home = self.home or answer.url
        if b'class="note bad"' in page:
            sys.exit(f"{name} shows a fault.")
        return b'class="note">Still ' not in page

    def until_whole(self, since: float) -> str:
        """Reload the agents, and then a search, once a second."""
        waits = []
        for path in ("", SEARCH):
            while not self.get(f"`/{path}`, while behind", path):
                time.sleep(1)
            waits.append(time.perf_counter() - since)
        return "the audit is whole after {:.0f} s, and the index after {:.0f} s".format(*waits)


def measure(root: Path) -> dict[str, list[float]]:
    argv, pipe = [sys.executable, "-m", "tierkeep", "dashboard", "--no-open"], subprocess.PIPE
    started, env, visitor = time.perf_counter(), clean_environment(root), Visitor(root)
    with subprocess.Popen(argv, cwd=root, env=env, stdin=pipe, stdout=pipe, text=True) as server:
        try:
            link = next(line for line in server.stdout or () if "http://" in line).strip()
            printed = time.perf_counter() - started
            visitor.get("The link, and the first page", link)
            shown = time.perf_counter() - started
            for path in PAGES:
                visitor.get("Each page, at the start", path)
            print(
                f"From the command, with no index: the link is printed after {printed:.1f} s, the "
                f"first page is shown after {shown:.1f} s,\n{visitor.until_whole(started)}."
            )
            for path in PAGES * ROUNDS:
                visitor.get(f"`/{path}`", path)
            for file in root.glob("data/agents/*/working.md"):
                file.write_text(file.read_text().replace("number", "item"))
            changed = time.perf_counter()
            for path in (SEARCH, ""):
                visitor.get(f"`/{path}`, while behind", path)
            print(f"When every agent has changed, {visitor.until_whole(changed)}.\n")
        finally:
            server.terminate()
    return visitor.seconds


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        installed, now = Installed(Path(folder) / "repo", "--tracked"), time.time()
        installed.tierkeep("pipeline", "add", "use-case")
        for number in range(TEAMS):
            installed.tierkeep("agent", "new", f"team-{number}", "--kind", "team", "--goal", "Go")
        for fill in (add_agents, add_work, fill_journal):
            fill(Repo(str(installed.root)), now)
        seconds = measure(installed.root)
        bare = Case("bare", [sys.executable, "-I", "-S", "-c", "pass"], installed.root)
        for _ in range(15):
            bare.run()
    print("| Page | First ms | Slowest ms | Median ms | Ratio |\n| - | - | - | - | - |")
    for name, taken in seconds.items():
        times = [f"{1000 * one:.0f}" for one in (taken[0], max(taken), statistics.median(taken))]
        ratio = statistics.median(taken) / statistics.median(bare.seconds)
        print(f"| {name} | {' | '.join(times)} | {ratio:.1f} |")
    return int(1000 * max(map(max, seconds.values())) >= TARGET_MS)


if __name__ == "__main__":
    sys.exit(main())
